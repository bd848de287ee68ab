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

/// A unit for narrow operands, which multiplies 32-bit words of them. Its tile has the vectors of
/// the unit for floats.
struct NarrowUnit {
  const char* name;
  const char* condition;
  /// How it is fed: see codegen/support/templates/narrow.c.in.
  const char* way;
  int rows = 0;
  const char* instruction = nullptr;
};

/// uint8 by int8, summed in int32. Linux lets a process use AMX only if it has asked, so that unit
/// waits for CT_AMX to be defined.
inline constexpr std::array kByteUnits{
    NarrowUnit{"AMX", "CT_LANES == 16 && defined(CT_AMX)", "IN_TILES", 32, "tdpbusd"},
    NarrowUnit{"AVX-512 VNNI", "CT_LANES == 16 && defined(__AVX512VNNI__)", "IN_WORDS", 6,
               "vpdpbusd"},
    NarrowUnit{"AVX-512", "CT_LANES == 16 && defined(__AVX512BW__)", "GUARDED", 6, "vpmaddubsw"},
    NarrowUnit{"AVX-VNNI", "CT_LANES == 8 && defined(__AVXVNNI__)", "IN_WORDS", 6, "vex_vpdpbusd"},
    NarrowUnit{"AVX2", "CT_LANES == 8 && defined(__AVX2__)", "GUARDED", 4, "vpmaddubsw"},
    NarrowUnit{"NEON dot products",
               "CT_LANES == 4 && defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)", "SIGNED",
               6, "sdot"},
    NarrowUnit{"Other vectors", "CT_LANES > 1", "WIDENED"},
    NarrowUnit{"Cortex-M4", "defined(__ARM_FEATURE_SIMD32) && defined(__GNUC__)", "IN_SCALARS", 2,
               "smlad"},
    NarrowUnit{"Portable C", "1", "IN_SCALARS", 2},
};

/// bfloat16, summed in float32.
inline constexpr std::array kHalfUnits{
    NarrowUnit{"AMX", "CT_LANES == 16 && defined(CT_AMX)", "IN_TILES", 32, "tdpbf16ps"},
    NarrowUnit{"AVX-512 BF16", "CT_LANES == 16 && defined(__AVX512BF16__)", "IN_WORDS", 6,
               "vdpbf16ps"},
    NarrowUnit{"The unit for floats", "1", "WIDENED"},
};

/// A packed operand lies in panels of one cache line per step of depth. A tile reads a part of one
/// panel, or several side by side.
inline constexpr std::int64_t kPanelBytes = 64;
inline constexpr std::int64_t kWidestTileBytes = 256;
/// So many steps of depth are summed in registers. One panel of them fits the first-level cache.
inline constexpr std::int64_t kDepthBlock = 384;

/// Small code keeps no more sums than for a block of so many rows and columns.
inline constexpr std::int64_t kSmallRowBlock = 12;
inline constexpr std::int64_t kSmallColumnBlock = 32;

/// So many multiplications, about ten microseconds of them, pay for waking a thread.
inline constexpr std::int64_t kParallelWork = 1 << 19;

/// So many steps of depth lie side by side in a panel, for each column. Narrow ones fill a word.
inline std::int64_t steps_per_word(DType dtype) {
  return std::max<std::int64_t>(4 / static_cast<std::int64_t>(itemsize(dtype)), 1);
}

inline std::int64_t panel_width(DType dtype) {
  return kPanelBytes / static_cast<std::int64_t>(itemsize(dtype)) / steps_per_word(dtype);
}

/// A contraction whose second input is [batch..., panels, depth..., columns within a panel]. The
/// last axis has the columns' label, and the axis of panels a label of its own. The elements of a
/// narrow one lie in words, whatever its shape says, so only a matrix unit can read it.
inline constexpr ir::Primitive kPanelContract{.name = "contract", .op = ir::Op::contract};

}  // namespace croton::passes
