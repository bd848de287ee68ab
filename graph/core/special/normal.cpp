#include "special/normal.hpp"

#include <cmath>
#include <numbers>

#include "special/coefficients.hpp"

namespace croton::special {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;

constexpr double kSqrtHalf = sqrt2 / 2;

/// exp(factor * x^2) for x >= 0 and a power of two, without the error of rounding x^2.
Tensor exp_of_square(const Tensor& x, double factor) {
  // Beyond these exponents every result has overflowed or underflowed.
  const double exponent = factor > 0 ? (is_wide(x) ? 710 : 89) : (is_wide(x) ? -1400 : -170);
  return ir::elementwise("exp_of_square",
                         {minimum(x, std::sqrt(exponent / factor)), Operand(factor)});
}

/// erfcx for x >= 0, but too large where erfc has long underflowed.
Tensor bounded_erfcx(const Tensor& x) { return kErfcx(minimum(x, 30)); }

/// erfcx for x >= 0.
Tensor positive_erfcx(const Tensor& x) {
  return where(x > (is_wide(x) ? 1e9 : 1e4), inv_sqrtpi / x, kErfcx(x));
}

/// erfinv(y). `complement` is 1 - |y|, which callers know more exactly than y.
Tensor inverse_erf(const Tensor& y, const Tensor& complement) {
  const Tensor margin = 0.75 - y * y;
  const Tensor tail =
      where(complement == 0, kInfinity, kErfcinvTail(sqrt(-log(complement)) - 1.375));
  return where(margin >= 0, y * kErfinvCentre(margin), copysign(tail, y));
}

/// Where derivatives turn from their textbook forms, which cancel, to erfc_ratio.
double ratio_threshold(const Tensor& x) { return is_wide(x) ? 3 : 1.5; }

Tensor erfc_ratio(const Operand& n, const Tensor& x) {
  return ir::elementwise("erfc_ratio", {n, x});
}

}  // namespace

Tensor expand_erfc(const Tensors& in) {
  const Tensor x = abs(in[0]);
  const Tensor tail = exp_of_square(x, -1) * bounded_erfcx(x);
  return where(in[0] < 0, 2 - tail, tail);
}

Tensor expand_erfcx(const Tensors& in) {
  const Tensor x = abs(in[0]);
  const Tensor positive = positive_erfcx(x);
  return where(in[0] < 0, 2 * exp_of_square(x, 1) - positive, positive);
}

Tensor expand_erfinv(const Tensors& in) { return inverse_erf(in[0], 1 - abs(in[0])); }

Tensor expand_erfcinv(const Tensors& in) {
  return inverse_erf(1 - in[0], minimum(in[0], 2 - in[0]));
}

Tensor expand_ndtr(const Tensors& in) {
  const Tensor x = abs(in[0]);
  const Tensor tail = exp_of_square(x, -0.5) * (0.5 * bounded_erfcx(x * kSqrtHalf));
  return where(in[0] < 0, tail, 1 - tail);
}

Tensor expand_ndtri(const Tensors& in) {
  return sqrt2 * inverse_erf(2 * in[0] - 1, 2 * minimum(in[0], 1 - in[0]));
}

Tensor expand_log_ndtr(const Tensors& in) {
  const Tensor x = abs(in[0]);
  const Tensor scaled_tail = 0.5 * positive_erfcx(x * kSqrtHalf);
  return where(in[0] < 0, log(scaled_tail) - (0.5 * x) * x,
               log1p(-(exp_of_square(x, -0.5) * scaled_tail)));
}

Tensor expand_inverse_mills(const Tensors& in) {
  const Tensor x = abs(in[0]);
  const Tensor scaled_tail = 0.5 * positive_erfcx(x * kSqrtHalf);
  const Tensor bell = exp_of_square(x, -0.5);
  const Tensor left = in[0] < 0;
  return kSqrtHalf * inv_sqrtpi * where(left, 1, bell) /
         where(left, scaled_tail, 1 - bell * scaled_tail);
}

Tensor expand_erfc_ratio(const Tensors& in) {
  // The continued fraction r(n) = 1 / (2 x + 2 (n + 1) r(n + 1)), begun near its fixed point.
  const Tensor& n = in[0];
  const Tensor& x = in[1];
  const int depth = is_wide(x) ? 24 : 12;
  Tensor half_inverse = 0.5 * (x + sqrt(x * x + 2 * (n + (depth + 0.5))));
  for (int k = depth; k > 0; --k) half_inverse = x + 0.5 * (n + k) / half_inverse;
  return 0.5 / half_inverse;
}

Tensors erfcx_partials(const Tensors& in, const Tensor& out) {
  const Tensor& x = in[0];
  return {where(x > ratio_threshold(x), -2 * out * erfc_ratio(1, x), 2 * (x * out - inv_sqrtpi))};
}

Tensors inverse_mills_partials(const Tensors& in, const Tensor& out) {
  const Tensor z = -kSqrtHalf * in[0];
  const Tensor first = erfc_ratio(1, z);
  return {where(z > ratio_threshold(z), 2 * first * (2 * erfc_ratio(2, z) - first) - 1,
                -out * (in[0] + out))};
}

Tensors erfc_ratio_partials(const Tensors& in, const Tensor& out) {
  const Tensor next = in[0] + 1;
  return {{}, 2 * out * (in[0] * out - next * erfc_ratio(next, in[1]))};
}

}  // namespace croton::special
