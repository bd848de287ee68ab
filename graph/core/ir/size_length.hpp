#pragma once

// Sizes share their parts, so a few steps could spell one that takes for ever to walk.

#include "croton/size.hpp"

namespace croton::ir {

inline constexpr std::int64_t kLongestSize = 1 << 16;
/// Of quotients and maxima within each other, over which everything recurses.
inline constexpr int kDeepestSize = 1024;

/// The factors in a size, written out. Throws ShapeError if it is beyond either limit.
std::int64_t checked_length(const Size& size);
/// The same test, on a length that a size would have.
void require_short(std::int64_t length);

}  // namespace croton::ir
