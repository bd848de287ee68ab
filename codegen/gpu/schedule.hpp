#pragma once

// How a kernel's loops run on a GPU. A team of threads takes one row, which is one index of the
// outer loops, and its members share the inner loops. A plain map is a single row.

#include "c/nest.hpp"

namespace croton::codegen {

struct Teams {
  int outer_loops = 0;
  /// One per stage.
  std::vector<Nest> nests;
  /// Per stage, the consecutive elements of its last loop that a thread takes at once.
  std::vector<int> packs;
  /// A power of two up to a warp, or else enough to fill a block.
  int members = 1;
  /// Whether neighbouring threads take neighbouring rows, because those lie next to each other.
  bool is_across = false;
  Size rows = 1;
  /// The rows in progress at once.
  Size slots = 1;
  /// The teams that share each row.
  Size chunks = 1;
  /// No less than slots * chunks, and free of divisions by measured sizes.
  Size most_teams = 1;

  int per_block() const;
  /// From one member's thread to the next.
  int stride() const { return is_across ? per_block() : 1; }
  /// The packs in one row of a stage.
  Size items(std::size_t stage) const;
};

/// With `in_order`, one thread takes all the indices of a scatter that may hit one place. Without
/// `may_split`, no reduction needs a second kernel.
Teams form_teams(const passes::Plan& plan, const passes::Kernel& kernel, bool in_order,
                 bool may_split);

}  // namespace croton::codegen
