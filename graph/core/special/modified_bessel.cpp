// I and K of real order. Far from the origin of (order, x) both come from Debye's expansions. Near
// it, I is its power series, and K an integral.

#include <numbers>

#include "special/bessel.hpp"
#include "special/bessel_parts.hpp"

namespace croton::special {
namespace {

using std::numbers::pi;

enum Form : std::uint8_t { kPlain, kScaled, kLogarithm };

/// An exponent and a factor, which stand for factor * exp(exponent).
using Scaled = Values<2>;

/// From this value of hypot(order, x) on, Debye's expansions have full precision.
constexpr double kFar = 40;

Tensor value_of(const Scaled& scaled, Form form) {
  const auto& [exponent, factor] = scaled;
  if (form == kLogarithm) return exponent + log(factor);
  const Tensor half = exp(0.5 * exponent);  // The whole may overflow where the result does not.
  return half * factor * half;
}

/// exp(-x) I for a sign of 1, and exp(x) K for -1.
Scaled far_out(const Tensor& order, const Tensor& x, int sign) {
  const Tensor radius = hypot(order, x);
  const Tensor r = 1 / radius;
  const Tensor excess = order * (order / (radius + x));
  const auto [even, odd] = debye_sums(square(order * r), r * r);
  return {sign * (excess - order * log1p_ratio(order + excess, x)),
          (even + sign * r * odd) * sqrt(r * (sign > 0 ? 0.5 / pi : 0.5 * pi))};
}

/// exp(x) K is the integral of exp(-2 x sinh(t / 2)^2) cosh(order t) over t > 0, on which the
/// trapezoidal rule converges exponentially.
Scaled integrated_k(const Tensor& order, const Tensor& x) {
  constexpr int kMostSteps = 8000;  // They reach t = 750, which the smallest x needs.
  const Tensor radius = sqrt(order * order + x * x);
  const Tensor peak = held(log1p_ratio(order + (radius - x), x));
  const Tensor top = held(order * peak - (radius - x));
  const Tensor h = held(2 * pi / sqrt(729 + 90 * radius));
  // sinh(t / 2) and cosh(t / 2) advance by the addition theorems.
  const Tensor growth = expm1(0.5 * h);
  const Tensor cosh_excess = 0.5 * growth * growth / (1 + growth);
  const Tensor sinh_step = growth - cosh_excess;
  const Tensor decay = exp(-2 * h * order);
  const Tensor sum =
      iterate<4>({exp(-top), 0, 1, 1}, {kMostSteps}, [&](const Tensor& n, const Values<4>& now) {
        const Tensor sine = now[1] + (now[1] * cosh_excess + now[2] * sinh_step);
        const Tensor cosine = now[2] + (now[2] * cosh_excess + now[1] * sinh_step);
        const Tensor mirrored = now[3] * decay;
        const Tensor t = n * h;
        return Step{.terms = {exp((order * t - top) - 2 * x * sine * sine) * (1 + mirrored)},
                    .next = {sine, cosine, mirrored},
                    .goes_on = t < peak};
      })[0];
  return {top, 0.5 * h * sum};
}

Tensor is_far(const Tensor& order, const Tensor& x) { return order * order + x * x >= kFar * kFar; }

/// exp(x) K, for an order that is not negative and a positive x.
Scaled scaled_k(const Tensor& order, const Tensor& x) {
  return either(
      is_far(order, x), [&] { return far_out(order, x, -1); },
      [&] { return integrated_k(order, x); });
}

/// I of any order for a positive x, times exp(-x) if the form is scaled.
Scaled first_kind(const Tensor& signed_order, const Tensor& x, Form form) {
  const Tensor order = magnitude(signed_order);
  const Scaled positive = either(
      is_far(order, x),
      [&] {
        const auto [exponent, factor] = far_out(order, x, 1);
        return Scaled{form == kScaled ? exponent : exponent + x, factor};
      },
      [&] {
        const auto [exponent, factor] = bessel_series(order, x, 1);
        return Scaled{form == kScaled ? exponent - x : exponent, factor};
      });
  const auto reflected = [&] {
    const auto [k_exponent, k_factor] = scaled_k(order, x);
    const Tensor exponent = k_exponent - (form == kScaled ? 2 : 1) * x;
    const Tensor weight = 2 / pi * half_turns(order)[1] * k_factor;
    const Tensor top = held(where(weight == 0, positive[0], maximum(positive[0], exponent)));
    return Scaled{
        top, positive[1] * exp(positive[0] - top) + zero_or_product(weight, exp(exponent - top))};
  };
  return when(signed_order < 0, reflected, positive);
}

template <Form kForm>
Tensor bessel_i(const Tensors& in) {
  const Tensor& order = in[0];
  const Tensor& x = in[1];
  const Tensor is_finite = isfinite(order) & isfinite(x);
  const auto at_zero = [&] {
    const Tensor is_pole = (order < 0) & (order != rint(order));
    const Tensor limit = bessel_onset(magnitude(order), x, 1);
    if (kForm == kLogarithm)
      return where(is_pole, kInfinity, where(order == 0, limit - 1, -kInfinity));
    return kForm == kScaled ? where(is_pole, kNan, limit * (1 - abs(x)))
                            : where(is_pole, kInfinity, limit);
  };
  const auto elsewhere = [&] {
    const auto [exponent, factor] = first_kind(order, magnitude(x), kForm);
    return value_of({exponent, factor * where(x < 0, parity(order), 1)}, kForm);
  };
  return when(is_finite, [&] { return either(x == 0, at_zero, elsewhere); }, kNan);
}

template <Form kForm>
Tensor bessel_k(const Tensors& in) {
  const Tensor& order = in[0];
  const Tensor& x = in[1];
  const auto inside = [&] {
    const auto [exponent, factor] = scaled_k(magnitude(order), x);
    return value_of({kForm == kScaled ? exponent : exponent - x, factor}, kForm);
  };
  const double at_infinity = kForm == kPlain ? 0 : (kForm == kScaled ? kNan : -kInfinity);
  const Tensor limit = where(x == 0, kInfinity, where(x == kInfinity, at_infinity, kNan));
  return when(isfinite(order) & (x > 0) & (x < kInfinity), inside,
              where(isfinite(order), limit, kNan));
}

}  // namespace

constinit const traced::Routine kIv{"iv", 2, bessel_i<kPlain>};
constinit const traced::Routine kIve{"ive", 2, bessel_i<kScaled>};
constinit const traced::Routine kLogIv{"log_iv", 2, bessel_i<kLogarithm>};
constinit const traced::Routine kKv{"kv", 2, bessel_k<kPlain>};
constinit const traced::Routine kKve{"kve", 2, bessel_k<kScaled>};
constinit const traced::Routine kLogKv{"log_kv", 2, bessel_k<kLogarithm>};
const ir::Savable kSavable{&kIv, &kIve, &kLogIv, &kKv, &kKve, &kLogKv};

}  // namespace croton::special
