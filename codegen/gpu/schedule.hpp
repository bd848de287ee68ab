#pragma once

// How a kernel's loops run on a GPU. A team of threads takes one row, which is one index of the
// outer loops, and its members share the inner loops. A plain map is a single row.

#include "c/nest.hpp"

namespace croton::codegen {

/// A tile of a transposing map is this many packs wide, and a warp's other threads go down it.
constexpr int kTilePacks = 4;

/// What a thread keeps in registers from one stage of a row to the next: its own packs of a buffer,
/// or the row's one value.
struct Held {
  passes::BufferId buffer;
  passes::Offset offset;
  /// The first stage to read or write it. The later ones use the registers.
  std::size_t stage;
};

struct Teams {
  int outer_loops = 0;
  /// One per stage.
  std::vector<Nest> nests;
  /// Per stage, the consecutive elements of its packed loop that a thread takes at once.
  std::vector<int> packs;
  /// Per stage, the packs that a thread loads at once if it cannot take all its turns so.
  std::vector<int> batches;
  /// A power of two.
  int members = 1;
  /// Whether neighbouring threads take neighbouring rows, because those lie next to each other.
  bool is_across = false;
  /// In a transposing map, the loop along which the loads are contiguous. Otherwise -1.
  int crossing_loop = -1;
  /// Whether every index and position fits an int.
  bool is_narrow = false;
  /// Whether the stages are cheap enough to compile several copies of.
  bool unrolls = false;
  /// If they lie across, their packs.
  Size rows = 1;
  /// The rows in progress at once.
  Size slots = 1;
  /// The teams that share each row.
  Size chunks = 1;
  /// No less than slots * chunks, and free of divisions by measured sizes.
  Size most_teams = 1;

  std::vector<Held> held;
  /// The buffers of one row that live only in registers.
  std::set<passes::BufferId> unstored;
  /// Whether stages hand anything on through memory.
  bool needs_barriers = false;

  int threads() const;
  int per_block() const { return threads() / members; }
  /// From one member's thread to the next.
  int stride() const { return is_across ? per_block() : 1; }
  bool has_inner_loops(std::size_t stage) const {
    return std::ssize(nests[stage].loops) > outer_loops;
  }
  /// The last loop or, if rows lie across, the last outer one.
  int packed_loop(std::size_t stage) const {
    return (is_across ? outer_loops : static_cast<int>(nests[stage].loops.size())) - 1;
  }
  /// The packs in one row of a stage.
  Size items(std::size_t stage) const;
  /// How many of those each member takes, if that is few enough to unroll. Otherwise 0.
  int turns(std::size_t stage) const;
  int batch(std::size_t stage) const { return turns(stage) > 0 ? turns(stage) : batches[stage]; }
  /// Whether an access goes through much memory, unlike a layer's weights, which stay in the cache.
  bool streams(std::size_t stage, const passes::Offset& offset) const;
  /// The entry of `held` that serves this access, or -1.
  int find_held(std::size_t stage, passes::BufferId buffer, const passes::Offset& offset) const;
};

/// With `in_order`, one thread takes all the indices of a scatter that may hit one place. Without
/// `may_split`, no reduction needs a second kernel.
Teams form_teams(const passes::Plan& plan, const passes::Kernel& kernel, bool in_order,
                 bool may_split, std::int64_t most_blocks);

/// Fills in `held`, `unstored` and `needs_barriers`.
void hold_in_registers(const passes::Plan& plan, const passes::Kernel& kernel, Teams& teams);

/// The terms of a position, other than its step along `packed`, that decide how packs are aligned.
std::vector<Size> alignment_terms(const passes::Offset& offset, const Nest& nest,
                                  const Loop& packed);

}  // namespace croton::codegen
