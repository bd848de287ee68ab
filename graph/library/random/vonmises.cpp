// The von Mises distribution. Its formulas use half angles, so none cancels for a large kappa.

#include <cmath>
#include <numbers>

#include "croton/derivatives.hpp"
#include "croton/manipulation.hpp"
#include "croton/reductions.hpp"
#include "random/samplers.hpp"
#include "special/approximation.hpp"

namespace croton::random {
namespace {

using special::kNan;

/// Best and Fisher's rejection from a wrapped Cauchy. Gives the tangent of half the angle.
Tensor propose_vonmises(const Noise& noise, const Tensors& parameters) {
  enum : std::uint8_t { kKappa, kLeast, kSpread };
  const Tensor t = parameters[kSpread] * tan(std::numbers::pi * (noise.uniform(float64) - 0.5));
  const Tensor c = parameters[kLeast] + 2 * parameters[kKappa] * (t * t / (1 + t * t));
  return where(noise.fork(0).positive_uniform(float64) <= c * exp(1 - c), t, kNan);
}

/// 1 - cos(x).
Tensor versine(const Tensor& x) { return 2 * square(sin(x / 2)); }

/// Integrals from an angle up to pi: of the density relative to that at the angle, and of the same
/// times the versine. A double-exponential rule sums them, as far as the density matters.
std::pair<Tensor, Tensor> tail_integrals(const Tensor& kappa, const Tensor& start) {
  constexpr int kHalfOfNodes = 32;
  constexpr double kSpacing = 0.1;
  std::vector<double> nodes;
  std::vector<double> weights;
  for (int k = -kHalfOfNodes; k < kHalfOfNodes; ++k) {
    const double u = (k + 0.5) * kSpacing;
    const double node = nodes.emplace_back(1 / (1 + std::exp(-std::numbers::pi * std::sinh(u))));
    weights.push_back(kSpacing * std::numbers::pi * std::cosh(u) * node * (1 - node));
  }
  const auto column = [](const Tensor& x) { return expand_dims(x, -1); };
  const Tensor end = 2 * asin(sqrt(minimum(versine(start) / 2 + 18 / kappa, 1)));
  const Tensor length = column(stop_gradient(end) - start);
  const Tensor depth = versine(column(start) + length * Array::from(nodes));
  const Tensor mass =
      length * Array::from(weights) * exp(column(kappa) * (column(versine(start)) - depth));
  return {sum(mass, {.axis = -1}), sum(mass * depth, {.axis = -1})};
}

/// How the quantile x moves with kappa.
Tensor vonmises_quantile_slope(const Tensor& kappa, const Tensor& x) {
  const auto [whole, whole_depth] = tail_integrals(kappa, ir::zeros_of(ir::type_of(kappa)));
  const auto [tail, tail_depth] = tail_integrals(kappa, abs(x));
  return sign(x) * (tail * (whole_depth / whole) - tail_depth);
}

}  // namespace

Tensor sample_vonmises(const Noise& noise, const Tensor& kappa) {
  const Tensor usable = where(kappa >= 0, minimum(stop_gradient(kappa), 1e300), 0);
  const Tensor least = 0.5 + 0.5 / (hypot(1, 2 * usable) + 2 * usable);
  const Tensor spread = sqrt(least / (least + 2 * usable));
  const Tensor drawn = 2 * atan(first_accepted(noise, {usable, least, spread}, propose_vonmises));
  return where(kappa >= 0, with_slope(drawn, kappa, vonmises_quantile_slope), kNan);
}

}  // namespace croton::random
