// Values with a derivative of the user's own.
//
// The node's inputs are those values, the arguments that they came from, and what the rule
// captured. Its body takes the values' cotangents, then all of these, and gives the arguments'
// cotangents.

#include "complex/parts.hpp"
#include "control/control.hpp"
#include "croton/operators.hpp"
#include "ir/coerce.hpp"
#include "ir/rewrite.hpp"
#include "ir/verify.hpp"
#include "primitives/core.hpp"
#include "transforms/batching.hpp"

namespace croton {
namespace ir {
namespace {

Tensors custom_node(const Tensors& values, const Tensors& arguments, const TensorFunction& rule) {
  const std::uint64_t first_serial = next_serial();
  const Tensors parameters = placeholders(types_of(joined(joined(values, values), arguments)));
  Closure closure = close_bodies(parameters, {rule(parameters)}, first_serial, false);
  return make_nodes(kCustom, joined(joined(values, arguments), closure.captured),
                    {.typed = Passing{std::ssize(values)}, .bodies = std::move(closure.bodies)},
                    types_of(values));
}

/// The rule, with products and quotients in which a zero of its first `count` inputs stays zero.
Graph keeping_zeros(const Graph& rule, std::size_t count) {
  const NodeSet carriers = dependents(topological_order(rule), part(rule.inputs, 0, count));
  return rewrite(rule, [&](const NodePtr& node, const NodePtr& original) -> Tensors {
    const Tensors& in = node->inputs;
    const ScalarOp* op = node->attributes.scalar;
    if (!carriers.contains(original.get()) || op == nullptr || !is_floating(node->types[0].dtype))
      return {};
    if (node->op == Op::contract) return {contract(in[0], in[1], labels_of(*node), kMaskedChain)};
    if (node->op == Op::map && op == &kMultiply) return {map(kMaskedChain, in)};
    const bool scales = op->name == "divide" && !carriers.contains(&node_of(original->inputs[1]));
    return scales ? Tensors{map(kMaskedChain, {in[0], 1 / in[1]})} : Tensors();
  });
}

Tensors reverse_custom(Reverse& reverse) {
  const std::size_t count = reverse.outputs.size();
  Tensors cotangents;
  for (const int i : axis_range(static_cast<int>(count)))
    cotangents.push_back(reverse.cotangent(i));
  const Tensors arguments =
      joined(joined(cotangents, reverse.outputs), part(reverse.node.inputs, count));
  Graph rule = reverse.node.attributes.bodies[0];
  if (reverse.zeros != Zeros::none) rule = keeping_zeros(rule, count);
  // Through the values themselves flows only what the forward function captured.
  return joined(cotangents, instantiate(rule, arguments).outputs);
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

bool custom_fits(const Node& node) {
  if (!passes_on(node)) return false;
  const Graph& rule = node.attributes.bodies[0];
  const std::vector<Type> inputs = types_of(node.inputs);
  const std::size_t count = node.types.size();
  return maps(rule, joined(node.types, inputs), part(inputs, count, count + rule.outputs.size()));
}

}  // namespace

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
    cotangents[i] = cotangents[i].defined() && is_inexact(type.dtype)
                        ? fitted(cotangents[i], type, fmt::format("cotangent {}", i))
                        : zeros_of(type);
  }
  return cotangents;
}

const Primitive kCustom{.name = "custom_gradient",
                        .op = Op::custom,
                        .reverse = reverse_custom,
                        .batch = batch_custom,
                        .decompose = passed_on,
                        .read = Typed::read<Passing>,
                        .fits = custom_fits};
const Savable kSavable{&kCustom};

}  // namespace ir

TensorFunction custom_gradient(TensorFunction forward, GradientRule backward, Site site) {
  return [forward = std::move(forward), backward = std::move(backward), site](Tensors arguments) {
    const ir::PublicCall call("custom_gradient", site);
    std::ranges::transform(arguments, arguments.begin(), ir::as_updated);
    Tensors detached;
    for (const Tensor& argument : arguments) detached.push_back(stop_gradient(argument));
    const Tensors values = ir::call_user(forward, detached);
    const auto rule = [&](const Tensors& parameters) {
      const Tensors own =
          ir::from_parts(parameters, ir::joined(ir::joined(values, values), arguments));
      return ir::in_parts(ir::checked_rule(backward, own, values.size()));
    };
    return ir::from_parts(ir::custom_node(ir::in_parts(values), ir::in_parts(arguments), rule),
                          values);
  };
}

}  // namespace croton
