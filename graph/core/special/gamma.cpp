#include "special/gamma.hpp"

#include <cmath>
#include <functional>
#include <numbers>

#include "croton/special.hpp"
#include "special/coefficients.hpp"

namespace croton::special {
namespace {

/// The sum over k >= 1 of B(2k) / divisor(2k) * square^(k - 1).
Tensor bernoulli_series(const Tensor& square, double (*divisor)(double)) {
  std::vector<double> terms(is_wide(square) ? kStirlingTerms : 3);
  for (std::size_t k = 0; k < terms.size(); ++k) {
    terms[k] = kBernoulli[k] / divisor(2 * static_cast<double>(k + 1));
  }
  return polynomial(terms, square);
}

/// digamma(x) - log(x), for x >= kAsymptotic.
Tensor digamma_remainder(const Tensor& x) {
  const Tensor inverse = 1 / x;
  return inverse *
         (-0.5 - inverse * bernoulli_series(inverse * inverse, [](double n) { return n; }));
}

/// sin(pi r) / pi, for |r| <= 1/2.
Tensor scaled_sine(const Tensor& r) { return r * kSinPi(r * r); }

Tensor whole_power(const Tensor& x, int exponent) {
  if (exponent == 1) return x;
  const Tensor root = whole_power(x, exponent / 2);
  return exponent % 2 == 0 ? root * root : root * root * x;
}

/// The order of a polygamma, which is 1 or more.
struct Order {
  Tensor n;
  Tensor factorial;
  /// (-1)^(n + 1)
  Tensor sign;
  std::function<Tensor(const Tensor&)> power;
};

/// Hurwitz's zeta(n + 1, x) for x >= 0: some terms, and the Euler-Maclaurin formula for the rest.
Tensor zeta(const Order& order, const Tensor& x) {
  const int direct = is_wide(x) ? 12 : 5;
  const int corrections = is_wide(x) ? 10 : 4;
  const Tensor step = 1 / (x + direct);
  const Tensor square = step * step;
  Tensor series = Operand(kBernoulli[corrections - 1]);
  for (int k = corrections - 1; k > 0; --k) {
    const Tensor growth = (order.n + 2 * k) * (order.n + (2 * k + 1)) / ((2 * k + 1) * (2 * k + 2));
    series = kBernoulli[k - 1] + growth * square * series;
  }
  Tensor sum = order.power(step) * (1 / order.n + step * (0.5 + (order.n + 1) / 2 * step * series));
  for (int k = direct - 1; k >= 0; --k) {
    const Tensor inverse = 1 / (x + k);
    sum = sum + order.power(inverse) * inverse;
  }
  return sum;
}

Tensor polygamma_of(const Order& order, const Tensor& x) {
  const Tensor negative = x < 0;
  const Tensor direct = zeta(order, where(negative, 1 - x, x));
  // For a negative x, the terms that `direct` counts complete a sum over all the integers.
  const Tensor r = x - rint(x);
  const Tensor periodic = ir::is_filled_with(order.n, 1)
                              ? 1 / square(scaled_sine(r))
                              : where(r < 0, order.sign, 1) *
                                    (zeta(order, abs(r)) + order.sign * zeta(order, 1 - abs(r)));
  const Tensor sum = where(negative, periodic - order.sign * direct, direct);
  return order.sign * order.factorial * where((x <= 0) & (x == floor(x)), kInfinity, sum);
}

/// digamma(a) - digamma(a + b)
Tensor digamma_difference(const Tensor& a, const Tensor& b) {
  return where((a >= kAsymptotic) & (b > 0),
               digamma_remainder(a) - digamma_remainder(a + b) - log1p(b / a),
               digamma(a) - digamma(a + b));
}

}  // namespace

Tensor stirling_remainder(const Tensor& x) {
  const Tensor inverse = 1 / x;
  return inverse * bernoulli_series(inverse * inverse, [](double n) { return n * (n - 1); });
}

Tensor expand_gammaln(const Tensors& in) {
  const Tensor& x = in[0];
  const Tensor z = abs(x);
  const Tensor log_z = log(z);
  const Tensor small = z < 1;
  const Tensor t = where(small, z, z - 1);
  // The factors hold the zeros at 1 and 2 exactly.
  const Tensor near = t * (t - 1) * kGammaln(t) - where(small, log_z, 0);
  const Tensor far = (z - 0.5) * (log_z - 1) + (stirling_remainder(z) + (kLogSqrtTwoPi - 0.5));
  const Tensor positive = where(z < kAsymptotic, near, far);
  const Tensor reflected = -(positive + log_z) - log(scaled_sine(abs(x - rint(x))));
  const Tensor pole = where(x == -kInfinity, x, kInfinity);
  return where(x <= 0, where(x == rint(x), pole, reflected), positive);
}

Tensor expand_digamma(const Tensors& in) {
  // The positive root, in two parts so that the distance from it is exact.
  constexpr double kRoot = 1.4616321449683622;
  constexpr double kRootRest = 9.549995429965697e-17;
  const Tensor& x = in[0];
  const double root = is_wide(x) ? kRoot : static_cast<float>(kRoot);
  const Tensor negative = x < 0;
  const Tensor z = where(negative, 1 - x, x);
  const Tensor near = ((z - root) - (kRoot - root + kRootRest)) * kDigamma(z) / z;
  const Tensor positive = where(z < kAsymptotic, near, log(z) + digamma_remainder(z));
  const Tensor r = x - rint(x);
  const Tensor cotangent = std::numbers::pi * scaled_sine(0.5 - abs(r)) / scaled_sine(r);
  return where(negative, where(r == 0, kNan, positive - cotangent), positive);
}

Tensor expand_polygamma(const Tensors& in) {
  // Higher orders need float64, in which their factorials and powers stay in range.
  constexpr int kLargestUnrolled = 4;
  for (int n = 1; n <= kLargestUnrolled; ++n) {
    if (!ir::is_filled_with(in[0], n)) continue;
    const auto number = [&](double value) { return constant(value, in[1].dtype()); };
    return polygamma_of({number(n), number(std::tgamma(n + 1)), number(n % 2 == 0 ? -1 : 1),
                         [n](const Tensor& x) { return whole_power(x, n); }},
                        in[1]);
  }
  const Tensor n = ir::cast(in[0], float64);
  const Order order{n, gamma(n + 1), 2 * (n - 2 * floor(n / 2)) - 1,
                    [n](const Tensor& x) { return pow(x, n); }};
  const Tensor value = ir::cast(polygamma_of(order, ir::cast(in[1], float64)), in[1].dtype());
  return where(n == 0, digamma(in[1]), where((n > 0) & (n == floor(n)), value, kNan));
}

Tensor expand_betaln(const Tensors& in) {
  const Tensor p = minimum(in[0], in[1]);
  const Tensor q = maximum(in[0], in[1]);
  const Tensor sum = p + q;
  // With Stirling's formula for the large arguments, the terms that cancel can be left out.
  const Tensor shared = stirling_remainder(q) - stirling_remainder(sum) - (q - 0.5) * log1p(p / q);
  const Tensor gammaln_p = gammaln(p);
  const Tensor one_large = gammaln_p + (p + shared) - p * log(sum);
  const Tensor both_large =
      shared + stirling_remainder(p) + kLogSqrtTwoPi - 0.5 * log(p) - p * log1p(q / p);
  const Tensor plain = gammaln_p + (gammaln(q) - gammaln(sum));
  const Tensor large = where(p < kAsymptotic, one_large, both_large);
  const Tensor value = where(minimum(q, sum) < kAsymptotic, plain, large);
  const Tensor limit = where(gammaln_p == kInfinity, gammaln_p, -p * q);
  return where((q == kInfinity) & (p < q), limit, value);
}

Tensors polygamma_partials(const Tensors& in, const Tensor& /*out*/) {
  // A constant order stays one, since its expansion is much shorter.
  const auto n = ir::uniform_value(in[0]);
  return {{}, polygamma(n ? Operand(n->real + 1) : Operand(in[0] + 1), in[1])};
}

Tensors betaln_partials(const Tensors& in, const Tensor& /*out*/) {
  return {digamma_difference(in[0], in[1]), digamma_difference(in[1], in[0])};
}

}  // namespace croton::special
