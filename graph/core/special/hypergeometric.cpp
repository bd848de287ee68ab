// A negative x is mapped into (0, 1). There the power series leads up to 3/4, and Taylor steps
// along the differential equation go on from it. Unlike the connection formulas, those have no
// special cases where parameters differ by whole numbers, so derivatives hold there too.

#include "special/hypergeometric.hpp"

#include "croton/special.hpp"
#include "special/methods.hpp"

namespace croton::special {
namespace {

constexpr double kSeriesEnd = 0.75;
/// From this c - a - b on, the series converges quickly all the way to 1.
constexpr double kQuick = 30;
constexpr int kMostTerms = 40000;
constexpr int kMostSteps = 20000;

struct Parameters {
  Tensor a;
  Tensor b;
  Tensor c;
};

/// Whether it is one of 0, -1, -2, ... As a or b, it ends the series, and as c it is a pole.
Tensor counts_down(const Tensor& t) { return (t <= 0) & (t == floor(t)); }

/// The value, z times the derivative, and the sum of the terms' absolute values.
Values<3> series(const Parameters& given, const Tensor& z) {
  const auto& [a, b, c] = given;
  const traced::Loop loop{.most_steps = kMostTerms, .must_converge = true};
  const Values<4> sums = iterate<4>({1, 0, 1, 1}, loop, [&](const Tensor& n, const Values<4>& now) {
    const Tensor k = n - 1;
    const Tensor ratio = (a + k) * (b + k) * (z * (1 / ((c + k) * n)));
    const Tensor term = now[3] * ratio;
    // Terms that are tiny may yet grow, above all as c + n passes 0.
    return Step{.terms = {term},
                .next = {now[1] + n * term, held(now[2] + abs(term)), term},
                .goes_on = (term != 0) & ((c + k < 0) | (abs(ratio) > 1))};
  });
  return {sums[0], sums[1], sums[2]};
}

/// The value at z, from that at `start` and `moment`, which is `start` times the derivative there.
/// y is 1 - z, and more exact than z near 1.
Tensor continued(const Parameters& given, const Tensor& start, const Tensor& value,
                 const Tensor& moment, const Tensor& z, const Tensor& y) {
  const auto& [a, b, c] = given;
  const Tensor excess = c - a - b;
  const auto step = [&](const Tensor&, const Values<5>& now) {
    // `flow` is the derivative times z y. Lengths are in units of z y too.
    const auto& [from_z, from_y, height, flow, unfinished] = now;
    const Tensor unit = from_z * from_y;
    // Half way to a singularity, or less if a solution grows or turns fast.
    const Tensor pace = abs(c) * from_y + abs(excess) * from_z + sqrt(abs(a * b) * unit);
    const Tensor longest = held(minimum(0.5 / maximum(from_z, from_y), 2.5 / pace));
    const Tensor rest = where(from_z < 0.5, z - from_z, from_y - y) / unit;
    const Tensor is_last = rest <= longest;
    const Tensor length = where(is_last, rest, longest);
    const Tensor h = length * unit;
    const Tensor drift = length * (c * from_y + excess * from_z);
    const Tensor tilt = length * (from_y - from_z);
    const Tensor first = flow * length;
    const Values<4> sums = iterate<4>(
        {height + first, first, height, first}, {200},
        [&](const Tensor& n, const Values<4>& terms) {
          const Tensor k = n - 1;
          const Tensor inverse = 1 / (n * (n + 1));
          const Tensor term = (a + k) * (b + k) * (length * h * inverse) * terms[2] -
                              (drift + k * tilt - length * from_z) * (n * inverse) * terms[3];
          // One term may be 0 by chance.
          return Step{.terms = {term},
                      .next = {terms[1] + (n + 1) * term, terms[3], term},
                      .goes_on = abs(terms[3]) > 0x1p-54 * abs(terms[0])};
        });
    const Tensor to_z = held(from_z + h);
    const Tensor to_y = held(from_y - h);
    return Step{.next = {to_z, to_y, sums[0], sums[1] * (to_z * to_y / h), where(is_last, 0, kNan)},
                .goes_on = ~is_last & isfinite(sums[0])};
  };
  const Values<5> end =
      iterate<5>({start, 1 - start, value, moment * (1 - start), 0}, {kMostSteps, start < z}, step);
  return where(isfinite(end[2]), end[2] + end[4], end[2]);
}

/// For z in [0, 1), or any z if the series ends.
Tensor summed(const Parameters& given, const Tensor& z, const Tensor& y, const Tensor& ends) {
  const auto& [a, b, c] = given;
  const Tensor excess = c - a - b;
  // If the terms cancel, the series is taken only as far as they do not, unless the equation's
  // other solution would then swamp this one.
  const Tensor close = held(2 * maximum(abs(c), 1) / ((abs(a) + 1) * (abs(b) + 1)));
  const auto attempt = [&](const Tensor& count, const Values<3>& now) {
    const Tensor point = where(count == 1, now[0], close);
    const auto [value, moment, size] = series(given, point);
    const Tensor cancels = ~(size <= 50 * abs(value)) & (close < point) & (z < 1);
    const Tensor gain = when(cancels, [&] {
      const Tensor swamping =
          maximum(1 - c, 0) * log(z / close) + where(ends, minimum(excess, 0) * log(y), 0);
      return held(fmin(log(size / abs(value)), 36) - swamping);
    });
    return Step{.next = {point, value, moment}, .goes_on = gain > 0};
  };
  const Tensor reach = where(ends | (excess > kQuick) | (z <= kSeriesEnd), z, kSeriesEnd);
  const auto [start, value, moment] = iterate<3>({reach, 0, 0}, {2}, attempt);
  return continued(given, held(start), value, moment, z, y);
}

/// Gauss's sum, with the slope in x. Where that diverges, the function is infinite.
Tensor at_one(const Parameters& given, const Tensor& x) {
  const auto& [a, b, c] = given;
  const Tensor excess = c - a - b;
  const auto factor = [&](const Tensor& n, const Values<2>& now) {
    const Tensor own = where(n == 3, a, b);
    const Tensor t = where(n == 1, c, where(n == 2, abs(excess), where(excess > 0, c - own, own)));
    const Tensor is_negative = (t < 0) & (floor(t) != 2 * floor(0.5 * t));
    return Step{
        .next = {now[0] + where(n <= 2, 1, -1) * gammaln(t), where(is_negative, -now[1], now[1])}};
  };
  const auto [logarithm, sign] = iterate<2>({0, 1}, {4}, factor);
  const Tensor rise = zero_or_product(x - 1, held(a * b / maximum(excess - 1, 0)));
  // SciPy gives the infinity its sign only for the steeper poles.
  return where(excess > 0, sign * exp(logarithm) * (1 + rise),
               held(where(excess <= -1, sign, 1) * kInfinity));
}

Tensor hyp2f1(const Tensors& in) {
  const Tensor& c = in[2];
  const Tensor& x = in[3];
  const Tensor excess = c - in[0] - in[1];
  const Tensor is_polynomial = counts_down(in[0]) | counts_down(in[1]);
  // Euler's transformation, where it gives a polynomial.
  const Tensor is_turned = ~is_polynomial & (counts_down(c - in[0]) | counts_down(c - in[1])) &
                           ((x < 1) | counts_down(excess + 1));
  const Tensor ends = is_polynomial | is_turned;
  const Tensor p = where(is_turned, c - in[0], in[0]);
  const Tensor q = where(is_turned, c - in[1], in[1]);
  // `a` is the one that ends the series first, or else the lesser.
  const Tensor swaps = (ends & counts_down(q) & (~counts_down(p) | (q > p))) | (~ends & (q < p));
  const Tensor a = where(swaps, q, p);
  const Tensor b = where(swaps, p, q);
  const auto by_series = [&] {
    // Pfaff's transformation.
    const Tensor is_negative = x < 0;
    const Tensor y = where(is_negative, 1 / (1 - x), 1 - x);
    const Tensor sum =
        summed({a, where(is_negative, c - b, b), c}, where(is_negative, -x * y, x), y, ends);
    const Tensor power = where(is_turned, excess, 0) - where(is_negative, a, 0);
    return when(is_turned | is_negative, [&] { return sum * pow(1 - x, power); }, sum);
  };
  const Tensor is_valid = isfinite(excess) & (x > -kInfinity);
  const Tensor is_pole = counts_down(c) & ~(is_polynomial & (a > c));
  const Tensor is_summed = ends | (x < 1) | ((x == 1) & (excess > kQuick));
  const Tensor other = when(
      is_valid & ~is_pole & ~is_summed & (x == 1), [&] { return at_one({a, b, c}, x); },
      where(is_valid, where(x == 0, 1, kInfinity), kNan));
  return when(is_valid & ~is_pole & is_summed, by_series, other);
}

}  // namespace

constinit const traced::Routine kHyp2f1{"hyp2f1", 4, hyp2f1};
const ir::Savable kSavable{&kHyp2f1};

}  // namespace croton::special
