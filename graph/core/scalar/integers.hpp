#pragma once

// Integer operations with no undefined cases. The caller wraps the result to the type.

#include "scalar/scalar_op.hpp"

namespace croton::ir::integers {

constexpr std::uint64_t bits(std::int64_t value) { return static_cast<std::uint64_t>(value); }
constexpr std::int64_t wrapped(std::uint64_t value) { return static_cast<std::int64_t>(value); }

std::int64_t less(Integers in);
std::int64_t floor_divide(Integers in);
std::int64_t remainder(Integers in);
std::int64_t power(Integers in);
std::int64_t shift_left(Integers in);
std::int64_t shift_right(Integers in);
std::int64_t rescale(Integers in);
/// The first 64 bits of Philox4x32-10 for key a and the counter whose high half is b and low half
/// c.
std::int64_t philox(Integers in);

}  // namespace croton::ir::integers
