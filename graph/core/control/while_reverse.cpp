// The derivative of a while loop. Its steps have no bound, but memory must. So it is reversed in
// blocks, last first, each as a scan from a state that a few checkpoints lead to.

#include <utility>

#include "control/buffers.hpp"
#include "control/control.hpp"
#include "croton/operators.hpp"
#include "ir/coerce.hpp"
#include "ir/verify.hpp"
#include "transforms/pull_back.hpp"

namespace croton::ir {
namespace {

/// With these, no step runs more than five times in a loop of 20,000 blocks.
constexpr std::int64_t kCheckpoints = 16;

Tensor count(std::int64_t number) { return literal({.integer = number}, int64); }

/// A loop's step, on given captured values.
struct Step {
  Tensors operator()(const Tensors& state) const {
    return instantiate(body, joined(state, captured)).outputs;
  }

  /// The state after `steps` steps from the loop's start.
  Tensors advance(const Tensors& state, const Tensor& steps) const {
    return part(while_nodes([&](const Tensors& in) { return Tensors{in[1] < steps}; },
                            [&](const Tensors& in) { return (*this)(part(in, 1)); }, state),
                1);
  }

  const Graph& body;
  Tensors captured;
};

/// How many steps are stored at once. Only what a step reads of a buffer is stored, and then blocks
/// are long enough to pay for the copy of it that each makes.
Size steps_per_block(const Graph& step) {
  constexpr std::int64_t kElementBudget = 1 << 22;
  constexpr std::int64_t kGuessedSize = 1 << 14;
  const int carries = static_cast<int>(step.outputs.size());
  std::vector<int> buffers = carried_buffers(step, carries);
  std::erase_if(buffers, [&](int i) { return !is_used_sparsely(step, step.inputs[i]); });
  Size stored = 0;
  Size copied = 0;
  for (const int i : axis_range(carries)) {
    Size& total = contains(buffers, i) ? copied : stored;
    total = total + upper_bound(step.inputs[i].size());
  }
  // No result may depend on a room.
  const Size per_step = needs_room(stored) ? kGuessedSize : maximum(stored, 1);
  Size usual = maximum(minimum(kElementBudget / per_step, 4096), 8);
  if (buffers.empty()) return usual;
  Versions versions;
  std::int64_t computed = 1;
  for (const NodePtr& node : topological_order(step)) {
    for (const Tensor& value : outputs_of(node)) {
      if (op_of(versions.first(value)) != Op::input) computed += estimate(value.size());
    }
  }
  return maximum(copied / computed, usual);
}

/// How many of `blocks` to pass before the next checkpoint. With s checkpoints, and no step run
/// more than t times, (s + t)! / (s! t!) blocks can be reversed (Griewank, 1992).
Tensor blocks_to_pass(const Tensor& blocks, const Tensor& checkpoints) {
  const Tensors least = while_nodes(
      [&](const Tensors& in) { return Tensors{in[1] < blocks}; },
      [&](const Tensors& in) {
        return Tensors{elementwise("floor_divide", {in[1] * (checkpoints + in[0] + 1), in[0] + 1})};
      },
      {count(1)});
  const Tensor with_one_less =
      elementwise("floor_divide", {least[1] * checkpoints, checkpoints + least[0]});
  return elementwise("maximum", {blocks - with_one_less, count(1)});
}

/// A stack of a loop's states: the place of its top, and then a tensor for each carry.
struct Checkpoints {
  static Checkpoints from(const Tensors& state) {
    Checkpoints none{{count(-1)}};
    for (const Tensor& carry : state)
      none.tensors.push_back(zeros_of({carry.dtype(), joined({kCheckpoints + 1}, carry.shape())}));
    return none.pushed(state);
  }

  Tensors top() const {
    Tensors state = part(tensors, 1);
    for (Tensor& carry : state) carry = gather(carry, {tensors[0]});
    return state;
  }

  Checkpoints pushed(const Tensors& state) const {
    Checkpoints more{{tensors[0] + 1}};
    for (std::size_t i = 0; i < state.size(); ++i)
      more.tensors.push_back(scatter(tensors[i + 1], state[i], {more.tensors[0]}));
    return more;
  }

  Checkpoints popped() const { return {joined({tensors[0] - 1}, part(tensors, 1))}; }

