#pragma once

// The numerical methods that the definitions of traced routines share. Their derivatives are those
// of the very steps that give the values, so every form here is smooth wherever it is chosen.

#include "special/approximation.hpp"
#include "traced/flow.hpp"

namespace croton::special {

using traced::either;
using traced::entry_of;
using traced::iterate;
using traced::Step;
using traced::Values;
using traced::when;

/// A choice of method, such as a step's length, on which the exact result does not depend.
inline Tensor held(const Tensor& x) { return ir::elementwise("stop_gradient", {x}); }
/// |x|, with derivatives from the right at 0.
inline Tensor magnitude(const Tensor& x) { return where(x < 0, -x, x); }
/// A product in which 0 beats infinity.
inline Tensor zero_or_product(const Operand& a, const Operand& b) {
  return ir::elementwise("masked_chain", {a, b});
}
/// For x = 0: the value and the slope of x^power.
inline Tensor onset(const Tensor& x, const Tensor& power) {
  return zero_or_product(x, where(power > 1, 0.0, where(power == 1, 1.0, kInfinity)));
}

/// log(a / b), even if the quotient underflows.
inline Tensor log_ratio(const Tensor& a, const Tensor& b) {
  return either(a / b > 1e-290, [&] { return log(a / b); }, [&] { return log(a) - log(b); });
}

/// log1p(a / b), even if the quotient or its derivative overflows.
inline Tensor log1p_ratio(const Tensor& a, const Tensor& b) {
  return either(b < 1e-10 * a, [&] { return log(a + b) - log(b); }, [&] { return log1p(a / b); });
}

/// The integral from 0 to 1 by Gauss and Legendre's rule. An even function needs half the nodes.
Tensor integral(int nodes, const std::function<Tensor(const Tensor&)>& f, bool is_even = false);

/// first + a(1) / (b(1) + a(2) / (b(2) + ...)), where `parts` gives a(n) and b(n).
Tensor continued_fraction(const Tensor& first, int most_steps,
                          const std::function<Values<2>(const Tensor&)>& parts);

}  // namespace croton::special
