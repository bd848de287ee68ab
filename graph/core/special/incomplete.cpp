#include "special/incomplete.hpp"

#include "special/tails.hpp"

namespace croton::special {
namespace {

enum Side : bool { kLower, kUpper };
enum Form : bool { kPlain, kLogarithm };

Tensor is_inside(const Tensor& x) { return (x > 0) & (x < kInfinity); }

/// `limits` gives both tails outside the interior of the domain.
Tensor probability(Side side, Form form, const Tensor& is_interior,
                   const std::function<Tail()>& tail, const std::function<Values<2>()>& limits) {
  const Tensor upper = Operand(side == kUpper);
  return either(
      is_interior,
      [&] { return form == kPlain ? tail().probability(upper) : tail().log_probability(upper); },
      [&] {
        const Tensor limit = limits()[side];
        // It is 0, 1 or NaN, and near 1 the logarithm has the same slope.
        return form == kPlain ? limit : where(limit == 0, -kInfinity, limit - 1);
      });
}

template <Side kSide, Form kForm>
Tensor incomplete_gamma(const Tensors& in) {
  const Tensor& a = in[0];
  const Tensor& x = in[1];
  const auto limits = [&] {
    const Tensor lower = where(x == 0, onset(x, a), where(a < kInfinity, 1.0, 0.0));
    const Tensor checked = where((a >= 0) & (x >= 0) & (a != x), lower, kNan);
    return Values<2>{checked, 1 - checked};
  };
  return probability(
      kSide, kForm, is_inside(a) & is_inside(x), [&] { return gamma_tail(a, x); }, limits);
}

template <Side kSide, Form kForm>
Tensor incomplete_beta(const Tensors& in) {
  const Tensor& a = in[0];
  const Tensor& b = in[1];
  const Tensor& x = in[2];
  const Tensor y = 1 - x;
  const auto limits = [&] {
    const Tensor lower =
        where(x == 0, zero_or_product(onset(x, a), held(b)),
              where(x == 1, 1 - zero_or_product(onset(y, b), held(a)), where(a < b, 1.0, 0.0)));
    const Tensor is_valid = (a >= 0) & (b >= 0) & (x >= 0) & (x <= 1) & ((a != b) | is_inside(a));
    const Tensor checked = where(is_valid, lower, kNan);
    return Values<2>{checked, 1 - checked};
  };
  return probability(
      kSide, kForm, is_inside(a) & is_inside(b) & (x > 0) & (x < 1),
      [&] { return beta_tail(a, b, x, y); }, limits);
}

/// Roughly where the normal distribution's upper tail has this logarithm, for a tail up to 1/2.
/// It is formula 26.2.22 of Abramowitz and Stegun.
Tensor rough_deviate(const Tensor& log_tail) {
  const Tensor t = sqrt(-2 * log_tail);
  return t - (2.30753 + 0.27061 * t) / (1 + t * (0.99229 + 0.04481 * t));
}

/// exp(w), for the w at which the logarithm of a tail reaches `target`. `at(w)` gives that
/// logarithm, which is concave and rises with w, the logarithm of the density of w, and the slope
/// of the latter. Each step solves a line plus an exponential, as which far tails behave.
Tensor solve_tail(const Tensor& target, const Tensor& start, const Tensor& least_parameter,
                  const std::function<Values<3>(const Tensor&)>& at) {
  constexpr int kMostSteps = 40;
  // The convergence is cubic, so a step this short leaves no error.
  constexpr double kShort = 1e-5;
  // Beyond this, the distribution is as narrow as the spacing of w, so the start is as good as any.
  const Tensor is_wide_enough = least_parameter < 1e26;
  const auto in_range = [](const Tensor& w) { return minimum(maximum(w, -708), 708); };
  const auto [point, last_step] = iterate<2>(
      {start, 0}, {kMostSteps, is_wide_enough}, [&](const Tensor&, const Values<2>& now) {
        const Tensor w = in_range(now[0] + now[1]);
        const auto [logarithm, log_density, density_slope] = at(w);
        const Tensor slope = exp(log_density - logarithm);
        const Tensor newton = (target - logarithm) / slope;
        const Tensor bend = newton * (density_slope - slope);
        const Tensor step =
            newton * where(abs(bend) < 1e-10, 1, log1p(maximum(bend, -0.95)) / bend);
        return Step{
            .next = {w, step},
            .goes_on = (maximum(abs(step), abs(bend)) > kShort) & (in_range(w + step) != w)};
      });
  return exp(point) * exp(last_step);
}

/// Inverses work on the smaller tail. Gives where that is the upper one, and its logarithm.
Values<2> smaller_tail(Side side, const Tensor& p) {
  return {side == kUpper ? p < 0.5 : p > 0.5, log(minimum(p, 1 - p))};
}

template <Side kSide>
Tensor inverse_gamma(const Tensors& in) {
  const Tensor& a = in[0];
  const Tensor& p = in[1];
  const auto solve = [&] {
    const auto [upper, target] = smaller_tail(kSide, p);
    const Tensor sign = where(upper, -1.0, 1.0);
    // The larger of Wilson and Hilferty's approximation and the root of the series' first term.
    const Tensor cube_root = 1 - 1 / (9 * a) - sign * rough_deviate(target) / (3 * sqrt(a));
    const Tensor bound = ((kSide == kUpper ? log1p(-p) : log(p)) + log_factorial(a)) / a;
    const Tensor start = fmax(bound, log(a) + 3 * log(cube_root));
    const Tensor root = solve_tail(target, sign * start, a, [&](const Tensor& w) {
      const Tensor x = exp(sign * w);
      const Tail tail = gamma_tail(a, x);
      return Values<3>{tail.log_probability(upper), tail.log_density, sign * (a - x)};
    });
    return where(upper, 1 / root, root);
  };
  const Tensor end = where(p == (kSide == kUpper ? 1 : 0), 0, kInfinity);
  return when(is_inside(a) & (p > 0) & (p < 1), solve,
              where((a >= 0) & ((p == 0) | (p == 1)), end, kNan));
}

template <Side kSide>
Tensor inverse_beta(const Tensors& in) {
  const Tensor& p = in[2];
  const auto solve = [&] {
    // An upper tail is the lower one of the mirror image. w is the logit.
    const auto [upper, target] = smaller_tail(kSide, p);
    const Tensor a = where(upper, in[1], in[0]);
    const Tensor b = where(upper, in[0], in[1]);
    // The odds are a ratio of two gammas, each of which takes its share of the deviation.
    const Tensor z = maximum(rough_deviate(target), 0);
    const Tensor down = z / sqrt(a) + z * z / (6 * a);
    const Tensor up = log1p(z / sqrt(b) + z * z / (3 * b));
    const Tensor start = log(a) - log(b) - sqrt(down * down + up * up);
    const Tensor odds = solve_tail(target, start, minimum(a, b), [&](const Tensor& w) {
      const Tensor y = 1 / (1 + exp(w));
      const Tensor x = exp(w) * y;
      const Tail tail = beta_tail(a, b, x, y);
      return Values<3>{tail.log_probability(Operand(false)), tail.log_density, a * y - b * x};
    });
    return where(upper, 1 / (1 + odds), where(odds < kInfinity, odds / (1 + odds), 1));
  };
  const Tensor is_end = (in[0] > 0) & (in[1] > 0) & ((p == 0) | (p == 1));
  return when(is_inside(in[0]) & is_inside(in[1]) & (p > 0) & (p < 1), solve,
              where(is_end, kSide == kUpper ? 1 - p : p, kNan));
}

}  // namespace

using traced::Routine;

constinit const Routine kGammainc{"gammainc", 2, incomplete_gamma<kLower, kPlain>};
constinit const Routine kGammaincc{"gammaincc", 2, incomplete_gamma<kUpper, kPlain>};
constinit const Routine kLogGammainc{"log_gammainc", 2, incomplete_gamma<kLower, kLogarithm>};
constinit const Routine kLogGammaincc{"log_gammaincc", 2, incomplete_gamma<kUpper, kLogarithm>};
constinit const Routine kBetainc{"betainc", 3, incomplete_beta<kLower, kPlain>};
constinit const Routine kBetaincc{"betaincc", 3, incomplete_beta<kUpper, kPlain>};
constinit const Routine kLogBetainc{"log_betainc", 3, incomplete_beta<kLower, kLogarithm>};
constinit const Routine kLogBetaincc{"log_betaincc", 3, incomplete_beta<kUpper, kLogarithm>};
constinit const Routine kGammaincinv{"gammaincinv", 2, inverse_gamma<kLower>};
constinit const Routine kGammainccinv{"gammainccinv", 2, inverse_gamma<kUpper>};
constinit const Routine kBetaincinv{"betaincinv", 3, inverse_beta<kLower>};
constinit const Routine kBetainccinv{"betainccinv", 3, inverse_beta<kUpper>};
const ir::Savable kSavable{&kGammainc,    &kGammaincc,    &kLogGammainc, &kLogGammaincc,
                           &kBetainc,     &kBetaincc,     &kLogBetainc,  &kLogBetaincc,
                           &kGammaincinv, &kGammainccinv, &kBetaincinv,  &kBetainccinv};

Tensors implicit_partials(const Routine& forward, const Tensors& in, const Tensor& out) {
  const int last = forward.arity - 1;
  Tensors at;
  for (const Tensor& x : ir::joined(ir::part(in, 0, last), {out}))
    at.push_back(ir::cast(x, float64));
  const Tensor inverse_density = 1 / forward(at, traced::once_for(last));
  Tensors partials;
  // An end of the range stays where it is, though the density may be 0 there.
  for (int i = 0; i < last; ++i)
    partials.push_back(-zero_or_product(forward(at, traced::once_for(i)), inverse_density));
  return ir::joined(partials, {inverse_density});
}

}  // namespace croton::special
