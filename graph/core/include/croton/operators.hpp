#pragma once

#include "croton/tensor.hpp"

namespace croton {

// All of these are elementwise, with broadcasting and promotion.

Tensor operator+(const Operand& a, const Operand& b);
Tensor operator-(const Operand& a, const Operand& b);
Tensor operator*(const Operand& a, const Operand& b);
/// True division: integers give float64.
Tensor operator/(const Operand& a, const Operand& b);
/// The remainder has the divisor's sign, as in Python.
Tensor operator%(const Operand& a, const Operand& b);
Tensor operator-(const Operand& x);

Tensor operator==(const Operand& a, const Operand& b);
Tensor operator!=(const Operand& a, const Operand& b);
Tensor operator<(const Operand& a, const Operand& b);
Tensor operator<=(const Operand& a, const Operand& b);
Tensor operator>(const Operand& a, const Operand& b);
Tensor operator>=(const Operand& a, const Operand& b);

Tensor operator&(const Operand& a, const Operand& b);
Tensor operator|(const Operand& a, const Operand& b);
Tensor operator^(const Operand& a, const Operand& b);
Tensor operator~(const Operand& x);
Tensor operator<<(const Operand& a, const Operand& b);
Tensor operator>>(const Operand& a, const Operand& b);

/// The branch not taken adds exactly 0 to derivatives, even if it holds NaN or infinity.
Tensor where(const Operand& condition, const Operand& if_true, const Operand& if_false);

namespace detail {
/// Applies a row of the table of scalar operations. Not for users.
Tensor row(const char* name, const Operand& x);
Tensor row(const char* name, const Operand& a, const Operand& b);
}  // namespace detail

}  // namespace croton
