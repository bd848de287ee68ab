// I and J of the orders 0 and 1, which need no loop: a polynomial near 0, and another far from it.

#include <numbers>

#include "special/bessel.hpp"
#include "special/coefficients.hpp"
#include "special/methods.hpp"

namespace croton::special {
namespace {

using std::numbers::inv_sqrtpi;

/// From here on, the asymptotic series of I reaches full precision.
constexpr double kFar = 20;

/// The terms of the power series after the first, over the first. `square` is x^2, or for J -x^2.
Tensor later_terms(int order, const Tensor& square, int count) {
  std::vector<double> coefficients{1.0 / (order + 1)};
  for (int k = 2; k <= count; ++k) coefficients.push_back(coefficients.back() / (k * (k + order)));
  return 0.25 * square * polynomial(coefficients, 0.25 * square);
}

Tensor power_series(int order, const Tensor& x, const Tensor& square, int count) {
  const Tensor sum = 1 + later_terms(order, square, count);
  return order == 0 ? sum : 0.5 * x * sum;
}

constexpr int kTermsOfI = 36;

/// exp(-x) I, for a large x.
Tensor asymptotic_i(int order, const Tensor& x) {
  std::vector<double> coefficients{inv_sqrtpi / std::numbers::sqrt2};
  for (int k = 1; k <= 26; ++k) {
    const double odd = 2 * k - 1;
    coefficients.push_back(coefficients.back() * (odd * odd - 4 * order) / (8 * k));
  }
  return polynomial(coefficients, 1 / x) / sqrt(x);
}

template <int kOrder, bool kIsScaled>
Tensor fixed_i(const Tensors& in) {
  const Tensor& x = in[0];
  const auto near = [&] {
    const Tensor value = power_series(kOrder, x, x * x, kTermsOfI);
    return kIsScaled ? value * exp(-abs(x)) : value;
  };
  const auto far = [&] {
    const Tensor scaled =
        asymptotic_i(kOrder, abs(x)) * (kOrder == 0 ? Tensor(Operand(1)) : sign(x));
    const Tensor half = exp(0.5 * abs(x));  // The whole may overflow where the result does not.
    return kIsScaled ? scaled : half * scaled * half;
  };
  return either(abs(x) < kFar, near, far);
}

Tensor log_i0(const Tensors& in) {
  const Tensor& x = in[0];
  return either(
      abs(x) < kFar, [&] { return log1p(later_terms(0, x * x, kTermsOfI)); },
      [&] { return abs(x) + log(asymptotic_i(0, abs(x))); });
}

template <int kOrder>
Tensor fixed_j(const Tensors& in) {
  const Tensor& x = in[0];
  const auto far = [&] {
    const Tensor size = abs(x);
    const Tensor inverse = 1 / size;
    const Tensor u = 16 * inverse * inverse;
    const Tensor sum = cos(size) + sin(size);
    const Tensor difference = cos(size) - sin(size);
    const Tensor waves = kOrder == 0
                             ? kHankelP0(u) * sum + kHankelQ0(u) * inverse * difference
                             : sign(x) * (kHankelQ1(u) * inverse * sum - kHankelP1(u) * difference);
    return inv_sqrtpi * sqrt(inverse) * waves;
  };
  return either(abs(x) < 4, [&] { return power_series(kOrder, x, -x * x, 17); }, far);
}

}  // namespace

constinit const traced::Routine kI0{"i0", 1, fixed_i<0, false>};
constinit const traced::Routine kI1{"i1", 1, fixed_i<1, false>};
constinit const traced::Routine kI0e{"i0e", 1, fixed_i<0, true>};
constinit const traced::Routine kI1e{"i1e", 1, fixed_i<1, true>};
constinit const traced::Routine kLogI0{"log_i0", 1, log_i0};
constinit const traced::Routine kJ0{"j0", 1, fixed_j<0>};
constinit const traced::Routine kJ1{"j1", 1, fixed_j<1>};
const ir::Savable kSavable{&kI0, &kI1, &kI0e, &kI1e, &kLogI0, &kJ0, &kJ1};

}  // namespace croton::special
