#include "special/bessel_parts.hpp"

#include <numbers>

#include "special/coefficients.hpp"
#include "special/tails.hpp"

namespace croton::special {
namespace {

constexpr int kDebyeTerms = 14;

/// Row k holds the coefficients of U(k, p^2). They follow from
/// u(k + 1, p) = p^2 (1 - p^2) u'(k, p) / 2 + the integral of (1 - 5 p^2) u(k, p) / 8.
std::vector<std::array<double, kDebyeTerms>> debye_polynomials() {
  std::vector<std::array<double, kDebyeTerms>> rows(kDebyeTerms);
  rows[0][0] = 1;
  for (int k = 0; k + 1 < kDebyeTerms; ++k) {
    for (int j = 0; j <= k; ++j) {
      const double power = k + 2 * j;
      rows[k + 1][j] += rows[k][j] * (power / 2 + 1 / (8 * (power + 1)));
      rows[k + 1][j + 1] -= rows[k][j] * (power / 2 + 5 / (8 * (power + 3)));
    }
  }
  return rows;
}

}  // namespace

Values<2> debye_sums(const Tensor& p_squared, const Tensor& r_squared) {
  const auto rows = debye_polynomials();
  // Each step takes one row of each kind, from the last.
  const auto polynomial_from = [&](int last_row) {
    Tensor value;
    for (int j = last_row; j >= 0; --j) {
      std::vector<double> column;
      for (int k = last_row; k >= 0; k -= 2) column.push_back(rows[k][j]);
      value = value.defined() ? value * p_squared + entry_of(column) : entry_of(column);
    }
    return value;
  };
  return iterate<2>({0, 0}, {kDebyeTerms / 2}, [&](const Tensor&, const Values<2>& sums) {
    return Step{.next = {sums[0] * r_squared + polynomial_from(kDebyeTerms - 2),
                         sums[1] * r_squared + polynomial_from(kDebyeTerms - 1)}};
  });
}

Values<2> bessel_series(const Tensor& order, const Tensor& x, int sign) {
  constexpr int kMostSteps = 200;
  const Tensor square = (0.25 * sign) * x * x;
  const Tensor sum = iterate<2>({1, 1}, {kMostSteps}, [&](const Tensor& n, const Values<2>& now) {
    const Tensor term = now[1] * (square * (1 / (n * (order + n))));
    return Step{.terms = {term}, .next = {term}};
  })[0];
  return {order * (log(x) - std::numbers::ln2) - log_factorial(order), sum};
}

Tensor bessel_onset(const Tensor& order, const Tensor& x, int sign) {
  return where(order == 0, 1 + (0.25 * sign) * x * x,
               where(order == 2, 0.125 * x * x, 0.5 * onset(x, order)));
}

Values<2> half_turns(const Tensor& x) {
  const Tensor whole = rint(x);
  const Tensor scale = std::numbers::pi * parity(whole);
  const auto sine = [&](const Tensor& r) { return scale * r * kSinPi(r * r); };
  return {sine(0.5 - magnitude(x - whole)), sine(x - whole)};
}

}  // namespace croton::special