  /// With the start of the last block before step `end` on top.
  Checkpoints reaching(const Tensor& end, const Step& step, const Size& block) const {
    const auto is_far = [&](const Tensors& in) {
      return Tensors{end - Checkpoints{part(in, 1)}.top()[0] > block};
    };
    const auto push = [&](const Tensors& in) {
      const Checkpoints stack{part(in, 1)};
      const Tensors state = stack.top();
      const Tensor blocks = elementwise("floor_divide", {end - state[0] - 1, Operand(block)}) + 1;
      const Tensor passed = blocks_to_pass(blocks, kCheckpoints - stack.tensors[0]);
      return stack.pushed(step.advance(state, state[0] + passed * block)).tensors;
    };
    return {part(while_nodes(is_far, push, tensors), 1)};
  }

  Tensors tensors;
};

std::vector<int> floats_among(const Tensors& tensors) {
  std::vector<int> positions = axis_range(static_cast<int>(tensors.size()));
  std::erase_if(positions, [&](int i) { return !is_floating(tensors[i].dtype()); });
  return positions;
}

Cotangents reverse_in_blocks(Reverse& reverse) {
  const Node& node = reverse.node;
  const Graph& body = node.attributes.bodies[1];
  const std::size_t carries = node.types.size();
  const Size block = steps_per_block(body);
  std::vector<bool> wanted = spread_to_carries(body, static_cast<int>(carries), reverse.wanted);
  std::vector<int> active = axis_range(static_cast<int>(node.inputs.size()));
  for (const int i : active) wanted[i] = wanted[i] && is_floating(node.inputs[i].dtype());
  std::erase_if(active, [&](int i) { return !wanted[i]; });
  const auto is_carry = [&](int i) { return std::cmp_less(i, carries); };

  // After its own count, the backward loop carries the step that it has reached, its checkpoints,
  // and then each part of each cotangent.
  const std::vector<Part> parts = tracked_parts(reverse);
  Tensors init =
      joined({reverse.output(0)}, Checkpoints::from(part(node.inputs, 0, carries)).tensors);
  const std::size_t first_part = 1 + init.size();
  const auto unpacked = [&](const Tensors& own) {
    Cotangents cotangents(node.inputs.size(), {.zeros = Zeros::masked});
    std::size_t next = first_part;
    for (const Part which : parts) {
      for (const int i : active) cotangents[i].*which = own[next++];
    }
    return cotangents;
  };
  for (const Part which : parts) {
    for (const int i : active)
      init.push_back(is_carry(i) ? part_as(seed_of(reverse, i), which, node.types[i])
                                 : zeros_of(sum_type(node.inputs[i])));
  }

  const auto reverse_block = [&](const Tensors& own) {
    const Tensor& end = own[1];
    const Tensors captured = part(node.inputs, carries);
    const Checkpoints stack =
        Checkpoints{part(own, 2, first_part)}.reaching(end, {body, captured}, block);
    const Tensors state = stack.top();
    const Size length = measure(end - state[0], block);
    const Cotangents later = unpacked(own);
    Reverse inner{
        .node = node, .wanted = wanted, .zeros = Zeros::masked, .is_steep = reverse.is_steep};
    for (const Cotangent& cotangent : part(later, 0, carries)) {
      inner.cotangents.push_back(cotangent.value);
      if (!reverse.usages.empty()) inner.usages.push_back(cotangent.usage);
    }
    const Cotangents found = pull_back_call(
        [&](const Tensors& in) {
          return scan_nodes(Step{body, part(in, carries)}, part(in, 0, carries), {}, length);
        },
        joined(state, captured), inner);
    Tensors next = joined({state[0]}, stack.popped().tensors);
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
  return cotangents;
}

/// The tangents of the floats among a loop's carries after `steps` steps. `tangents` has one for
/// each of its inputs, and the loop carries these `parts` of them.
Cotangents push_forward(const Graph& body, const Tensors& inputs, const Cotangents& tangents,
                        const std::vector<Part>& parts, const Tensor& steps) {
  const std::size_t carries = body.outputs.size();
  const std::vector<int> floats = floats_among(body.outputs);
  std::vector<int> moved = floats_among(inputs);
  std::erase_if(moved, [&](int i) {
    return std::cmp_greater_equal(i, carries) && !tangents[i].value.defined();
  });
  const Zeros zeros =
      std::max(std::ranges::max(tangents, {}, &Cotangent::zeros).zeros, Zeros::unused);
  int steep_for = std::ranges::max(tangents, {}, &Cotangent::steep_for).steep_for;
  const auto packed = [&](Tensors state, const Cotangents& each) {
    for (const Cotangent& tangent : each) steep_for = std::max(steep_for, tangent.steep_for);
    for (const Part which : parts) {
      for (std::size_t k = 0; k < floats.size(); ++k)
        state.push_back(part_as(each[k], which, type_of(inputs[floats[k]])));
    }
    return state;
  };
  const auto unpacked = [&](const Tensors& own) {
    Cotangents each(floats.size(), {.zeros = zeros, .steep_for = steep_for});
    std::size_t next = 1 + carries;
    for (const Part which : parts) {
      for (Cotangent& tangent : each) tangent.*which = own[next++];
    }
    return each;
  };
  const auto step = [&](const Tensors& own) {
    Tensors in = joined(part(own, 1, 1 + carries), part(inputs, carries));
    for (const int i : moved) in[i] = variable(in[i]);
    const Tensors next = instantiate(body, in).outputs;
    const Cotangents seeds = joined(unpacked(own), picked(tangents, part(moved, floats.size())));
    return packed(next, push_through(picked(next, floats), seeds, picked(in, moved)));
  };
  return unpacked(while_nodes([&](const Tensors& in) { return Tensors{in[1] < steps}; }, step,
                              packed(part(inputs, 0, carries), picked(tangents, floats))));
}

// A `loop_gradient` passes on the cotangents of the floats among a loop's inputs. Then it takes
// those inputs, the cotangents of the floats among its results, and its number of steps. Its
// derivative is a loop that carries tangents forward, which needs no checkpoints.

Tensors reverse_loop_gradient(Reverse& reverse) {
  const Graph& body = reverse.node.attributes.bodies[0];
  const Tensors& all = reverse.node.inputs;
  const std::size_t first_input = reverse.outputs.size();
  const std::size_t first_seed = first_input + body.inputs.size();
  const Tensors inputs = part(all, first_input, first_seed);
  Cotangents tangents(inputs.size());
  int next = 0;
  for (const int i : floats_among(inputs)) tangents[i] = seed_of(reverse, next++);

  Reverse inner{.node = reverse.node,
                .cotangents = part(all, first_seed, all.size() - 1),
                .wanted = part(reverse.wanted, first_input, first_seed),
                .zeros = Zeros::masked};
  const auto values_on = [&](const Tensors& in) {
    Tensors values;
    for (const Cotangent& each : push_forward(body, in, tangents, {&Cotangent::value}, all.back()))
      values.push_back(each.value);
    return values;
  };
  const Cotangents curvature = contains(inner.wanted, true)
                                   ? pull_back_call(values_on, inputs, inner)
                                   : Cotangents(inputs.size());
  const Cotangents pushed =
      push_forward(body, inputs, tangents, tracked_parts(reverse), all.back());
  return as_rule_gives(joined(joined(Cotangents(first_input), curvature), pushed), reverse);
}

bool loop_gradient_fits(const Node& node) {
  const Graph& body = node.attributes.bodies[0];
  const std::vector<Type> inputs = types_of(body.inputs);
  const std::vector<Type> seeds = types_of(picked(body.outputs, floats_among(body.outputs)));
  const Type steps{int64, {}};
  return passes_on(node) && alike(node.types, picked(inputs, floats_among(body.inputs))) &&
         alike(part(types_of(node.inputs), node.types.size()),
               joined(joined(inputs, seeds), {steps})) &&
         !body.outputs.empty() && type_of(body.outputs[0]) == steps &&
         alike(part(inputs, 0, body.outputs.size()), types_of(body.outputs));
}

const Primitive kLoopGradient{.name = "loop_gradient",
                              .op = Op::custom,
                              .reverse = reverse_loop_gradient,
                              .decompose = passed_on,
                              .read = Typed::read<Passing>,
                              .fits = loop_gradient_fits};
const Savable kSavable{&kLoopGradient};

}  // namespace

Tensors reverse_while(Reverse& reverse) {
  const Node& node = reverse.node;
  Cotangents cotangents = reverse_in_blocks(reverse);
  const std::vector<int> floats = floats_among(node.inputs);
  Tensors values;
  for (const int i : floats)
    values.push_back(or_zeros(cotangents[i].value, type_of(node.inputs[i])));
  Tensors inputs = joined(values, node.inputs);
  for (const int i : floats_among(reverse.outputs)) inputs.push_back(reverse.cotangent(i));
  const Tensors passed =
      make_nodes(kLoopGradient, joined(inputs, {reverse.output(0)}),
                 {.typed = Passing{std::ssize(values)}, .bodies = {node.attributes.bodies[1]}},
                 types_of(values));
  for (std::size_t k = 0; k < floats.size(); ++k) {
    if (cotangents[floats[k]].value.defined()) cotangents[floats[k]].value = passed[k];
  }
  return as_rule_gives(cotangents, reverse);
}

}  // namespace croton::ir
