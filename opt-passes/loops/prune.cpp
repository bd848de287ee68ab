#include <ranges>
#include "control/control.hpp"
#include "ir/build.hpp"
#include "passes.hpp"

namespace croton::passes {

using namespace ir;

namespace {

/// A loop or branch with only what its wanted results need.
struct Pruned {
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<Graph> bodies;
};

std::vector<int> true_positions(const std::vector<bool>& flags) {
  std::vector<int> positions = axis_range(static_cast<int>(flags.size()));
  std::erase_if(positions, [&](int i) { return !flags[i]; });
  return positions;
}

Pruned prune(const Node& node, std::vector<bool> wanted) {
  const bool is_while = node.op == Op::while_loop;
  const int carries = node.op == Op::scan ? loop_of(node).carries
                                          : (is_while ? static_cast<int>(wanted.size()) : 0);
  Pruned pruned;
  // A library reads its operands, whatever its body does.
  std::vector<bool> needed(node.attributes.bodies[0].inputs.size(), node.op == Op::library);
  for (bool changed = true; changed;) {
    pruned.outputs = true_positions(wanted);
    pruned.bodies.clear();
    for (Graph body : node.attributes.bodies) {
      if (!is_while || !pruned.bodies.empty()) body.outputs = picked(body.outputs, pruned.outputs);
      pruned.bodies.push_back(prune_bodies(body));
      NodeSet used;
      for (const NodePtr& inner : topological_order(pruned.bodies.back())) used.insert(inner.get());
      for (std::size_t i = 0; i < needed.size(); ++i)
        needed[i] = needed[i] || used.contains(&node_of(body.inputs[i]));
    }
    changed = false;
    for (const int i : axis_range(carries)) {
      changed = changed || (needed[i] && !wanted[i]);
      needed[i] = wanted[i] = needed[i] || wanted[i];
    }
  }
  pruned.inputs = true_positions(needed);
  for (Graph& body : pruned.bodies) body.inputs = picked(body.inputs, pruned.inputs);
  if (node.op == Op::cond) pruned.inputs = with_batch_axis(pruned.inputs);  // The test comes first.
  return pruned;
}

Tensors rebuild(const Node& node, const Pruned& pruned, const Images& images) {
  Attributes attributes = node.attributes;
  attributes.bodies = pruned.bodies;
  if (node.op == Op::scan) {
    const Loop& loop = loop_of(node);
    const auto count_below = [&](int end) {
      return static_cast<int>(std::ranges::lower_bound(pruned.inputs, end) - pruned.inputs.begin());
    };
    const int carries = count_below(loop.carries);
    attributes.typed =
        Loop{carries, count_below(loop.first_captured()) - carries, loop.reverse, loop.length};
  }
  return outputs_of(new_node(*node.primitive, images(picked(node.inputs, pruned.inputs)),
                             std::move(attributes), picked(node.types, pruned.outputs)));
}

}  // namespace

Graph prune_bodies(const Graph& graph) {
  if (!has_any(graph, kRunningBodies)) return graph;
  const Order order = topological_order(graph);
  const Tensors roots = joined(graph.effects, graph.outputs);
  TensorSet live = set_of(roots);
  std::unordered_map<const Node*, Pruned> loops;
  NodeSet kept;
  for (const NodePtr& each : std::views::reverse(order)) {
    const Node& node = *each;
    std::vector<bool> wanted;
    for (const int i : axis_range(static_cast<int>(node.types.size())))
      wanted.push_back(live.contains({node, i}));
    if (!contains(wanted, true)) continue;
    kept.insert(&node);
    const Tensors inputs = runs_bodies(node.op) && !node.attributes.bodies.empty()
                               ? picked(node.inputs, (loops[&node] = prune(node, wanted)).inputs)
                               : node.inputs;
    for (const Tensor& input : inputs) live.insert(input);
  }
  Images images;
  for (const NodePtr& node : order) {
    if (!kept.contains(node.get())) continue;
    const OriginScope scope(node->origin);
    if (const auto loop = loops.find(node.get()); loop != loops.end()) {
      images.set(picked(outputs_of(node), loop->second.outputs),
                 rebuild(*node, loop->second, images));
    } else {
      images.set(*node, images.rebuilt(node));
    }
  }
  return images(graph);
}

}  // namespace croton::passes
