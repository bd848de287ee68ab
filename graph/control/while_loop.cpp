// A loop that runs while a test holds. Its first carry counts the steps.

#include "control/control.hpp"
#include "control/updates.hpp"
#include "croton/operators.hpp"
#include "interpreter/interpreter.hpp"
#include "ir/coerce.hpp"
#include "ir/rewrite.hpp"
#include "primitives/core.hpp"
#include "transforms/pull_back.hpp"

namespace croton::ir {
namespace {

Arrays evaluate_while(const Evaluation& evaluation) {
  const Interpreter test(evaluation.node.attributes.bodies[0]);
  const Interpreter step(evaluation.node.attributes.bodies[1]);
  Arrays arguments = evaluation.inputs;
  while (test.run(arguments, evaluation.sizes)[0].values<bool>()[0]) {
    std::ranges::move(step.run(arguments, evaluation.sizes), arguments.begin());
  }
  return part(arguments, 0, evaluation.node.types.size());
}

/// How many steps the derivative stores at once.
std::int64_t steps_per_block(const Node& node) {
  constexpr std::int64_t kElementBudget = 1 << 22;
  constexpr std::int64_t kGuessedElements = 1 << 14;
  Size elements = 0;
  for (const Type& type : node.types) elements = elements + product(type.shape);
  return std::clamp<std::int64_t>(
      kElementBudget / (elements.is_static() ? elements.value() : kGuessedElements), 16, 4096);
}

/// The number of steps has no bound, but memory must. So the loop is reversed in blocks, last
/// first: each reruns the loop up to its own start, and then differentiates its steps as a scan.
Tensors reverse_while(Reverse& reverse) {
  const Node& node = reverse.node;
  const std::size_t carries = node.types.size();
  const std::int64_t block = steps_per_block(node);
  const auto step_with = [&](const Tensors& inputs) {
    return [&, captured = part(inputs, carries)](const Tensors& state) {
      return instantiate(node.attributes.bodies[1], joined(state, captured)).outputs;
    };
  };
  std::vector<bool> wanted =
      spread_to_carries(node.attributes.bodies[1], static_cast<int>(carries), reverse.wanted);
  std::vector<int> active;
  Tensors init{reverse.output(0)};
  for (const int i : axis_range(static_cast<int>(node.inputs.size()))) {
    wanted[i] = wanted[i] && is_floating(node.inputs[i].dtype());
    if (!wanted[i]) continue;
    active.push_back(i);
    init.push_back(i < static_cast<int>(carries) ? reverse.cotangent(i)
                                                 : zeros_of(sum_type(node.inputs[i])));
  }

  const auto reverse_block = [&](const Tensors& own) {
    const Tensor& end = own[1];
    const Tensor start = elementwise("maximum", {end - block, Operand(0)});
    const Tensors state =
        while_nodes([&](const Tensors& in) { return Tensors{in[0] < start}; },
                    [&](const Tensors& in) { return step_with(node.inputs)(part(in, 1)); },
                    part(node.inputs, 0, carries));
    const Size length = measure(end - start, block);
    Reverse inner{node, {}, Tensors(carries), wanted, Zeros::masked};
    for (std::size_t k = 0; k < active.size() && active[k] < static_cast<int>(carries); ++k) {
      inner.cotangents[active[k]] = own[k + 2];
    }
    const Tensors found = reverse_of_call(
        [&](const Tensors& in) {
          return scan_nodes(step_with(in), part(in, 0, carries), {}, length);
        },
        joined(part(state, 1), part(node.inputs, carries)), inner);
    Tensors next{start};
    for (std::size_t k = 0; k < active.size(); ++k) {
      const Tensor cotangent = or_zeros(found[active[k]], type_of(own[k + 2]));
      next.push_back(active[k] < static_cast<int>(carries)
                         ? cotangent
                         : own[k + 2] + cast(cotangent, own[k + 2].dtype()));
    }
    return next;
  };
  const Tensors results =
      while_nodes([](const Tensors& in) { return Tensors{in[1] > 0}; }, reverse_block, init);
  Tensors cotangents(node.inputs.size());
  for (std::size_t k = 0; k < active.size(); ++k)
    cotangents[active[k]] = cast(results[k + 2], node.inputs[active[k]].dtype());
  reverse.raise_zeros(Zeros::masked);
  return cotangents;
}

}  // namespace

const Primitive kWhileLoop{"while_loop", Op::while_loop, evaluate_while, reverse_while};

Tensors while_nodes(const TensorFunction& test, const TensorFunction& step, const Tensors& init) {
  const Tensors inputs = joined({filled({int64, {}}, 0)}, init);
  const std::uint64_t first_serial = next_serial();
  const Tensors parameters = placeholders(types_of(inputs));
  const Tensor& count = parameters[0];
  const Tensors go_on = salted(test(parameters), first_serial, count);
  const Tensors next = salted(joined({count + 1}, step(parameters)), first_serial, count);
  if (!Updates(go_on, first_serial).targets.empty())
    fail<Error>("a loop's test cannot update a shared value: do that in its step");
  // The test reads the state as the steps leave it.
  const CarriedState state(joined(go_on, next), first_serial);
  Closure closure = close_bodies(joined(parameters, state.parameters),
                                 {{state.outputs[0]}, joined(part(state.outputs, 1), state.values)},
                                 first_serial, false);
  const Tensors carries = joined(inputs, state.targets);
  const Tensors results = make_nodes(kWhileLoop, joined(carries, closure.captured),
                                     {.bodies = std::move(closure.bodies)}, types_of(carries));
  return updating(part(results, 0, inputs.size()), state.targets, part(results, inputs.size()));
}

}  // namespace croton::ir
