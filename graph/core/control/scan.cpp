// A loop of known length over the rows of its sequences.

#include <cstring>

#include "control/control.hpp"
#include "control/updates.hpp"
#include "interpreter/interpreter.hpp"
#include "ir/build.hpp"
#include "ir/rewrite.hpp"
#include "primitives/core.hpp"
#include "transforms/batching.hpp"

namespace croton::ir {
namespace {

Array row_of(const Array& stack, std::int64_t row) {
  const std::size_t bytes = stack.nbytes() / stack.shape()[0];
  return Array::borrow(stack.dtype(), part(stack.shape(), 1),
                       static_cast<char*>(stack.data()) + row * bytes);
}

Arrays evaluate_scan(const Evaluation& evaluation) {
  const Loop loop = loop_of(evaluation.node);
  const Interpreter body(evaluation.node.attributes.bodies[0]);
  const std::int64_t length = value_of(loop.length, evaluation.sizes);
  const int outputs = static_cast<int>(evaluation.node.types.size());
  Arrays results = part(evaluation.inputs, 0, loop.carries);
  for (const int i : axis_range(loop.carries, outputs)) results.push_back(evaluation.result(i));
  for (std::int64_t done = 0; done < length; ++done) {
    const std::int64_t step = loop.reverse ? length - 1 - done : done;
    Arrays arguments =
        joined(part(results, 0, loop.carries), part(evaluation.inputs, loop.carries));
    for (const int i : axis_range(loop.carries, loop.first_captured())) {
      arguments[i] = row_of(arguments[i], step).copy();
    }
    const Arrays next = body.run(arguments, evaluation.sizes);
    std::copy_n(next.begin(), loop.carries, results.begin());
    for (const int i : axis_range(loop.carries, outputs)) {
      if (next[i].size() > 0)
        std::memcpy(row_of(results[i], step).data(), next[i].data(), next[i].nbytes());
    }
  }
  return results;
}

Tensors batch_scan(const Batch& batch) {
  const Loop loop = loop_of(batch.node);
  const Graph& body = batch.node.attributes.bodies[0];
  std::vector<bool> batched;
  for (const int i : axis_range(static_cast<int>(batch.inputs.size())))
    batched.push_back(batch.is_batched(i));
  batched = spread_to_carries(body, loop.carries, batched);
  Tensors inputs = batch.inputs;
  for (const int i : axis_range(loop.first_captured())) {
    if (batched[i]) inputs[i] = i < loop.carries ? batch.batched(i) : move_axis(inputs[i], 0, 1);
  }
  const auto step = [&](const Tensors& own) {
    Tensors next = batch_call([&](const Tensors& in) { return instantiate(body, in).outputs; },
                              joined(own, part(inputs, loop.first_captured())),
                              types_of(body.inputs), batch.size, false);
    for (const int i : axis_range(loop.carries)) {
      if (next[i].ndim() < own[i].ndim()) next[i] = spread(next[i], own[i].shape(), {0});
    }
    return next;
  };
  Tensors results =
      scan_nodes(step, part(inputs, 0, loop.carries),
                 part(inputs, loop.carries, loop.first_captured()), loop.length, loop.reverse);
  for (std::size_t i = loop.carries; i < results.size(); ++i) {
    if (results[i].shape().size() > batch.node.types[i].shape.size())
      results[i] = move_axis(results[i], 1, 0);
  }
  return results;
}

}  // namespace

const Primitive kScan{.name = "scan",
                      .op = Op::scan,
                      .evaluate = evaluate_scan,
                      .reverse = reverse_scan,
                      .batch = batch_scan,
                      .read = Typed::read<Loop>};
const Savable kSavable{&kScan};

Tensors scan_node(const Loop& loop, Graph body, Tensors inputs) {
  std::vector<Type> types = types_of(body.outputs);
  for (std::size_t i = loop.carries; i < types.size(); ++i) {
    types[i].shape.insert(types[i].shape.begin(), loop.length);
  }
  return outputs_of(new_node(kScan, std::move(inputs), {.typed = loop, .bodies = {std::move(body)}},
                             std::move(types)));
}

Tensors scan_nodes(const TensorFunction& step, const Tensors& init, const Tensors& xs,
                   const Size& length, bool reverse) {
  const Tensor steps = iota({length});
  const std::uint64_t first_serial = next_serial();
  // The last sequence counts the steps, for random draws.
  const Tensors inputs = joined(joined(init, xs), {steps});
  std::vector<Type> types = types_of(inputs);
  for (std::size_t i = init.size(); i < types.size(); ++i) types[i].shape = part(types[i].shape, 1);
  const Tensors parameters = placeholders(types);
  const Tensors outputs =
      salted(step(part(parameters, 0, parameters.size() - 1)), first_serial, parameters.back());
  const CarriedState state(outputs, first_serial);
  Closure closure =
      close_bodies(joined(state.parameters, parameters),
                   {joined(state.step.values, state.step.roots)}, first_serial, false);
  const Loop loop{static_cast<int>(state.targets.size() + init.size()),
                  static_cast<int>(xs.size()) + 1, reverse, length};
  const Tensors results = scan_node(loop, std::move(closure.bodies[0]),
                                    joined(joined(state.targets, inputs), closure.captured));
  return updating(part(results, state.targets.size()), state.targets, results);
}

std::vector<bool> spread_to_carries(const Graph& body, int carries, std::vector<bool> flags) {
  const Order order = topological_order(body);
  for (bool changed = true; changed;) {
    Tensors flagged;
    for (std::size_t i = 0; i < flags.size(); ++i) {
      if (flags[i]) flagged.push_back(body.inputs[i]);
    }
    const NodeSet reached = dependents(order, flagged);
    changed = false;
    for (const int i : axis_range(carries)) {
      if (!flags[i] && reached.contains(&node_of(body.outputs[i]))) flags[i] = changed = true;
    }
  }
  return flags;
}

}  // namespace croton::ir
