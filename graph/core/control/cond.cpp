// A choice between two bodies, of which only one runs.

#include "control/control.hpp"
#include "control/updates.hpp"
#include "interpreter/interpreter.hpp"
#include "ir/build.hpp"
#include "ir/rewrite.hpp"
#include "primitives/core.hpp"
#include "transforms/batching.hpp"
#include "transforms/pull_back.hpp"

namespace croton::ir {
namespace {

Arrays evaluate_cond(const Evaluation& evaluation) {
  const Graph& branch =
      evaluation.node.attributes.bodies[evaluation.inputs[0].values<bool>()[0] ? 0 : 1];
  return Interpreter(branch).run(part(evaluation.inputs, 1), evaluation.sizes);
}

/// A cond on the same test, whose branches are `transform` of the node's.
Tensors transform_branches(const Node& node, const Tensor& test,
                           const std::function<Tensors(const Graph&)>& transform) {
  return cond_nodes(test, [&] {
    return std::vector{transform(node.attributes.bodies[0]), transform(node.attributes.bodies[1])};
  });
}

Tensors reverse_cond(Reverse& reverse) {
  const Tensors& inputs = reverse.node.inputs;
  std::vector<int> wanted = axis_range(static_cast<int>(inputs.size()));
  std::erase_if(wanted, [&](int i) { return !reverse.wanted[i]; });
  const bool tracks_usage = !reverse.usages.empty();
  Cotangents cotangents(inputs.size());
  const Tensors results = transform_branches(reverse.node, inputs[0], [&](const Graph& branch) {
    Tensors outputs;
    const auto run = [&](const Tensors& in) {
      return outputs = instantiate(branch, part(in, 1)).outputs;
    };
    const Cotangents found = pull_back_call(run, inputs, reverse);
    Tensors values;
    Tensors usages;
    for (const int i : wanted) {
      values.push_back(or_zeros(found[i].value, type_of(inputs[i])));
      if (tracks_usage) usages.push_back(found[i].usage_as(type_of(inputs[i])));
      cotangents[i].steep_for = std::max(cotangents[i].steep_for, found[i].steep_for);
    }
    return placed_after(outputs, joined(values, usages));
  });
  for (std::size_t k = 0; k < wanted.size(); ++k) {
    Cotangent& cotangent = cotangents[wanted[k]];
    cotangent.value = results[k];
    cotangent.zeros = Zeros::masked;
    if (tracks_usage) cotangent.usage = results[wanted.size() + k];
  }
  return as_rule_gives(cotangents, reverse);
}

/// With a batched test the items take turns, so that each still runs only its own branch.
Tensors batch_cond(const Batch& batch) {
  if (batch.is_batched(0)) return {};
  return transform_branches(batch.node, batch.inputs[0], [&](const Graph& branch) {
    return batch_call([&](const Tensors& in) { return instantiate(branch, in).outputs; },
                      part(batch.inputs, 1), types_of(branch.inputs), batch.size, true);
  });
}

}  // namespace

const Primitive kCond{"cond", Op::cond, evaluate_cond, reverse_cond, batch_cond};
const Savable kSavable{&kCond};

Tensors cond_nodes(const Tensor& test, const std::function<std::vector<Tensors>()>& branches) {
  const std::uint64_t first_serial = next_serial();
  std::vector<Tensors> outputs = branches();
  require_fixed_shapes(outputs[0], first_serial);
  const std::size_t count = outputs[0].size();
  const Tensors targets = updated_by(joined(outputs[0], outputs[1]), first_serial);
  for (Tensors& branch : outputs) {
    const Settled settled = settle(branch, targets, targets, first_serial);
    branch = joined(settled.roots, settled.values);
  }
  Closure closure = close_bodies({}, outputs, first_serial, true);
  const Tensors results = make_nodes(kCond, joined({test}, closure.captured),
                                     {.bodies = std::move(closure.bodies)}, types_of(outputs[0]));
  return updating(part(results, 0, count), targets, part(results, count));
}

}  // namespace croton::ir
