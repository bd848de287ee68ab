#pragma once

// The hardware that multiplies matrices. Generated code holds all rows, and the C preprocessor
// takes the first whose condition holds, so one source and one layout of weights serve every
// machine.

#include <array>

#include "ir/primitive.hpp"

namespace croton::passes {

/// A unit keeps a tile of sums in registers. At each step of depth it loads `vectors` of the right
/// operand, and multiplies them by one element of each of `rows` rows of the left one.
struct MatrixUnit {
  const char* name;
  const char* condition;
  int registers;
  int rows;
  int vectors;

  /// The sums, the vectors, and one broadcast element.
  constexpr int registers_for(int tile_rows) const { return (tile_rows + 1) * vectors + 1; }
};

inline constexpr std::array kMatrixUnits{
    MatrixUnit{"AVX-512", "CT_LANES == 16", 32, 6, 4},
    MatrixUnit{"AVX2", "CT_LANES == 8", 16, 6, 2},
    MatrixUnit{"NEON", "CT_LANES == 4 && defined(__aarch64__)", 32, 6, 4},
    MatrixUnit{"SSE2", "CT_LANES == 4", 16, 6, 2},
    MatrixUnit{"Portable C", "1", 24, 4, 4},
};
static_assert(std::ranges::all_of(kMatrixUnits, [](const MatrixUnit& unit) {
  return unit.registers_for(unit.rows) <= unit.registers &&
         unit.registers_for(unit.rows + 1) > unit.registers;
}));

/// A packed operand lies in panels of one cache line per step of depth. A tile reads a part of one
/// panel, or several side by side.
inline constexpr std::int64_t kPanelBytes = 64;
inline constexpr std::int64_t kWidestTileBytes = 256;
/// So many steps of depth are summed in registers. One panel of them fits the first-level cache.
inline constexpr std::int64_t kDepthBlock = 384;

/// So many multiplications, about ten microseconds of them, pay for waking a thread.
inline constexpr std::int64_t kParallelWork = 1 << 19;

inline std::int64_t panel_width(DType dtype) {
  return kPanelBytes / static_cast<std::int64_t>(itemsize(dtype));
}

/// A contraction whose second input is [batch..., panels, depth..., columns within a panel]. The
/// last axis has the columns' label, and the axis of panels a label of its own.
inline constexpr ir::Primitive kPanelContract{.name = "contract", .op = ir::Op::contract};

}  // namespace croton::passes
