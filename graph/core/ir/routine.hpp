#pragma once

// The code of a routine: an operation, such as a sort, that loops over whole tensors cannot
// express. routines/routine.hpp says how to write one.

#include <array>
#include <string_view>

#include "ir/node.hpp"

namespace croton::ir {

/// A file of C or CUDA, which the build has turned into a constant.
struct SourceFile {
  std::string_view name;
  std::string_view text;
  /// The files that must stand before it, and then nulls.
  std::array<const SourceFile*, 4> includes{};
};

/// Computes one item of a batch. `n` holds each input's sizes after the batch axes, and then the
/// node's attributes as integers.
using RoutineFunction = void (*)(const void* const* in, void* const* out, const std::int64_t* n,
                                 void* scratch);

/// How a running total goes down its columns on a GPU.
struct GpuScan {
  /// A struct of scan.inc, and its template's arguments after the element type.
  std::string_view state;
  std::vector<std::int64_t> arguments;
  /// The room that one such struct takes, in elements.
  int elements = 1;
  bool is_upward = false;
};

/// How a GPU's threads share the work. codegen/gpu/routine.cpp has one launcher for each way.
struct GpuForm {
  enum class Launcher : std::uint8_t {
    none,
    /// Columns are cut into chunks, as `scan` says.
    scan,
    /// Tiles are sorted and then merged. The first attribute says whether they descend.
    sort,
    /// A thread for each value that is sought.
    search,
    // The others call the device function of the routine's name.
    /// A team of threads for each few columns of a solution.
    columns,
    /// A team for each matrix, or for each band of a large one.
    bands,
    /// A team for each matrix, with room for `work` elements. With no `work`, a warp at most.
    matrices,
  };
  Launcher launcher = Launcher::none;
  const SourceFile* source = nullptr;
  GpuScan (*scan)(const Node&) = nullptr;
  Size (*work)(const Node&) = nullptr;
  /// How many results the device function takes, if a node may have fewer. It gets null for those.
  std::size_t results = 0;
};

struct BlockedForm;

struct Routine {
  /// Defines NAME(<the primitive's name>), a RoutineFunction, for generated code to quote.
  const SourceFile* c = nullptr;
  /// The same function, compiled into Croton for the interpreter. Null for a type that it lacks.
  RoutineFunction (*compiled)(DType) = nullptr;
  /// Null if it needs none.
  Size (*scratch_bytes)(const Node&) = nullptr;
  GpuForm gpu;
  /// What a CPU runs for large matrices, if that differs. routines/blocked.hpp defines it.
  const BlockedForm* blocked = nullptr;
  /// The results of a node of static sizes from core nodes, so that it can dissolve into scalars.
  /// None if it is too large.
  Tensors (*in_steps)(const Node&) = nullptr;
  /// In place of `c`, for C that depends on the node: the name of its function, and its text. Its
  /// `n` ends with the results' sizes.
  std::pair<std::string, std::string> (*written_for)(const Node&) = nullptr;
  /// In place of what the signature says.
  int (*batch_rank)(const Node&) = nullptr;
};

}  // namespace croton::ir
