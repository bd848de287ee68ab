// The continuous distributions that take more than one step.

#include <cmath>
#include <numbers>

#include "croton/derivatives.hpp"
#include "croton/reductions.hpp"
#include "croton/special.hpp"
#include "random/samplers.hpp"
#include "special/approximation.hpp"

namespace croton::random {
namespace {

using special::kInfinity;
using special::kNan;

/// The x whose log_ndtr is `level`.
Tensor inverse_log_ndtr(const Tensor& level) {
  // Where exp(level) underflows, Newton's method refines the asymptotic solution.
  Tensor far = -sqrt(-2 * level - log(-4 * std::numbers::pi * level));
  for (int step = 0; step < 2; ++step) far = far + (log_ndtr(far) - level) / (far + 1 / far);
  return where(level < -700, far, ndtri(exp(level)));
}

/// Marsaglia and Tsang's method, for one parameter that is finite and at least 1.
Tensor propose_gamma(const Noise& noise, const Tensors& parameters) {
  constexpr std::array kLogTail{-1.0 / 4, 1.0 / 5, -1.0 / 6, 1.0 / 7, -1.0 / 8, 1.0 / 9};
  const Tensor d = parameters[0] - 1.0 / 3;
  const Tensor t = noise.normal(float64) / (3 * sqrt(d));
  // The log of the chance to accept is 3 d times what log1p(t) has beyond its cubic terms.
  const Tensor rest = where(abs(t) < 0.01, square(t * t) * special::polynomial(kLogTail, t),
                            log1p(t) - t * (1 - t * (0.5 - t / 3)));
  const Tensor accepted = -noise.fork(0).exponential(float64) < 3 * (d * rest);
  return where(accepted, d + d * t * (3 + t * (3 + t)), kNan);
}

/// How the quantile x of a gamma distribution moves with its parameter a >= 1.
///
/// With q the density of s = log(x), ds/da is the integral of |s' - digamma(a)| q(s') / q(s) from
/// s outwards. A double-exponential rule sums it, so the result can be differentiated again.
Tensor gamma_quantile_slope(const Tensor& a, const Tensor& x) {
  constexpr int kNodes = 64;
  constexpr double kSpacing = 0.125;
  constexpr double kFirst = -3.5;
  std::vector<double> nodes;
  std::vector<double> weights;
  for (int k = 0; k < kNodes; ++k) {
    const double u = kFirst + k * kSpacing;
    nodes.push_back(std::exp(u - std::exp(-u)));
    weights.push_back(kSpacing * nodes.back() * (1 + std::exp(-u)));
  }
  const auto column = [](const Tensor& v) { return ir::reshape(v, ir::joined(v.shape(), {1})); };
  const Tensor offset = log(x) - digamma(a);
  const Tensor width = stop_gradient(copysign(1 / (abs(x - a) + sqrt(x)), offset));
  const Tensor t = column(width) * Array::from(nodes);
  const Tensor ratio = exp(column(a - x) * t - column(x) * (expm1(t) - t));
  const Tensor integral = sum(Array::from(weights) * (column(offset) + t) * ratio, {.axis = -1});
  // For a huge parameter the offset is mostly rounding error, but the distribution is normal.
  return where(a > 1e10, 0.5 + 0.5 * (x / a), x * width * integral);
}

/// A gamma variate is `body * exp(-shrink / a)`, which keeps its logarithm for a tiny a.
struct GammaParts {
  Tensor body;
  Tensor shrink;
};

GammaParts gamma_parts(const Noise& noise, const Tensor& a) {
  const Tensor small = a < 1;
  const Tensor usable = (a >= 0) & (a < kInfinity);
  const Tensor raised = where(usable, where(small, a + 1, a), 1);
  const Tensor drawn = first_accepted(noise.fork(0), {stop_gradient(raised)}, propose_gamma);
  const Tensor body = with_slope(drawn, raised, gamma_quantile_slope);
  return {where(usable, body, where(a > 0, a, kNan)), where(small, noise.exponential(float64), 0)};
}

/// The same for the inverse Gaussian with mean 1, whose distribution function has a closed form.
Tensor wald_quantile_slope(const Tensor& scale, const Tensor& x) {
  const Tensor tail = erfcx(sqrt(scale / (2 * x)) * (x + 1));
  return x / scale * (1 - sqrt(2 * std::numbers::pi * scale * x) * tail);
}

}  // namespace

Tensor with_slope(const Tensor& drawn, const Tensor& parameter,
                  Tensor (*slope)(const Tensor&, const Tensor&)) {
  const TensorFunction attach = custom_gradient(
      [](const Tensors& in) -> Tensors { return {in[1]}; },
      [=](const Tensors& in, const Tensors& out, const Tensors& cotangents) -> Tensors {
        return {cotangents[0] * slope(in[0], out[0]), {}};
      });
  return attach({ir::stretch(parameter, drawn.shape()), drawn})[0];
}

Tensor sample_truncated_normal(const Noise& noise, const Tensor& low, const Tensor& high) {
  // The distribution function is precise on the left, so an interval on the right is mirrored.
  const Tensor mirrored = low + high > 0;
  const Tensor u = minimum(noise.positive_uniform(float64), 1 - 0x1p-53);
  const Tensor level = logaddexp(log1p(-u) + log_ndtr(where(mirrored, -low, low)),
                                 log(u) + log_ndtr(where(mirrored, -high, high)));
  const Tensor left = inverse_log_ndtr(level);
  return where(low <= high, clip(where(mirrored, -left, left), low, high), kNan);
}

Tensor sample_gamma(const Noise& noise, const Tensor& a) {
  const auto [body, shrink] = gamma_parts(noise, a);
  const Tensor factor = exp(-shrink / a);
  return body * where((a == 0) | (factor == 0), 0, factor);
}

Tensor sample_beta(const Noise& noise, const Tensor& a, const Tensor& b) {
  const GammaParts first = gamma_parts(noise.fork(0), a);
  const GammaParts second = gamma_parts(noise.fork(1), b);
  // Dividing last keeps the sign where both terms would overflow.
  const Tensor scale = stop_gradient(minimum(minimum(a, b), 1));
  const Tensor shrink = (first.shrink * (scale / a) - second.shrink * (scale / b)) / scale;
  return where(scale > 0, sigmoid(log(first.body / second.body) - shrink), kNan);
}

Tensor sample_log_gamma(const Noise& noise, const Tensor& a) {
  const auto [body, shrink] = gamma_parts(noise, a);
  return log(body) - shrink / a;
}

Tensor sample_standard_t(const Noise& noise, const Tensor& df) {
  const auto [body, shrink] = gamma_parts(noise.fork(0), df / 2);
  const Tensor spread = where(df == kInfinity, 1, sqrt(df / (2 * body)) * exp(shrink / df));
  return where(df > 0, spread * noise.normal(float64), kNan);
}

Tensor sample_dirichlet(const Noise& noise, const Tensor& alpha) {
  const ReduceOptions components{.axis = -1, .keepdims = true};
  const auto [body, shrink] = gamma_parts(noise, alpha);
  // As for beta, dividing last keeps the order where every term would overflow.
  const Tensor scale = stop_gradient(minimum(max(alpha, components), 1));
  const Tensor scaled = where(alpha == 0, kInfinity, shrink * (scale / alpha));
  const Tensor excess = scaled - stop_gradient(min(scaled, components));
  const Tensor weights = body * exp(-excess / scale);
  return weights / sum(weights, {.axis = -1, .keepdims = true});
}

/// Michael, Schucany and Haas's method: x and 1 / x give the same chi-square variate.
Tensor sample_wald(const Noise& noise, const Tensor& scale) {
  const Tensor y = square(noise.normal(float64)) / (2 * stop_gradient(scale));
  const Tensor larger = 1 + y + sqrt(y) * sqrt(y + 2);
  const Tensor drawn = where(noise.fork(0).uniform(float64) * (1 + larger) < 1, larger, 1 / larger);
  return with_slope(drawn, scale, wald_quantile_slope);
}

}  // namespace croton::random
