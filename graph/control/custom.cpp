// Values with a derivative of the user's own.
//
// The node's inputs are those values, the arguments that they came from, and what the rule
// captured. Its body takes the values' cotangents, then all of these, and gives the arguments'
// cotangents.

#include "control/control.hpp"
#include "ir/coerce.hpp"
#include "ir/rewrite.hpp"
#include "primitives/core.hpp"
#include "transforms/batching.hpp"

namespace croton {
namespace ir {
namespace {

Tensors custom_node(const Tensors& values, const Tensors& arguments, const TensorFunction& rule) {
  const std::uint64_t first_serial = next_serial();
  const Tensors parameters = placeholders(types_of(joined(joined(values, values), arguments)));
  Closure closure = close_bodies(parameters, {rule(parameters)}, first_serial, false);
  return make_nodes(
      kCustom, joined(joined(values, arguments), closure.captured),
      {.integers = {static_cast<std::int64_t>(values.size())}, .bodies = std::move(closure.bodies)},
      types_of(values));
}

Tensors reverse_custom(Reverse& reverse) {
  const std::size_t count = reverse.outputs.size();
  Tensors cotangents;
  for (const int i : axis_range(static_cast<int>(count)))
    cotangents.push_back(reverse.cotangent(i));
  const Tensors arguments =
      joined(joined(cotangents, reverse.outputs), part(reverse.node.inputs, count));
  // Through the values themselves flows only what the forward function captured.
  return joined(cotangents, instantiate(reverse.node.attributes.bodies[0], arguments).outputs);
}

Tensors batch_custom(const Batch& batch) {
  const Graph& body = batch.node.attributes.bodies[0];
  const std::size_t count = batch.node.types.size();
  const std::size_t own = count + body.outputs.size();
  const Tensors inputs = batch.all_batched();
  return custom_node(
      part(inputs, 0, count), part(inputs, count, own), [&](const Tensors& parameters) {
        return batch_call([&](const Tensors& in) { return instantiate(body, in).outputs; },
                          joined(parameters, part(batch.inputs, own)), types_of(body.inputs),
                          batch.size, true);
      });
}

Tensors checked_rule(const GradientRule& backward, const Tensors& parameters, std::size_t count) {
  const Tensors arguments = part(parameters, 2 * count);
  Tensors cotangents = call_user(backward, arguments, part(parameters, count, 2 * count),
                                 part(parameters, 0, count));
  if (cotangents.size() != arguments.size()) {
    fail<ShapeError>("the rule must give {} cotangents, one per input, but gave {}",
                     arguments.size(), cotangents.size());
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Type& type = type_of(arguments[i]);
    cotangents[i] = cotangents[i].defined() && is_floating(type.dtype)
                        ? fitted(cotangents[i], type, fmt::format("cotangent {}", i))
                        : zeros_of(type);
  }
  return cotangents;
}

}  // namespace

const Primitive kCustom{"custom_gradient",
                        Op::custom,
                        nullptr,
                        reverse_custom,
                        batch_custom,
                        [](const Tensors& inputs, const Attributes& attributes) {
                          return part(inputs, 0, attributes.integers[0]);
                        }};

}  // namespace ir

TensorFunction custom_gradient(TensorFunction forward, GradientRule backward, Site site) {
  return [forward = std::move(forward), backward = std::move(backward),
          site](const Tensors& arguments) {
    const ir::PublicCall call("custom_gradient", site);
    Tensors detached;
    for (const Tensor& argument : arguments) detached.push_back(stop_gradient(argument));
    const Tensors values = ir::call_user(forward, detached);
    return ir::custom_node(values, arguments, [&](const Tensors& parameters) {
      return ir::checked_rule(backward, parameters, values.size());
    });
  };
}

}  // namespace croton
