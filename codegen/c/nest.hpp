#pragma once

// A stage's axes as loops, which each back end then orders and spreads in its own way.

#include <set>

#include "plan/plan.hpp"
#include "support/support.hpp"

namespace croton::codegen {

/// Adjacent axes that every access walks as one.
struct Loop {
  Size extent;
  /// The innermost of the axes, whose strides are the loop's.
  int axis = 0;
  /// Places may repeat along it in a scatter.
  bool is_ordered = false;
};

struct Nest {
  /// Outermost first, beginning with the kernel's shared loops.
  std::vector<Loop> loops;
  /// The position of the vectorised loop, or -1.
  int vectorized = -1;
  Lanes lanes = Lanes::one;
};

/// What the choices for a stage depend on.
struct Profile {
  Profile(const passes::Plan& plan, const passes::Stage& stage);

  bool any_reduces(const Loop& loop) const;
  bool has_scatter() const;

  const passes::Stage& stage;
  std::vector<const passes::Offset*> offsets;
  /// Those that touch memory at every index.
  std::vector<const passes::Offset*> accesses;
  std::int64_t cost = 1;
  /// Whether it has so many costly operations that inlining them would compile slowly.
  bool is_crowded = false;
};

std::vector<Profile> profiles_of(const passes::Plan& plan, const passes::Kernel& kernel);
/// The loops over axes [begin, end), which all these stages have.
std::vector<Loop> collapsed_loops(std::span<const Profile> profiles, int begin, int end);
Size iterations(std::span<const Loop> loops);

inline bool is_reduced(const passes::Statement& statement, const Loop& loop) {
  return statement.kind == passes::Statement::Kind::reduce &&
         statement.offset.stride(loop.axis) == 0;
}

/// With each lookup of `index + start` turned into strides and a lookup of `start`, so that a slice
/// from a run-time start is read as a slice.
passes::Offset with_plain_strides(const passes::Plan& plan, const passes::Offset& offset);

inline Size ceil_divide(const Size& a, const Size& b) { return (a + b - 1) / b; }

/// How a reduction combines stored values; bools are bytes by then.
const ir::ScalarOp& stored_combiner(const passes::Statement& statement, DType dtype);
/// Reduces `count` partial results of a statement, which lie `stride` apart in `partials`.
passes::Kernel total_of_partials(passes::Plan& plan, const passes::Statement& statement,
                                 passes::BufferId partials, const Size& count, const Size& stride);

}  // namespace croton::codegen
