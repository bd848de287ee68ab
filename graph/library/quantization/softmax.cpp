// The softmax of bytes as TFLite's reference kernel computes it: exponentials from a table, and
// the reciprocal of their sum by Newton's method. Fractions are int32 with 31 bits after the point,
// unless a comment says otherwise.

#include "croton/elementwise.hpp"
#include "croton/operators.hpp"
#include "ir/coerce.hpp"
#include "quantization/activations.hpp"
#include "scalar/integers.hpp"

namespace croton::quantization {
namespace {

/// Of the differences from the largest logit, and of the sum of their exponentials.
constexpr int kLogitBits = 26;
constexpr int kSumBits = 19;

std::int64_t fixed(double real, int bits = 31) { return std::llround(std::ldexp(real, bits)); }
std::int64_t times(std::int64_t a, std::int64_t b, int shift = 0) {
  return ir::integers::rescale({a, b, shift, int32});
}
std::int64_t halved(std::int64_t x, int shift) {
  return (x + (1 << (shift - 1)) - (x < 0 ? 1 : 0)) >> shift;
}

/// A series about -1/8 for the last quarter of the logit, times a factor for each higher bit.
std::int64_t exponential(std::int64_t logit) {
  if (logit == 0) return INT32_MAX;
  const std::int64_t quarter = fixed(0.25, kLogitBits);
  const std::int64_t rest = (logit & (quarter - 1)) - quarter;
  const std::int64_t x = rest * (1 << (31 - kLogitBits)) + fixed(0.125);
  const std::int64_t square = times(x, x);
  const std::int64_t higher = times(times(square, square, 2) + times(square, x), fixed(1.0 / 3));
  const std::int64_t centre = fixed(std::exp(-0.125));
  std::int64_t result = centre + times(centre, x + halved(higher + square, 1));
  for (int power = -2; power < 31 - kLogitBits; ++power) {
    if ((((rest - logit) >> (kLogitBits + power)) & 1) != 0)
      result = times(result, fixed(std::exp(-std::ldexp(1, power))));
  }
  return result;
}

/// By the number of steps below the largest logit.
Tensor exponentials(double step) {
  int exponent = 0;
  const double fraction =
      std::frexp(std::min(std::ldexp(step, kLogitBits), double{INT32_MAX}), &exponent);
  std::vector<std::int32_t> table(256);
  for (std::int64_t below = 0; below < 256 && (below << exponent) <= fixed(31, kLogitBits);
       ++below) {
    const std::int64_t logit =
        times(-(below << exponent), std::min<std::int64_t>(fixed(fraction), INT32_MAX));
    table[below] = static_cast<std::int32_t>(exponential(logit));
  }
  return ir::constant_node(Array::from(table));
}

Tensor times(const Tensor& a, const Operand& b) {
  return ir::elementwise("rescale", {a, b, Operand(0)});
}

/// 1 / (2 x), for x from 1/2 to 1. The estimates have 29 bits after the point.
Tensor half_reciprocal(const Tensor& x) {
  Tensor estimate = fixed(48.0 / 17, 29) + times(x, fixed(-32.0 / 17, 29));
  for (int round = 0; round < 3; ++round)
    estimate = estimate + times(estimate, fixed(1, 29) - times(x, estimate)) * 4;
  return where(estimate >= fixed(2, 29), INT32_MAX, minimum(estimate, fixed(2, 29) - 1) * 2);
}

}  // namespace

Tensor softmax_steps(const ir::Node& softmax, const Grid& result) {
  const Scaled logits = Scaled::of(softmax.inputs[0]);
  const std::optional<Dequantized> x = Dequantized::of(logits.x);
  const std::vector<double> scale =
      x && x->is_narrow() ? numbers_in(x->grid.scale) : std::vector<double>();
  const std::vector<int>& axes = ir::axes_of(softmax);
  const Shape& shape = logits.x.shape();
  const Size count = ir::product(ir::picked(shape, axes));
  if (scale.size() != 1 || x->grid.axis >= 0 ||
      !(std::ldexp(scale[0] * logits.factor, kLogitBits) > 1) ||
      numbers_in(result.scale)[0] != 1.0 / 256 || !count.is_static() || count == 0 ||
      count.value() >= 1 << (31 - kSumBits))
    return {};
  const Tensor steps = ir::cast(x->integers, int32);
  const Tensor below = ir::spread(ir::reduce(ir::kMaximum, steps, axes), shape, axes) - steps;
  const Tensor terms = ir::gather(exponentials(scale[0] * logits.factor), {ir::cast(below, int64)});
  const Tensor total = ir::reduce(ir::kAdd, ((terms >> (30 - kSumBits)) + 1) >> 1, axes);
  // The sum lies between 2^doublings and twice that.
  Tensor doublings = ir::zeros_of(ir::type_of(total));
  for (std::int64_t bound = 2; bound <= count.value(); bound *= 2)
    doublings = doublings + ir::cast(total >= (bound << kSumBits), int32);
  const Tensor reciprocal =
      where(doublings > 8, 0, half_reciprocal(total << (30 - kSumBits - doublings)));
  const Tensor shares = times(terms, ir::spread(reciprocal, shape, axes));
  return ((shares >> ir::spread(minimum(doublings, 8) + 22, shape, axes)) + 1) >> 1;
}

}  // namespace croton::quantization
