// J and Y of real order, as the parts of Hankel's function H = J + i Y. Debye's expansions serve
// away from the origin and from the turning point, where x equals the order. Elsewhere H is found
// at two lower orders and raised by its recurrence.

#include "special/bessel.hpp"

#include <numbers>

#include "special/bessel_parts.hpp"

namespace croton::special {
namespace {

using std::numbers::pi;

/// Below this x, the power series lose little to cancellation.
constexpr double kSmall = 3;
/// Debye's expansions have full precision where w^3 / (w^2 + 3 order^2) is at least this, with
/// w^2 = |x^2 - order^2|. At the lowest orders, that holds from x = kFar + 2.
constexpr double kFar = 36;
/// Crossing the turning point takes 23 cbrt(order) steps, so these suffice up to an order of 1e12.
constexpr int kMostSteps = 250000;

/// Taylor's coefficients of 1 / gamma(1 + t): those of even powers, and those of odd ones.
constexpr std::array kInverseGammaEven{1.0,
                                       -0.6558780715202539,
                                       0.16653861138229148,
                                       -0.009621971527876973,
                                       -0.0011651675918590652,
                                       0.0001280502823881162,
                                       -1.2504934821426706e-06,
                                       -2.056338416977607e-07,
                                       5.002007644469223e-09,
                                       1.0434267116911005e-10,
                                       -3.696805618642206e-12};
constexpr std::array kInverseGammaOdd{
    0.5772156649015329,      -0.04200263503409524,   -0.04219773455554433,  0.0072189432466631,
    -0.00021524167411495098, -2.013485478078824e-05, 1.133027231981696e-06, 6.116095104481416e-09,
    -1.18127457048702e-09,   7.782263439905071e-12,  5.100370287454476e-13};

/// A real and an imaginary part.
using Complex = Values<2>;
/// H at an order, and at the next.
using Neighbours = Values<4>;

Complex times(const Complex& a, const Complex& b) {
  return {a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]};
}

Complex over(const Complex& a, const Complex& b) {
  const Tensor inverse = 1 / (b[0] * b[0] + b[1] * b[1]);
  return times(a, {b[0] * inverse, -b[1] * inverse});
}

/// sinh(t) / t of t^2, which is sin(t) / t of -t^2. For |t| up to pi / 2.
Tensor sinh_ratio(const Tensor& square) {
  std::vector<double> coefficients{1};
  for (int k = 2; k <= 20; k += 2) coefficients.push_back(coefficients.back() / (k * (k + 1)));
  return polynomial(coefficients, square);
}

/// sqrt(2 / (pi w)) exp(i (x - order pi / 2 - pi / 4)). `turn` is exp(i x).
Complex wave(const Tensor& order, const Complex& turn, const Tensor& w) {
  const Tensor height = sqrt(2 / pi / w);
  return times({height * turn[0], height * turn[1]}, half_turns(-0.5 * order - 0.25));
}

/// H, where x is well beyond the order.
Complex oscillating(const Tensor& order, const Tensor& x, const Complex& turn) {
  const Tensor w = sqrt(x - order) * sqrt(x + order);
  const Tensor r = 1 / w;
  const auto [even, odd] = debye_sums(-square(order * r), -r * r);
  // The phase is w - order atan(w / order) - pi / 4. Near the turning point, its terms cancel. Far
  // from it, x and the order come out as separate turns, each of which is exact.
  const Tensor is_close = w < order;
  const Tensor t = where(is_close, w / order, order * r);
  std::vector<double> coefficients(14);
  for (int k = 0; k < std::ssize(coefficients); ++k) coefficients[k] = 1.0 / (2 * k + 3);
  const Tensor excess = where(t < 0.25, t * t * t * polynomial(coefficients, -t * t), t - atan(t));
  const Tensor shift = order * where(is_close, excess, atan(t) - order / (w + x));
  const Complex carrier = wave(where(is_close, 0, order),
                               {where(is_close, 1, turn[0]), where(is_close, 0, turn[1])}, w);
  return times(times(carrier, {cos(shift), sin(shift)}), {even, -r * odd});
}

/// H, where the order is well beyond x.
Complex monotone(const Tensor& order, const Tensor& x) {
  const Tensor w = sqrt(order - x) * sqrt(order + x);
  const Tensor r = 1 / w;
  const auto [even, odd] = debye_sums(square(order * r), r * r);
  const Tensor exponent = w - order * log1p_ratio(order - x + w, x);
  const Tensor height = sqrt(r / (2 * pi));
  const Tensor half = exp(-0.5 * exponent);
  return {exp(exponent) * height * (even + r * odd), -2 * half * height * (even - r * odd) * half};
}

/// Temme's series, for |mu| <= 1/2 and a small x. It gives only the imaginary parts.
Neighbours by_series(const Tensor& mu, const Tensor& x) {
  const Tensor even = polynomial(kInverseGammaEven, mu * mu);
  const Tensor odd = polynomial(kInverseGammaOdd, mu * mu);
  const Tensor logarithm = std::numbers::ln2 - log(x);
  const Tensor exponent = mu * logarithm;
  const Tensor power = exp(exponent);
  const Tensor inverse = 1 / power;
  const Tensor sinh_over =
      where(abs(exponent) < 1, sinh_ratio(exponent * exponent), 0.5 * (power - inverse) / exponent);
  const Tensor f = 2 / pi / sinh_ratio(-square(pi * mu)) *
                   (even * sinh_over * logarithm - odd * 0.5 * (power + inverse));
  const Tensor p = power / (pi * (even + mu * odd));
  const Tensor q = inverse / (pi * (even - mu * odd));
  const Tensor weight = 0.5 * pi * pi * mu * square(sinh_ratio(-square(0.5 * pi * mu)));
  // f, p and q go on with the factor (-x^2 / 4)^n / n! in them.
  const Values<5> sums =
      iterate<5>({f + weight * q, p, f, p, q}, {100}, [&](const Tensor& n, const Values<5>& now) {
        const Tensor factor = -0.25 * x * x / (n * (n * n - mu * mu));
        const Tensor next_f = factor * (n * now[2] + now[3] + now[4]);
        const Tensor next_p = factor * (n + mu) * now[3];
        const Tensor next_q = factor * (n - mu) * now[4];
        const Tensor term = next_f + weight * next_q;
        return Step{.terms = {term, next_p - n * term}, .next = {next_f, next_p, next_q}};
      });
  return {Operand(0), -sums[0], Operand(0), -2 * sums[1] / x};
}

/// For |mu| <= 1/2 and a moderate x, by Miller's backward recurrence on k! U(mu + 1/2 + k, 2 mu +
/// 1, -2 i x). A weighted sum of those is known, which gives their scale.
Neighbours by_recurrence(const Tensor& mu, const Tensor& x, const Complex& turn) {
  const Tensor depth = ceil(350 / x) + 12;
  const auto [real, imag, last_real, last_imag, sum_real, sum_imag] =
      iterate<6>({1, 0, 0, 0, 1, 0}, {200}, [&](const Tensor& n, const Values<6>& now) {
        const Tensor k = depth + 1 - n;
        const Tensor inverse = 1 / k;
        const Tensor back = (square(k + 0.5) - mu * mu) * inverse / (k + 1);
        const Tensor weight = (square(k - 0.5) - mu * mu) * inverse * inverse;
        const Tensor spin = 2 * x * inverse;
        const Complex next{2 * now[0] + spin * now[1] - back * now[2],
                           2 * now[1] - spin * now[0] - back * now[3]};
        return Step{.next = {next[0], next[1], now[0], now[1], next[0] + weight * now[4],
                             next[1] + weight * now[5]},
                    .goes_on = k > 1};
      });
  const Complex scale = over(wave(mu, turn, x), {sum_real, sum_imag});
  const Complex first = times(scale, {real, imag});
  const Tensor rise = (mu + 0.5) / x;
  const Tensor fall = (mu * mu - 0.25) / x;
  const Complex second =
      times(scale, {rise * real + imag + fall * last_real, rise * imag - real + fall * last_imag});
  return {first[0], first[1], second[0], second[1]};
}

/// From the order `base` to `steps` more.
Neighbours raised(const Neighbours& start, const Tensor& base, const Tensor& steps,
                  const Tensor& x) {
  return iterate<4>(
      {start[0], start[1], start[2], start[3]}, {kMostSteps, steps > 0},
      [&](const Tensor& n, const Neighbours& now) {
        const Tensor factor = 2 * (base + n) / x;
        const Tensor y = where(now[3] == -kInfinity, now[3], factor * now[3] - now[1]);
        return Step{.next = {now[2], now[3], factor * now[2] - now[0], y}, .goes_on = n < steps};
      });
}

/// H, except where it is monotone and Debye's expansion serves. For a small x, J is left out.
Complex from_below(const Tensor& order, const Tensor& x, const Tensor& is_far) {
  const Tensor is_large = is_far | (x >= kFar + 2);
  const Tensor safe_order = when(is_large & ~is_far, [&] {
    return held(sqrt(maximum(x * x - square(cbrt(3 * kFar * x * x)), 0)));
  });
  const Tensor steps = where(is_far, 0, minimum(rint(order), ceil(order + 1 - safe_order)));
  const Tensor base = order - steps;
  const auto by_waves = [&] {
    const Complex turn{cos(x), sin(x)};
    const auto by_expansions = [&] {
      const Complex first = oscillating(base, x, turn);
      const Complex second = when(~is_far, [&] { return oscillating(base + 1, x, turn); });
      return Neighbours{first[0], first[1], second[0], second[1]};
    };
    return either(is_large, by_expansions, [&] { return by_recurrence(base, x, turn); });
  };
  const Neighbours start = either(x < kSmall, [&] { return by_series(base, x); }, by_waves);
  const Neighbours found = raised(start, base, where(steps > kMostSteps, 0, steps), x);
  // Beyond the turning point the recurrence loses J. A ratio and the Wronskian give it instead.
  const auto by_wronskian = [&] {
    const Tensor ratio = continued_fraction(Operand(0), kMostSteps, [&](const Tensor& n) {
      return Values<2>{Operand(-1), 2 * (order + n) / x};
    });
    return -2 / (pi * x * (ratio * found[1] + found[3]));
  };
  const Tensor j = when((order > x) & (x >= kSmall), by_wronskian, found[0]);
  return {where(steps > kMostSteps, kNan, j), where(steps > kMostSteps, kNan, found[1])};
}

/// H for an order that is not negative and a positive x. Y may be left out where it is not wanted.
Complex hankel(const Tensor& order, const Tensor& x, const Tensor& wants_y) {
  const Tensor w = sqrt(abs(x - order)) * sqrt(x + order);
  const Tensor is_far = w / (1 + 3 * square(order / w)) >= kFar;
  const auto near = [&] {
    const Complex h = when(wants_y | (x >= kSmall), [&] { return from_below(order, x, is_far); });
    const auto series = [&] {
      const auto [exponent, factor] = bessel_series(order, x, -1);
      return exp(exponent) * factor;
    };
    return Complex{when(x < kSmall, series, h[0]), h[1]};
  };
  return either(is_far & (order > x), [&] { return monotone(order, x); }, near);
}

/// The real part of exp(i pi |order|) H for a negative order, or the imaginary part.
Tensor reflected(const Complex& h, const Tensor& order, bool is_imaginary) {
  const auto turned = [&] {
    const auto [cosine, sine] = half_turns(-order);
    return is_imaginary ? sine * h[0] + zero_or_product(cosine, h[1])
                        : cosine * h[0] - zero_or_product(sine, h[1]);
  };
  return when(order < 0, turned, h[is_imaginary ? 1 : 0]);
}

template <bool kIsY>
Tensor bessel(const Tensors& in) {
  const Tensor& order = in[0];
  const Tensor& x = in[1];
  const auto inside = [&] {
    const Tensor size = magnitude(order);
    const Tensor wants_y = Operand(kIsY) | (order < 0);
    const Complex h = when(
        x != 0, [&] { return hankel(size, magnitude(x), wants_y); },
        Complex{bessel_onset(size, x, -1), Operand(-kInfinity)});
    return reflected(h, order, kIsY) *
           where(x < 0, kIsY ? Tensor(Operand(kNan)) : parity(order), 1);
  };
  return when(isfinite(order) & isfinite(x), inside, kNan);
}

}  // namespace

constinit const traced::Routine kJv{"jv", 2, bessel<false>};
constinit const traced::Routine kYv{"yv", 2, bessel<true>};
const ir::Savable kSavable{&kJv, &kYv};

}  // namespace croton::special
