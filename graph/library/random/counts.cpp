// The distributions of counts. Each is exact, and its time does not grow with the mean.

#include <numbers>

#include "croton/control_flow.hpp"
#include "croton/derivatives.hpp"
#include "croton/manipulation.hpp"
#include "croton/ordering.hpp"
#include "croton/reductions.hpp"
#include "croton/special.hpp"
#include "random/samplers.hpp"
#include "special/approximation.hpp"
#include "special/gamma.hpp"

namespace croton::random {
namespace {

using special::kNan;

/// Walks up the distribution function. For p <= 1/2 and a small mean.
Tensor binomial_by_inversion(const Noise& noise, const Tensor& n, const Tensor& p) {
  enum : std::uint8_t { kCount, kMass, kLeft };
  const auto unfinished = [&](const Tensors& state) {
    // Rounding may leave a little of the uniform over when the masses have run out.
    return (state[kLeft] >= state[kMass]) & (state[kCount] < n) & (state[kMass] > 0x1p-60);
  };
  const Tensor odds = p / (1 - p);
  const auto step = [&](const Tensors& state) -> Tensors {
    const Tensor go = unfinished(state);
    const Tensor next = state[kCount] + 1;
    return {where(go, next, state[kCount]),
            where(go, state[kMass] * odds * (n - state[kCount]) / next, state[kMass]),
            where(go, state[kLeft] - state[kMass], state[kLeft])};
  };
  return while_loop(
      [&](const Tensors& state) { return any(unfinished(state)); }, step,
      {ir::zeros_of({float64, noise.shape()}), ir::stretch(exp(n * log1p(-p)), noise.shape()),
       noise.uniform(float64)})[kCount];
}

/// gammaln(x + step) - gammaln(x) - step * log(x), which does not cancel for a large x.
Tensor gammaln_bend(const Tensor& x, const Tensor& step) {
  const Tensor end = x + step;
  return where(minimum(x, end) < special::kAsymptotic, gammaln(end) - gammaln(x) - step * log(x),
               (end - 0.5) * log1p(step / x) - step +
                   (special::stirling_remainder(end) - special::stirling_remainder(x)));
}

Tensor propose_binomial(const Noise& noise, const Tensors& parameters) {
  enum : std::uint8_t { kTrials, kCentre, kA, kB, kHeight, kMode, kTilt };
  const Tensor& n = parameters[kTrials];
  const Tensor& a = parameters[kA];
  const Tensor& b = parameters[kB];
  const Tensor& mode = parameters[kMode];
  const Tensor u = noise.uniform(float64) - 0.5;
  const Tensor margin = 0.5 - abs(u);
  const Tensor count = floor((2 * a / margin + b) * u + parameters[kCentre]);
  const Tensor step = count - mode;
  const Tensor log_ratio =
      step * parameters[kTilt] - gammaln_bend(mode + 1, step) - gammaln_bend(n - mode + 1, -step);
  const Tensor level =
      noise.fork(0).positive_uniform(float64) * parameters[kHeight] / (a / square(margin) + b);
  return where((count >= 0) & (count <= n) & (log(level) <= log_ratio), count, kNan);
}

/// Hormann's transformed rejection (BTRS). For p <= 1/2 and a mean of 10 or more.
Tensor binomial_by_rejection(const Noise& noise, const Tensor& n, const Tensor& p) {
  const Tensor spread = sqrt(n * p * (1 - p));
  const Tensor b = 1.15 + 2.53 * spread;
  const Tensor a = -0.0873 + 0.0248 * b + 0.01 * p;
  const Tensor height = (2.83 + 5.1 / b) * spread;
  const Tensor mode = floor((n + 1) * p);
  const Tensor tilt = log(p * (n - mode + 1) / ((1 - p) * (mode + 1)));
  return first_accepted(noise, {n, n * p + 0.5, a, b, height, mode, tilt}, propose_binomial);
}

/// Walks up the distribution function, for a small mean. All elements take their steps together.
Tensor poisson_by_inversion(const Noise& noise, const Tensor& mean) {
  constexpr int kStepsAtOnce = 8;
  enum : std::uint8_t { kCount, kMass, kLeft, kSteps };
  const auto unfinished = [](const Tensors& state) {
    return (state[kLeft] >= state[kMass]) & (state[kMass] > 0x1p-60);
  };
  const auto steps = [&](Tensors state) {
    for (int done = 0; done < kStepsAtOnce; ++done) {
      const Tensor next = state[kSteps] + 1;
      state = {state[kCount] + unfinished(state), state[kMass] * mean * (1 / next),
               state[kLeft] - state[kMass], next};
    }
    return state;
  };
  return while_loop([&](const Tensors& state) { return any(unfinished(state)); }, steps,
                    {ir::zeros_of({float64, noise.shape()}), exp(-mean), noise.uniform(float64),
                     ir::zeros_of({float64, {}})})[kCount];
}

Tensor propose_poisson(const Noise& noise, const Tensors& parameters) {
  enum : std::uint8_t { kMean, kA, kB, kHeight, kTilt };
  const Tensor& a = parameters[kA];
  const Tensor& b = parameters[kB];
  const Tensor mode = floor(parameters[kMean]);
  const Tensor u = noise.uniform(float64) - 0.5;
  const Tensor margin = 0.5 - abs(u);
  const Tensor step = floor((2 * a / margin + b) * u + (parameters[kMean] - mode + 0.43));
  const Tensor log_ratio = step * parameters[kTilt] - gammaln_bend(mode + 1, step);
  const Tensor level =
      noise.fork(0).positive_uniform(float64) * parameters[kHeight] / (a / square(margin) + b);
  return where((step >= -mode) & (log(level) <= log_ratio), mode + step, kNan);
}

/// Hormann's transformed rejection (PTRS), for a mean of 10 or more. Masses are taken relative to
/// the mode's, since mean^k / k! would cancel.
Tensor poisson_by_rejection(const Noise& noise, const Tensor& mean) {
  const Tensor b = 0.931 + 2.53 * sqrt(mean);
  const Tensor a = -0.059 + 0.02483 * b;
  const Tensor mode = floor(mean);
  const Tensor short_of_next = mean - mode - 1;
  const Tensor tilt = log1p(short_of_next / (mode + 1));
  const Tensor peak = exp(mode * tilt - short_of_next - special::stirling_remainder(mode + 1)) /
                      sqrt(2 * std::numbers::pi * (mode + 1));
  // The published hat falls up to 0.6% short of some masses, so it is raised.
  const Tensor height = 1.01 * (1.1239 + 1.1328 / (b - 3.4)) / peak;
  return first_accepted(noise, {mean, a, b, height, tilt}, propose_poisson);
}

/// Stadlober's ratio of uniforms. The parameters end with the four cells of the table of outcomes
/// at the mode, each plus 1.
Tensor propose_hypergeometric(const Noise& noise, const Tensors& parameters) {
  enum : std::uint8_t { kCentre, kWidth, kTilt, kTaken, kOtherLeft, kLeft, kOtherTaken };
  const Tensor u = noise.positive_uniform(float64);
  const Tensor step =
      floor(parameters[kCentre] + parameters[kWidth] * (noise.fork(0).uniform(float64) - 0.5) / u);
  Tensor log_ratio = step * parameters[kTilt];
  Tensor is_possible = Operand(true);
  for (const int cell : {kTaken, kOtherLeft, kLeft, kOtherTaken}) {
    const Tensor change = cell < kLeft ? step : -step;
    log_ratio = log_ratio - gammaln_bend(parameters[cell], change);
    is_possible = is_possible & (parameters[cell] + change > 0);
  }
  return where(is_possible & (2 * log(u) <= log_ratio), parameters[kTaken] - 1 + step, kNan);
}

/// For items of the rarer kind, if at most half of all are taken.
Tensor hypergeometric_by_rejection(const Noise& noise, const Tensor& rare, const Tensor& total,
                                   const Tensor& taken) {
  const Tensor share = rare / maximum(total, 1);
  const Tensor variance = taken * share * (1 - share) * (total - taken) / maximum(total - 1, 1);
  const Tensor width =
      std::sqrt(8 / std::numbers::e) * sqrt(variance + 0.5) + (3 - std::sqrt(12 / std::numbers::e));
  const Tensor mode = floor((taken + 1) * (rare + 1) / (total + 2));
  const Tensors cells{mode + 1, total - rare - taken + mode + 1, rare - mode + 1, taken - mode + 1};
  const Tensor tilt = log(cells[2] * cells[3] / (cells[0] * cells[1]));
  return first_accepted(noise, ir::joined({taken * share - mode + 0.5, width, tilt}, cells),
                        propose_hypergeometric);
}

Tensor is_count(const Tensor& x) { return (x >= 0) & (x == floor(x)); }

}  // namespace

Tensor sample_binomial(const Noise& noise, const Tensor& n, const Tensor& p) {
  const Tensor trials = stop_gradient(n);
  const Tensor rare = stop_gradient(minimum(p, 1 - p));
  const Tensor valid = (rare >= 0) & (n >= 0) & (n <= 0x1p63) & (n == floor(n));
  const Tensor few = valid & (trials * rare < 10);
  const Tensor many = valid & ~few;
  // Each method gets harmless parameters for the elements that are not its own.
  const Tensor count = where(
      few, binomial_by_inversion(noise, where(few, trials, 0), where(few, rare, 0)),
      cond(
          any(many),
          [&] {
            return binomial_by_rejection(noise, where(many, trials, 1e6), where(many, rare, 0.5));
          },
          [&] { return ir::zeros_of({float64, noise.shape()}); }));
  return where(valid, where(p > 0.5, trials - count, count), kNan);
}

Tensor sample_poisson(const Noise& noise, const Tensor& mean) {
  // Above this, a draw might not fit int64.
  const Tensor valid = (mean >= 0) & (mean <= 9.2e18);
  const Tensor few = valid & (mean < 10);
  const Tensor many = valid & ~few;
  const Tensor large = cond(
      any(many), [&] { return poisson_by_rejection(noise, where(many, mean, 1e6)); },
      [&] { return ir::zeros_of({float64, noise.shape()}); });
  return where(few, poisson_by_inversion(noise, where(few, mean, 0)), where(many, large, kNan));
}

Tensor sample_hypergeometric(const Noise& noise, const Tensor& good, const Tensor& bad,
                             const Tensor& taken) {
  const Tensor total = good + bad;
  const Tensor valid =
      is_count(good) & is_count(bad) & is_count(taken) & (taken <= total) & (total < 0x1p53);
  const Tensor fewer = minimum(taken, total - taken);
  const Tensor rare = hypergeometric_by_rejection(noise, where(valid, minimum(good, bad), 0),
                                                  where(valid, total, 0), where(valid, fewer, 0));
  const Tensor count = where(good > bad, fewer - rare, rare);
  return where(valid, where(fewer < taken, good - count, count), kNan);
}

/// Each category in turn takes a binomial share of the trials that are left.
Tensor sample_multinomial(const Noise& noise, const Tensor& n, const Tensor& p) {
  const Tensor rows = moveaxis(p, -1, 0);
  const Tensor from_here = flip(cumsum(flip(rows, {.axis = 0}), {.axis = 0}), {.axis = 0});
  const Tensor shares = where(rows == 0, 0, minimum(rows / from_here, 1));
  const ScanStep step = [&](const Tensors& left,
                            const Tensors& row) -> std::pair<Tensors, Tensors> {
    const Tensor count = sample_binomial(noise.fork(ir::cast(row[1], uint64)), left[0], row[0]);
    return {{left[0] - count}, {count}};
  };
  const Tensor trials = where(all(rows >= 0, {.axis = 0}), n, kNan);
  const Tensors sequences{shares, ir::iota({rows.shape(0)})};
  return moveaxis(scan(step, {ir::stretch(trials, noise.shape())}, sequences).second[0], 0, -1);
}

}  // namespace croton::random
