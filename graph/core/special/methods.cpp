#include "special/methods.hpp"

#include <cmath>
#include <numbers>

namespace croton::special {
namespace {

/// Root `index` of Legendre's polynomial, from the largest down, and its weight.
std::pair<long double, long double> legendre_node(int degree, int index) {
  constexpr int kNewtonSteps = 6;
  long double x = std::cos(std::numbers::pi * (index + 0.75) / (degree + 0.5));
  long double slope = 0;
  for (int step = 0; step < kNewtonSteps; ++step) {
    long double value = 1;
    long double lower = 0;
    for (int k = 1; k <= degree; ++k)
      lower = std::exchange(value, ((2 * k - 1) * x * value - (k - 1) * lower) / k);
    slope = degree * (x * value - lower) / (x * x - 1);
    x -= value / slope;
  }
  return {x, 2 / ((1 - x * x) * slope * slope)};
}

}  // namespace

Tensor integral(int nodes, const std::function<Tensor(const Tensor&)>& f, bool is_even) {
  std::vector<double> points;
  std::vector<double> weights;
  for (int i = 0; i < nodes; ++i) {
    const auto [x, weight] = legendre_node(is_even ? 2 * nodes : nodes, i);
    points.push_back(static_cast<double>(is_even ? x : (1 + x) / 2));
    weights.push_back(static_cast<double>(is_even ? weight : weight / 2));
  }
  return iterate<1>({0}, {nodes}, [&](const Tensor&, const Values<1>& total) {
    return Step{.next = {total[0] + entry_of(weights) * f(entry_of(points))}};
  })[0];
}

// Steed's method sums the differences between convergents, so rounding errors do not build up. Two
// of its steps at a time share one division.
Tensor continued_fraction(const Tensor& first, int most_steps,
                          const std::function<Values<2>(const Tensor&)>& parts) {
  return iterate<3>({first, 0, 1}, {most_steps}, [&](const Tensor& n, const Values<3>& now) {
    const auto& [sum, ratio, weight] = now;
    const auto [odd_a, odd_b] = parts(2 * n - 1);
    const auto [even_a, even_b] = parts(2 * n);
    const Tensor between = odd_b + odd_a * ratio;
    const Tensor inverse = 1 / (even_b * between + even_a);
    const Tensor share = odd_a * weight * inverse;
    return Step{.terms = {share * even_b}, .next = {between * inverse, share * (even_a * inverse)}};
  })[0];
}

}  // namespace croton::special
