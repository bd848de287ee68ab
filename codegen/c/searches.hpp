#pragma once

#include "c/nest.hpp"

namespace croton::codegen {

/// A reduction that only asks where a condition holds. It works on masks as they come from the
/// comparison, so its result's type does not narrow the loop's vectors.
struct Search {
  enum class Kind : std::uint8_t {
    any,
    all,
    count,
    /// `min(where(condition, index, fallback))`, as in argmax.
    first,
  };
  Kind kind = Kind::any;
  passes::ExprId condition = -1;
  /// No index is larger.
  Size fallback;
};

/// The statement as a search along the nest's innermost loop, if it is one.
std::optional<Search> search_of(const passes::Plan& plan, const passes::Statement& statement,
                                const Nest& nest);

}  // namespace croton::codegen
