// A loop that runs while a test holds. Its first carry counts the steps.

#include <utility>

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
  std::vector<int> active = axis_range(static_cast<int>(node.inputs.size()));
  for (const int i : active) wanted[i] = wanted[i] && is_floating(node.inputs[i].dtype());
  std::erase_if(active, [&](int i) { return !wanted[i]; });
  const auto is_carry = [&](int i) { return std::cmp_less(i, carries); };

  // The backward loop carries the step that it has reached, and then each part of each cotangent.
  const std::vector<Part> parts = tracked_parts(reverse);
  const auto unpacked = [&](const Tensors& own) {
    Cotangents cotangents(node.inputs.size(), {.zeros = Zeros::masked});
    auto next = own.begin() + 2;
    for (const Part which : parts) {
      for (const int i : active) cotangents[i].*which = *next++;
    }
    return cotangents;
  };
  Tensors init{reverse.output(0)};
  for (const Part which : parts) {
    for (const int i : active)
      init.push_back(is_carry(i) ? part_as(seed_of(reverse, i), which, node.types[i])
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
    const Cotangents later = unpacked(own);
    Reverse inner{
        .node = node, .wanted = wanted, .zeros = Zeros::masked, .is_steep = reverse.is_steep};
    for (const Cotangent& cotangent : part(later, 0, carries)) {
      inner.cotangents.push_back(cotangent.value);
      if (!reverse.usages.empty()) inner.usages.push_back(cotangent.usage);
    }
    const Cotangents found = pull_back_call(
        [&](const Tensors& in) {
          return scan_nodes(step_with(in), part(in, 0, carries), {}, length);
        },
        joined(part(state, 1), part(node.inputs, carries)), inner);
    Tensors next{start};
    for (const Part which : parts) {
      for (const int i : active) {
        const Tensor& sum = later[i].*which;
        const Tensor term = part_as(found[i], which, type_of(sum));
        next.push_back(is_carry(i) ? term : sum + term);
        reverse.leaves_steep = reverse.leaves_steep || found[i].steep_for > 0;
      }
    }
    return next;
  };
  Cotangents cotangents = unpacked(
      while_nodes([](const Tensors& in) { return Tensors{in[1] > 0}; }, reverse_block, init));
  for (const int i : active)
    cotangents[i].value = cast(cotangents[i].value, node.inputs[i].dtype());
  return as_rule_gives(cotangents, reverse);
}

}  // namespace

const Primitive kWhileLoop{"while_loop", Op::while_loop, evaluate_while, reverse_while};
const Savable kSavable{&kWhileLoop};

Tensors while_nodes(const TensorFunction& test, const TensorFunction& step, const Tensors& init) {
  const Tensors inputs = joined({filled({int64, {}}, 0)}, init);
  const std::uint64_t first_serial = next_serial();
  const Tensors parameters = placeholders(types_of(inputs));
  const Tensor& count = parameters[0];
  const Tensors go_on = salted(test(parameters), first_serial, count);
  const Tensors next = salted(joined({count + 1}, step(parameters)), first_serial, count);
  if (!updated_by(go_on, first_serial).empty())
    fail<Error>("a loop's test cannot update a shared value: do that in its step");
  // The test reads the state as the steps leave it.
  const CarriedState state(joined(go_on, next), first_serial);
  Closure closure =
      close_bodies(joined(parameters, state.parameters),
                   {{state.step.roots[0]}, joined(part(state.step.roots, 1), state.step.values)},
                   first_serial, false);
  const Tensors carries = joined(inputs, state.targets);
  const Tensors results = make_nodes(kWhileLoop, joined(carries, closure.captured),
                                     {.bodies = std::move(closure.bodies)}, types_of(carries));
  return updating(part(results, 0, inputs.size()), state.targets, part(results, inputs.size()));
}

}  // namespace croton::ir
