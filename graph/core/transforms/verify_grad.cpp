#include <cmath>

#include "complex/parts.hpp"
#include "control/control.hpp"
#include "ir/coerce.hpp"
#include "program/evaluator.hpp"
#include "scalar/integers.hpp"

namespace croton {
namespace {

using namespace ir;

/// The outputs' sum under random weights, so that one gradient tests the whole Jacobian.
Tensor random_projection(const Tensors& outputs, std::uint64_t seed) {
  Tensor cost = filled({float64, {}}, 0);
  std::int64_t drawn = 0;
  for (const Tensor& output : outputs) {
    if (!is_floating(output.dtype())) continue;
    const Size count = output.size();
    const Array weights = Array::empty(float64, {estimate(upper_bound(count)) + 1});
    for (double& weight : weights.values<double>()) {
      weight = 1 + 0x1p-64 *
                       static_cast<double>(integers::philox({integers::wrapped(seed), 0, drawn++}));
    }
    const Tensor used =
        gather(constant_node(weights),
               {elementwise("remainder", {iota({count}), Operand(weights.size())})});
    const Tensor terms = map(kMultiply, {reshape(cast(output, float64), {count}), used});
    cost = map(kAdd, {cost, reduce(kAdd, terms, {0})});
  }
  return cost;
}

double central_difference(const Evaluator& cost, Arrays point, std::size_t input, std::int64_t at,
                          double step) {
  const Array moved = point[input] = point[input].copy();
  const double centre = runtime::load(moved, at).real;
  double rise = 0;
  double run = 0;
  for (const double sign : {1.0, -1.0}) {
    runtime::store(moved, at, {.real = centre + sign * step * std::max(1.0, std::fabs(centre))});
    run += sign * runtime::load(moved, at).real;
    rise += sign * cost(point)[0].values<double>()[0];
  }
  return rise / run;
}

}  // namespace

void verify_grad(const TensorFunction& fn, const std::vector<Array>& point, VerifyOptions options,
                 Site site) {
  const PublicCall call("verify_grad", site);
  Tensors arguments;
  Tensors inputs;
  Arrays reals;
  for (const Array& array : point) {
    arguments.push_back(placeholder({array.dtype(), {array.shape().begin(), array.shape().end()}}));
    inputs.push_back(source_of(arguments.back()));
    reals.push_back(is_complex(array.dtype()) ? runtime::as_pairs(array) : array);
  }
  const Tensors outputs = in_parts(call_user(fn, arguments));
  const bool precise = std::ranges::all_of(joined(inputs, outputs), [](const Tensor& tensor) {
    return !is_floating(tensor.dtype()) || tensor.dtype() == float64;
  });
  const double tolerance = options.tolerance.value_or(precise ? 1e-5 : 1e-2);
  const Tensor projection = random_projection(outputs, options.seed);
  const Evaluator cost({inputs, {projection}});
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    if (!is_floating(inputs[input].dtype())) continue;
    const Array gradient =
        Evaluator({inputs, {grad(projection, inputs[input], {Disconnected::zero})}})(reals)[0];
    for (std::int64_t at = 0; at < gradient.size(); ++at) {
      const double derived = runtime::load(gradient, at).real;
      const double measured = central_difference(cost, reals, input, at, precise ? 1e-6 : 4e-3);
      if (std::fabs(derived - measured) <= tolerance * std::max(1.0, std::fabs(measured))) continue;
      fail<Error>("the derivative for element {} of input {} is {}, but finite differences give {}",
                  at, input, derived, measured);
    }
  }
}

}  // namespace croton
