#include "special/approximation.hpp"

#include "traced/flow.hpp"

namespace croton::special {

Tensor polynomial(std::span<const double> coefficients, const Tensor& x) {
  std::size_t degree = coefficients.size() - 1;
  while (coefficients[degree] == 0) --degree;
  Tensor sum = Operand(coefficients[degree]);
  while (degree-- > 0) sum = sum * x + coefficients[degree];
  std::vector<double> slope;
  for (std::size_t k = 1; k < coefficients.size(); ++k)
    slope.push_back(static_cast<double>(k) * coefficients[k]);
  traced::note_slope(sum, x, [slope, x] { return polynomial(slope, x); });
  return sum;
}

Tensor Fit::operator()(const Tensor& x) const {
  const Rational& rational = is_wide(x) ? wide : narrow;
  const Tensor numerator = polynomial(rational.numerator, x);
  return rational.denominator[1] == 0 ? numerator : numerator / polynomial(rational.denominator, x);
}

}  // namespace croton::special
