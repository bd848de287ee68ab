// Runs a sum or a product whose result is small as soon as its operands exist.
//
//   before:  dy3, dy2, dy1, sum(dy1), sum(dy2), sum(dy3)     every dy waits in memory
//   after:   dy3, sum(dy3), dy2, sum(dy2), dy1, sum(dy1)     each sum fuses with its dy

#include "plan/stages.hpp"

namespace croton::passes {

using namespace ir;

namespace {

bool shrinks(const Node& node) {
  if (node.op != Op::reduce && node.op != Op::contract && node.op != Op::library) return false;
  return std::ranges::any_of(node.inputs, [&](const Tensor& input) {
    return 2 * estimate(product(node.types[0].shape)) <= estimate(input.size());
  });
}

}  // namespace

Order order_with_early_sums(const Graph& graph, const TensorSet& stored) {
  const std::vector<NodePtr> order = topological_order(graph);
  // Nothing moves before an effect, which may define or guard its sizes.
  const std::size_t fixed = topological_order(graph.effects).size();
  NodeMap<std::size_t> times;
  std::multimap<std::size_t, Tensor> steps;
  for (std::size_t position = 0; position < order.size(); ++position) {
    const Node& node = *order[position];
    std::size_t ready = 0;
    for (const Tensor& input : node.inputs) ready = std::max(ready, times.at(&node_of(input)));
    const bool is_inline = node.inputs.empty() || is_view(node.op) ||
                           (node.op == Op::map && !stored.contains({node, 0}));
    const std::size_t time = times[&node] = is_inline || shrinks(node) ? ready : position;
    if (!is_inline && position >= fixed) steps.emplace(time, output_of(order[position]));
  }
  Tensors roots = graph.effects;
  for (const auto& [time, step] : steps) roots.push_back(step);
  return topological_order(Graph{.outputs = graph.outputs, .effects = roots});
}

}  // namespace croton::passes
