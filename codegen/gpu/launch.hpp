#pragma once

#include "c/values.hpp"

namespace croton::codegen {

constexpr int kBlockThreads = 256;
constexpr int kWarpThreads = 32;
/// About as many threads as keep a large GPU busy.
constexpr std::int64_t kBusyThreads = 1 << 17;
/// Beyond this, each block takes several turns.
constexpr std::int64_t kMostBlocks = 1 << 20;

/// One kernel and its grid. The body sees its pointers, the number of its `block`, and sizes as
/// Unit::size spells them.
struct Launch : Pointers {
  std::string body;
  /// With none, nothing runs.
  Size blocks = 1;
  int threads = kBlockThreads;
  /// The fewest that must fit a multiprocessor at once, which bounds their registers.
  int resident_blocks = 1;
  /// If given, the host repeats the launch while `condition limit` holds for an int64_t `pass`,
  /// which counts from 0 and which the body sees.
  struct {
    std::string condition;
    Size limit;
  } passes;
  /// The elements of `n` that the body needs as variables.
  std::vector<std::size_t> sizes;
};

/// The launches that do one step, in order, and the scratch memory that they share.
struct Launches {
  /// A buffer that lives for this step.
  passes::BufferId scratch(DType dtype, const Size& elements);
  /// Makes one of the launches from `first` on, which must not depend on each other. Each has one
  /// thread, or blocks of kBlockThreads.
  void join_from(std::size_t first);
  /// Whether the buffer is sure to begin at a multiple of a pack of so many elements.
  bool is_aligned(passes::BufferId buffer, int elements) const;

  Unit& unit;
  /// Whether the same inputs must give the same bits, which rules out atomic sums of floats.
  bool deterministic = false;
  bool has_aligned_arguments = false;
  /// Few for kernels that nearly always return at once, since starting a block takes time too.
  std::int64_t most_blocks = kMostBlocks;
  std::vector<Launch> list;
  Size scratch_bytes;
};

void add_kernel(Launches& launches, const passes::Kernel& kernel);
/// A contraction, by tiles in shared memory.
void add_product(Launches& launches, const passes::Step& step);
/// Device functions go into Unit::outlined.
void add_routine(Launches& launches, const passes::Step& step);

}  // namespace croton::codegen
