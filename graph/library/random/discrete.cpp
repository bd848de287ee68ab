// The distributions over whole numbers.

#include "croton/control_flow.hpp"
#include "croton/derivatives.hpp"
#include "croton/ordering.hpp"
#include "croton/reductions.hpp"
#include "croton/special.hpp"
#include "random/samplers.hpp"
#include "special/approximation.hpp"
#include "special/gamma.hpp"

namespace croton::random {
namespace {

using special::kNan;

/// The upper half of a 128-bit product.
Tensor multiply_high(const Tensor& a, const Tensor& b) {
  const auto low = [](const Tensor& x) { return x & 0xFFFFFFFFU; };
  const auto high = [](const Tensor& x) { return x >> 32; };
  const Tensor middle = high(a) * low(b) + high(low(a) * low(b));
  return high(a) * high(b) + high(middle) + high(low(a) * high(b) + low(middle));
}

/// An integer of any type: its value modulo 2^64, and its sign.
struct Wide {
  Tensor bits;
  Tensor negative;
};

Wide widen(const Tensor& x) { return {ir::with_weakness(ir::cast(x, uint64), false), x < 0}; }

Tensor fits(const Wide& x, DType dtype) {
  const Wide stored = widen(ir::cast(x.bits, dtype));
  return (stored.bits == x.bits) & (stored.negative == x.negative);
}

/// Walks up the distribution function. For p <= 1/2 and a small mean.
Tensor binomial_by_inversion(const Noise& noise, const Tensor& n, const Tensor& p) {
  enum : std::uint8_t { kCount, kMass, kLeft };
  const auto unfinished = [&](const Tensors& state) {
    // Rounding may leave a little of the uniform over when the masses have run out.
    return (state[kLeft] >= state[kMass]) & (state[kCount] < n) & (state[kMass] > 0x1p-60);
  };
  const Tensor odds = p / (1 - p);
  const auto step = [&](const Tensors& state) -> Tensors {
    const Tensor go = unfinished(state);
    const Tensor next = state[kCount] + 1;
    return {where(go, next, state[kCount]),
            where(go, state[kMass] * odds * (n - state[kCount]) / next, state[kMass]),
            where(go, state[kLeft] - state[kMass], state[kLeft])};
  };
  return while_loop(
      [&](const Tensors& state) { return any(unfinished(state)); }, step,
      {ir::zeros_of({float64, noise.shape()}), ir::stretch(exp(n * log1p(-p)), noise.shape()),
       noise.uniform(float64)})[kCount];
}

/// gammaln(x + step) - gammaln(x) - step * log(x), for x >= kAsymptotic.
Tensor gammaln_bend(const Tensor& x, const Tensor& step) {
  const Tensor end = x + step;
  return where(end < special::kAsymptotic, gammaln(end) - gammaln(x) - step * log(x),
               (end - 0.5) * log1p(step / x) - step +
                   (special::stirling_remainder(end) - special::stirling_remainder(x)));
}

Tensor propose_binomial(const Noise& noise, const Tensors& parameters) {
  enum : std::uint8_t { kTrials, kCentre, kA, kB, kHeight, kMode, kTilt };
  const Tensor& n = parameters[kTrials];
  const Tensor& a = parameters[kA];
  const Tensor& b = parameters[kB];
  const Tensor& mode = parameters[kMode];
  const Tensor u = noise.uniform(float64) - 0.5;
  const Tensor margin = 0.5 - abs(u);
  const Tensor count = floor((2 * a / margin + b) * u + parameters[kCentre]);
  const Tensor step = count - mode;
  const Tensor log_ratio =
      step * parameters[kTilt] - gammaln_bend(mode + 1, step) - gammaln_bend(n - mode + 1, -step);
  const Tensor level =
      noise.fork(0).positive_uniform(float64) * parameters[kHeight] / (a / square(margin) + b);
  return where((count >= 0) & (count <= n) & (log(level) <= log_ratio), count, kNan);
}

/// Hormann's transformed rejection (BTRS). For p <= 1/2 and a mean of 10 or more.
Tensor binomial_by_rejection(const Noise& noise, const Tensor& n, const Tensor& p) {
  const Tensor spread = sqrt(n * p * (1 - p));
  const Tensor b = 1.15 + 2.53 * spread;
  const Tensor a = -0.0873 + 0.0248 * b + 0.01 * p;
  const Tensor height = (2.83 + 5.1 / b) * spread;
  const Tensor mode = floor((n + 1) * p);
  const Tensor tilt = log(p * (n - mode + 1) / ((1 - p) * (mode + 1)));
  return first_accepted(noise, {n, n * p + 0.5, a, b, height, mode, tilt}, propose_binomial);
}

}  // namespace

Tensor sample_integers(const Noise& noise, const Tensor& low, const Tensor& high, DType dtype) {
  const Wide first = widen(low);
  const Wide end = widen(high);
  const Wide last{end.bits - 1, high <= 0};
  const Tensor ordered =
      where(first.negative == end.negative, first.bits < end.bits, first.negative);
  const Tensor unused = ir::size_value(ir::product(noise.shape())) == 0;
  const Tensors checks{ir::check(all(ordered) | unused, "low must be less than high"),
                       ir::check(all(fits(first, dtype) & fits(last, dtype)) | unused,
                                 fmt::format("the range does not fit in {}", name_of(dtype)))};
  // The whole part of the count times a 128-bit fraction. A count of 2^64 has wrapped to 0.
  const Tensor count = end.bits - first.bits;
  const Tensor upper = noise.bits();
  const Tensor fraction = upper * count;
  const Tensor carry = fraction + multiply_high(noise.fork(0).bits(), count) < fraction;
  const Tensor offset = where(count == 0, upper, multiply_high(upper, count) + carry);
  return ir::cast(ir::after(first.bits, checks) + offset, dtype);
}

Tensor sample_bernoulli(const Noise& noise, const Tensor& p) {
  // The cast saturates, and makes NaN 0.
  return ir::cast(noise.bits() >> 1, int64) < ir::cast(p * 0x1p63, int64);
}

Tensor sample_binomial(const Noise& noise, const Tensor& n, const Tensor& p) {
  const Tensor trials = stop_gradient(n);
  const Tensor rare = stop_gradient(minimum(p, 1 - p));
  const Tensor valid = (rare >= 0) & (n >= 0) & (n <= 0x1p63) & (n == floor(n));
  const Tensor few = valid & (trials * rare < 10);
  const Tensor many = valid & ~few;
  // Each method gets harmless parameters for the elements that are not its own.
  const Tensor count = where(
      few, binomial_by_inversion(noise, where(few, trials, 0), where(few, rare, 0)),
      cond(
          any(many),
          [&] {
            return binomial_by_rejection(noise, where(many, trials, 1e6), where(many, rare, 0.5));
          },
          [&] { return ir::zeros_of({float64, noise.shape()}); }));
  return where(valid, where(p > 0.5, trials - count, count), kNan);
}

Tensor sample_categorical(const Noise& noise, const Tensor& logits) {
  const ReduceOptions categories{.axis = -1, .keepdims = true};
  const Tensor top = max(logits, categories);
  const Tensor totals = cumsum(where(logits == top, 1, exp(logits - top)), {.axis = -1});
  const Tensor u = ir::reshape(noise.uniform(float64), ir::joined(noise.shape(), {1}));
  return sum(totals <= u * max(totals, categories), {.axis = -1});
}

}  // namespace croton::random
