#include "primitives/printing.hpp"

#include <cstdio>

#include "ir/build.hpp"
#include "ir/rewrite.hpp"
#include "values/extents.hpp"
#include "values/text.hpp"

namespace croton::ir {
namespace {

Arrays evaluate_print(const Evaluation& evaluation) {
  write_printed(evaluation.node, evaluation.inputs[0].shape(), evaluation.inputs[0].data());
  return {Array::scalar(true)};
}

Tensors batch_print(const Batch& batch) {
  return {print(batch.batched(), batch.node.attributes.name)};
}

}  // namespace

const Primitive kPrint{"print", Op::print, evaluate_print, nullptr, batch_print};

Tensor print(const Tensor& x, std::string label) {
  return make_node(kPrint, {x}, {.name = std::move(label)}, {bool_, {}});
}

void write_printed(const Node& print, std::span<const std::int64_t> shape, const void* values) {
  const ArrayView view{print.inputs[0].dtype(), shape, values};
  const std::string line = print.attributes.name + runtime::describe(shape) +
                           runtime::first_values(view, kMostPrinted) + "\n";
  std::fwrite(line.data(), 1, line.size(), stderr);
}

bool prints(const Node& node) {
  if (!is_control_flow(node.op)) return node.op == Op::print;
  return std::ranges::any_of(node.attributes.bodies, [](const Graph& body) {
    return std::ranges::any_of(topological_order(body),
                               [](const NodePtr& inner) { return prints(*inner); });
  });
}

Graph without_effects(const Graph& graph, const std::vector<Op>& kinds) {
  return rewrite(graph, [&](const NodePtr& node, const NodePtr&) -> Tensors {
    if (contains(kinds, node->op)) return {filled(node->types[0], 1)};
    if (!is_control_flow(node->op)) return {};
    std::vector<Graph> bodies;
    for (const Graph& body : node->attributes.bodies)
      bodies.push_back(without_effects(body, kinds));
    return outputs_of(with_bodies(node, std::move(bodies)));
  });
}

}  // namespace croton::ir
