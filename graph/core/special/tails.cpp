#include "special/tails.hpp"

#include <numbers>

#include "special/coefficients.hpp"
#include "special/gamma.hpp"

namespace croton::special {
namespace {

/// From here on, Stirling's series takes over from the fit of gammaln.
constexpr double kStirling = 7;
/// From here on, series and fractions would take hundreds of steps near the mean.
constexpr double kIntegrated = 400;
/// No series or fraction below comes near this in the region that it is given.
constexpr int kMostSteps = 1000;

/// gammaln(1 + t), for t in [0, 7].
Tensor small_log_factorial(const Tensor& t) { return t * (t - 1) * kGammaln(t); }

/// 2 (atanh(s) - s) for a small s.
Tensor atanh_excess(const Tensor& s, int terms) {
  std::vector<double> coefficients;
  coefficients.reserve(terms);
  for (int k = 0; k < terms; ++k) coefficients.push_back(2.0 / (2 * k + 3));
  return s * (s * s) * polynomial(coefficients, s * s);
}

/// gap - a log(x / a), where the gap is x - a.
Tensor deviance(const Tensor& a, const Tensor& x, const Tensor& gap) {
  const Tensor s = 0.5 * gap / (0.5 * x + 0.5 * a);
  return either(
      abs(s) < 1.0 / 3, [&] { return gap * s - a * atanh_excess(s, 16); },
      [&] { return gap - a * log_ratio(x, a); });
}

/// log(density / steepness), where the density is that of x times `scale`. Its slope in x needs no
/// derivative of the steepness, which spares the series or the fraction a third of its work.
Tensor log_tail(const Tensor& log_density, const Tensor& steepness, const Tensor& x,
                const Tensor& is_upper, const Tensor& scale) {
  Tensor logarithm = log_density - log(steepness);
  traced::note_partial(logarithm, x, where(is_upper, -steepness, steepness) / scale);
  return logarithm;
}

/// A factor (1 + rate t)^power of a density, at a distance t from the point.
struct Factor {
  Tensor power;
  Tensor rate;
};

/// The integral over t > 0 of a product of such factors, which begins to fall at `slope`. With
/// large powers it is nearly a piece of a bell, which a fixed rule integrates whatever its width.
Tensor bell_integral(const Tensor& slope, std::initializer_list<Factor> factors) {
  // The range ends where a true bell has fallen by e^48, and a skewed one by e^36 at least.
  constexpr double kFall = 48;
  Tensor bend = Operand(0);
  for (const auto& [power, rate] : factors) bend = bend + power * rate * rate;
  const Tensor range = held(2 * kFall / (slope + sqrt(slope * slope + 2 * kFall * bend)));
  return range * integral(28, [&](const Tensor& fraction) {
           const Tensor t = range * fraction;
           Tensor exponent = -slope * t;
           for (const auto& [power, rate] : factors) {
             const Tensor s = rate * t / (2 + rate * t);
             exponent = exponent + power * (atanh_excess(s, 8) - rate * t * s);
           }
           return exp(exponent);
         });
}

/// log1p(a s), where s sums c(n) / (a + n) from n = 1, and c(n) is `ratio(n)` times c(n - 1). Both
/// tails are accurate from it even as `a` goes to 0.
Tensor log_binomial_series(const Tensor& a, const std::function<Tensor(const Tensor&)>& ratio) {
  const Tensor sum = iterate<2>({0, 1}, {kMostSteps}, [&](const Tensor& n, const Values<2>& now) {
    const Tensor coefficient = now[1] * ratio(n);
    return Step{.terms = {coefficient / (a + n)}, .next = {coefficient}};
  })[0];
  return log1p(a * sum);
}

/// stirling_remainder(x + step) - stirling_remainder(x), accurate however small the step.
Tensor stirling_difference(const Tensor& x, const Tensor& step) {
  const Tensor from = 1 / x;
  const Tensor to = 1 / (x + step);
  // Horner's rule in 1 / x^2 gives the series at one point, and its divided difference.
  Tensor value = Operand(0);
  Tensor quotient = Operand(0);
  for (int k = kStirlingTerms; k > 0; --k) {
    quotient = quotient * (from * from) + value;
    value = value * (to * to) + kBernoulli[k - 1] / (2 * k * (2 * k - 1));
  }
  return -(step * to) * from * (value + from * (from + to) * quotient);
}

/// log(x^p gamma(q + p) / gamma(q)), without cancellation for a small p or a large q.
Tensor log_rising(const Tensor& q, const Tensor& p, const Tensor& x) {
  // Each step up multiplies by 1 + p / q. The product is kept as its excess over 1.
  const auto [raised, excess] =
      iterate<2>({q, 0}, {static_cast<int>(kStirling), q < kStirling},
                 [&](const Tensor&, const Values<2>& now) {
                   const Tensor next = now[0] + 1;
                   return Step{.next = {next, now[1] + p / now[0] * (1 + now[1])},
                               .goes_on = next < kStirling};
                 });
  return (raised - 0.5) * log1p(p / raised) + p * (log((raised + p) * x) - 1) +
         stirling_difference(raised, p) - when(q < kStirling, [&] { return log1p(excess); });
}

/// The lower tail of a beta is its density over this. `lead` is a y - b x.
Tensor beta_fraction(const Tensor& a, const Tensor& b, const Tensor& x, const Tensor& y,
                     const Tensor& lead) {
  return continued_fraction(a / (a + 1) * (lead + 1), kMostSteps, [&](const Tensor& n) {
    const Tensor below = 1 / (a + (2 * n - 1));
    const Tensor shared = n * ((b - n) * x * below);
    return Values<2>{(a + (n - 1)) * below * ((a + b + (n - 1)) * x) * shared,
                     n + shared + (a + n) / (a + (2 * n + 1)) * (lead + 1 + n * (1 + y))};
  });
}

}  // namespace

Tensor log_factorial(const Tensor& a) {
  return either(
      a < kStirling, [&] { return small_log_factorial(a); },
      [&] { return (a + 0.5) * log(a) - a + (stirling_remainder(a) + kLogSqrtTwoPi); });
}

Tensor Tail::probability(const Tensor& upper) const {
  return either(
      upper ^ is_upper, [&] { return 0 - expm1(logarithm); }, [&] { return exp(logarithm); });
}

Tensor Tail::log_probability(const Tensor& upper) const {
  const auto complement = [&] {
    return either(
        logarithm > -std::numbers::ln2, [&] { return log(-expm1(logarithm)); },
        [&] { return log1p(-exp(logarithm)); });
  };
  return when(upper ^ is_upper, complement, logarithm);
}

Tail gamma_tail(const Tensor& a, const Tensor& x) {
  const Tensor is_small = a < 1;
  const Tensor is_upper = x >= where(is_small, 1.5, a + 1);
  // `power` is log(x^a / gamma(a + 1)), where a is small.
  const auto [log_density, power] = either(
      a < kStirling,
      [&] {
        const Tensor power = a * log(x) - small_log_factorial(where(is_small, a, a - 1));
        return Values<2>{power - x + when(is_small, [&] { return log(a); }), power};
      },
      [&] {
        return Values<2>{
            0.5 * log(a) - kLogSqrtTwoPi - stirling_remainder(a) - deviance(a, x, x - a), a};
      });
  const auto by_series = [&] {
    return a / iterate<2>({1, 1}, {kMostSteps}, [&](const Tensor& n, const Values<2>& now) {
             // Two terms share one division.
             const Tensor last = a + 2 * n;
             const Tensor share = now[1] * (x * (1 / ((last - 1) * last)));
             return Step{.terms = {share * (last + x)}, .next = {share * x}};
           })[0];
  };
  const auto by_fraction = [&] {
    const Tensor first = x - a + 1;
    return continued_fraction(
        first, kMostSteps, [&](const Tensor& n) { return Values<2>{n * (a - n), first + 2 * n}; });
  };
  const auto by_integral = [&] {
    const Tensor rate = where(is_upper, 1, -1) / x;
    return x / bell_integral((x - a + 1) * rate, {{a - 1, rate}});
  };
  const Tensor logarithm = either(
      is_small & ~is_upper,
      [&] { return power + log_binomial_series(a, [&](const Tensor& n) { return -x / n; }); },
      [&] {
        const Tensor is_central = (a >= kIntegrated) & (abs(x - a) < 0.5 * a);
        return log_tail(log_density,
                        either(is_central, by_integral,
                               [&] { return either(is_upper, by_fraction, by_series); }),
                        x, is_upper, x);
      });
  return {logarithm, is_upper, log_density};
}

Tail beta_tail(const Tensor& a, const Tensor& b, const Tensor& x, const Tensor& y) {
  const Tensor total = a + b;
  const Tensor lead = where(x < 0.5, a - total * x, total * y - b);
  // Beyond (a + 1) / (a + b + 2), the upper tail is the lower one of the mirror image.
  const Tensor is_upper = lead < x - y;
  const Tensor p = where(is_upper, b, a);
  const Tensor q = where(is_upper, a, b);
  const Tensor u = where(is_upper, y, x);
  const Tensor v = where(is_upper, x, y);
  const Tensor is_small = p < 1;
  const Tensor p_leads = is_small | (p < q);
  const Tensor least = where(p_leads, p, q);
  // `power` is log(u^p / (p beta(p, q))), where p is small.
  const auto [log_density, power] = either(
      least < kStirling,
      [&] {
        const Tensor most = where(p_leads, q, p);
        const Tensor own = where(p_leads, u, v);
        const Tensor power =
            log_rising(most, least, own) - small_log_factorial(where(least < 1, least, least - 1));
        const Tensor log_other = either(
            own < 0.5, [&] { return log1p(-own); }, [&] { return log(where(p_leads, v, u)); });
        return Values<2>{power + most * log_other + when(least < 1, [&] { return log(least); }),
                         power};
      },
      [&] {
        const Tensor remainders =
            stirling_remainder(total) - stirling_remainder(a) - stirling_remainder(b);
        return Values<2>{0.5 * log(a / total * b) - kLogSqrtTwoPi + remainders -
                             deviance(a, total * x, -lead) - deviance(b, total * y, lead),
                         a};
      });
  const Tensor distance = where(is_upper, -lead, lead);
  const auto by_integral = [&] {
    const Tensor unit = held(least);
    return unit / bell_integral((distance + u - v) / unit, {{p - 1, -v / unit}, {q - 1, u / unit}});
  };
  const Tensor logarithm = either(
      is_small,
      [&] {
        return power + log_binomial_series(p, [&](const Tensor& n) { return (n - q) * u / n; });
      },
      [&] {
        const Tensor is_central = (least >= kIntegrated) & (distance < 0.5 * least);
        return log_tail(
            log_density,
            either(is_central, by_integral, [&] { return beta_fraction(p, q, u, v, distance); }), x,
            is_upper, x * y);
      });
  return {logarithm, is_upper, log_density};
}

}  // namespace croton::special
