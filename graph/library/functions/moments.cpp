#include "functions/moments.hpp"

#include "croton/derivatives.hpp"
#include "croton/elementwise.hpp"
#include "croton/operators.hpp"
#include "croton/reductions.hpp"
#include "functions/arguments.hpp"
#include "ir/build.hpp"

namespace croton::functions {
namespace {

/// Near the mean, or the first element if the sum overflows.
Tensor centre_of(Tensor x, const std::vector<int>& axes) {
  const Tensor rounded = mean(x, {.axis = axes, .keepdims = true});
  for (const int axis : axes) x = slice_axis(x, axis, 0, minimum(x.shape(axis), Size(1)));
  return where(isfinite(rounded), rounded, sum(x, {.axis = axes, .keepdims = true}));
}

}  // namespace

Tensor shrinking(const Tensor& x, const std::vector<int>& axes) {
  const bool is_double = x.dtype() == float64;
  // The square of this sum bounds the sum of squares, and it is faster to find than a maximum.
  const Tensor reach = sum(abs(stop_gradient(x)), {.axis = axes, .keepdims = true});
  return where(reach > (is_double ? 0x1p510 : 0x1p62), is_double ? 0x1p-540 : 0x1p-80,
               ir::filled(ir::type_of(reach), 1));
}

Moments::Moments(const Tensor& x, const std::vector<int>& axes, bool centres)
    : factor(shrinking(x, axes)) {
  const ReduceOptions over{.axis = axes, .keepdims = true};
  if (!centres) {
    centred = x * factor;
    power = croton::mean(centred * centred, over);
    return;
  }
  // These are the moments around any constant, so derivatives of every order are right, and the
  // gradient takes no further pass over x. The offset is the first mean's rounding error.
  const Tensor centre = centre_of(stop_gradient(x), axes) * factor;
  const Tensor distance = x * factor - centre;
  const Tensor offset = croton::mean(distance, over);
  mean = (centre + offset) / factor;
  centred = distance - offset;
  power = croton::mean(distance * distance, over) - offset * offset;
}

Tensor Moments::variance() const { return power / factor / factor; }

Tensor Moments::normalizer(double eps) const {
  // Among values that had to shrink, eps matters only if they are all the same.
  const Tensor needs_eps = (factor == 1) | (power == 0);
  const Tensor floor = where(needs_eps, eps, ir::zeros_of(ir::type_of(power)));
  return rsqrt(power + floor) * where(needs_eps, 1 / factor, 1);
}

Tensor Moments::normalized(double eps) const { return centred * normalizer(eps); }

}  // namespace croton::functions
