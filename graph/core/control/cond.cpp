// A choice between two bodies, of which only one runs.

#include "control/buffers.hpp"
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

/// What a branch's derivative reads from large tensors comes from the forward branch, so that a
/// loop around both need not keep those tensors.
Tensors reads_for(const Graph& backward) {
  const NodeSet late = dependents(topological_order(backward.outputs), backward.inputs);
  const auto is_buffer = [](const Tensor& x) { return is_large(x.shape()); };
  const auto is_measured = [](const Type& type) { return depends_on_data(type.shape); };
  return residuals_of(backward.outputs, [&](const Node& node) {
    return !late.contains(&node) && std::ranges::none_of(node.types, is_measured) &&
           (is_small_read(node) ||
            (is_control_flow(node.op) && std::ranges::any_of(node.inputs, is_buffer)));
  });
}

/// Each of `backward` takes `given`, and uses its forward branch's own nodes besides.
Tensors run_backward(const Node& node, const std::vector<Graph>& backward, const Tensors& given) {
  const std::vector<Graph>& branches = node.attributes.bodies;
  const std::array reads{reads_for(backward[0]), reads_for(backward[1])};
  std::vector<Graph> forward;
  for (const int taken : {0, 1}) {
    Graph& branch = forward.emplace_back(Graph{branches[taken].inputs, branches[taken].outputs});
    for (const int owner : {0, 1}) {
      for (const Tensor& read : reads[owner])
        branch.outputs.push_back(owner == taken ? read : zeros_of(type_of(read)));
    }
  }
  const std::vector<Type> types = joined(node.types, types_of(joined(reads[0], reads[1])));
  const Tensors saved =
      part(outputs_of(new_node(kCond, node.inputs, {.bodies = forward}, types)), node.types.size());
  return cond_nodes(node.inputs[0], [&] {
    std::vector<Tensors> outputs;
    for (const int taken : {0, 1}) {
      const Graph whole{
          joined(joined(branches[taken].inputs, backward[taken].inputs), reads[taken]),
          backward[taken].outputs};
      const Tensors own =
          taken == 0 ? part(saved, 0, reads[0].size()) : part(saved, reads[0].size());
      outputs.push_back(
          instantiate(whole, joined(joined(part(node.inputs, 1), given), own)).outputs);
    }
    return outputs;
  });
}

Tensors reverse_cond(Reverse& reverse) {
  const Tensors& inputs = reverse.node.inputs;
  std::vector<int> wanted = axis_range(static_cast<int>(inputs.size()));
  std::erase_if(wanted, [&](int i) { return !reverse.wanted[i]; });
  const bool tracks_usage = !reverse.usages.empty();
  Cotangents seeds;
  Tensors given;
  Tensors stand_ins;
  for (const int i : axis_range(static_cast<int>(reverse.outputs.size()))) {
    Cotangent& seed = seeds.emplace_back(seed_of(reverse, i));
    for (const Part which : seed.value.defined() ? tracked_parts(reverse) : std::vector<Part>())
      seed.*which = stand_ins.emplace_back(placeholder(type_of(given.emplace_back(seed.*which))));
  }
  Cotangents cotangents(inputs.size());
  std::vector<Graph> backward;
  for (const Graph& branch : reverse.node.attributes.bodies) {
    const Cotangents found =
        pull_back(branch.outputs, seeds, picked(joined({Tensor()}, branch.inputs), wanted));
    Tensors outputs;
    for (const Part which : tracked_parts(reverse)) {
      for (std::size_t k = 0; k < wanted.size(); ++k) {
        outputs.push_back(part_as(found[k], which, type_of(inputs[wanted[k]])));
        cotangents[wanted[k]].steep_for =
            std::max(cotangents[wanted[k]].steep_for, found[k].steep_for);
      }
    }
    backward.push_back({stand_ins, placed_after_checks(branch, outputs)});
  }
  const Tensors results = run_backward(reverse.node, backward, given);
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
  return cond_nodes(batch.inputs[0], [&] {
    std::vector<Tensors> outputs;
    outputs.reserve(batch.node.attributes.bodies.size());
    for (const Graph& branch : batch.node.attributes.bodies) {
      outputs.push_back(
          batch_call([&](const Tensors& in) { return instantiate(branch, in).outputs; },
                     part(batch.inputs, 1), types_of(branch.inputs), batch.size, true));
    }
    return outputs;
  });
}

}  // namespace

const Primitive kCond{"cond", Op::cond, evaluate_cond, reverse_cond, batch_cond};
const Savable kSavable{&kCond};

Tensors cond_nodes(const Tensor& test, const std::function<std::vector<Tensors>()>& branches) {
  const std::uint64_t first_serial = next_serial();
  std::vector<Tensors> outputs = branches();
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
