#include "special/normal_tails.hpp"

#include <cmath>
#include <numbers>

#include "croton/special.hpp"
#include "special/coefficients.hpp"
#include "special/methods.hpp"

namespace croton::special {
namespace {

using std::numbers::pi;

/// erfcinv(exp(-depth)) beyond the range of its fit, by Newton's method on the square.
Tensor deep_erfcinv(const Tensor& depth) {
  // Of -log(sqrt(pi) z erfcx(z)), in powers of 1 / z^2.
  constexpr std::array kSeries{0.0, 0.5, -0.625, 37.0 / 24, -353.0 / 64};
  const Tensor square = iterate<1>({depth}, {3}, [&](const Tensor&, const Values<1>& now) {
    const Tensor& s = now[0];
    const Tensor error = (s - depth) + 0.5 * (log(s) + std::log(pi)) + polynomial(kSeries, 1 / s);
    return Step{.next = {s - error / (1 + 0.5 * (1 / s))}};
  })[0];
  return where(depth == kInfinity, depth, sqrt(square));
}

Tensor ndtri_exp(const Tensors& in) {
  const Tensor& x = in[0];
  // log(2) in two parts, so that the distance from the median is exact.
  const Tensor doubled = (x + std::numbers::ln2) + 2.3190468138462996e-17;
  const auto central = [&] {
    const Tensor centred = expm1(doubled);
    return centred * kErfinvCentre(0.75 - centred * centred);
  };
  const auto in_tail = [&] {
    const Tensor depth = when(doubled > 0, [&] { return -log(-2 * expm1(x)); }, -doubled);
    return copysign(
        when(
            depth > 740, [&] { return deep_erfcinv(depth); }, kErfcinvTail(sqrt(depth) - 1.375)),
        doubled);
  };
  const double reach = std::sqrt(0.75);
  const Tensor is_central = (doubled > std::log1p(-reach)) & (doubled < std::log1p(reach));
  return std::numbers::sqrt2 * either(is_central, central, in_tail);
}

/// The defining integral, for h >= 0 and a in [0, 1], as far as its bell reaches.
Tensor by_integral(const Tensor& h, const Tensor& a) {
  constexpr double kBellEnd = 8.6;
  const Tensor range = minimum(a, kBellEnd / h);
  const Tensor width = minimum(zero_or_product(a, h), kBellEnd);
  const auto integrand = [&](const Tensor& t) {
    return exp(-0.5 * width * width * (t * t)) / (1 + range * range * (t * t));
  };
  return exp(-0.5 * h * h) * (range / (2 * pi)) * integral(22, integrand, true);
}

Tensor owens_t(const Tensors& in) {
  const Tensor h = abs(in[0]);
  const Tensor a = abs(in[1]);
  const Tensor is_wide = a > 1;
  const Tensor other = zero_or_product(a, h);
  const Tensor narrow = by_integral(where(is_wide, other, h), where(is_wide, 1 / a, a));
  const auto reflected = [&] {
    return 0.5 * (ndtr(-h) + ndtr(-other)) - ndtr(-h) * ndtr(-other) - narrow;
  };
  return copysign(when(is_wide, reflected, narrow), in[1]);
}

}  // namespace

constinit const traced::Routine kOwensT{"owens_t", 2, owens_t};
constinit const traced::Routine kNdtriExp{"ndtri_exp", 1, ndtri_exp};
const ir::Savable kSavable{&kOwensT, &kNdtriExp};

Tensors ndtri_exp_partials(const Tensors& /*in*/, const Tensor& out) {
  return {1 / ir::elementwise("log_ndtr_slope", {out})};
}

Tensors owens_t_partials(const Tensors& in, const Tensor& /*out*/) {
  const Tensor& h = in[0];
  const Tensor& a = in[1];
  const Tensor other = zero_or_product(a, h);
  const Tensor bell = exp(-0.5 * h * h);
  return {-std::numbers::inv_sqrtpi / (2 * std::numbers::sqrt2) * bell *
              erf(other / std::numbers::sqrt2),
          bell * exp(-0.5 * other * other) / (2 * pi * (1 + a * a))};
}

}  // namespace croton::special
