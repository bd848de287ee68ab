#include "control/control.hpp"
#include "ir/coerce.hpp"
#include "ir/rewrite.hpp"

namespace croton::ir {
namespace {

NodeSet measures_of_shapes(const Tensors& outputs, const Tensors& parameters) {
  NodeSet measures;
  for (const Tensor& output : outputs) {
    for (const Size& size : output.shape()) {
      if (varies_with(size, parameters)) {
        fail<ShapeError>(
            "the shape {} of a result depends on data, and may differ from one step or item to the "
            "next: pad or reduce it, or use dynamic_slice",
            describe(output.shape()));
      }
      for_each_symbol(size, [&](const Symbol& symbol) {
        if (symbol.measure) measures.insert(symbol.measure.get());
      });
    }
  }
  return measures;
}

}  // namespace

Closure close_bodies(const Tensors& parameters, const std::vector<Tensors>& outputs,
                     std::uint64_t first_serial, bool is_branch) {
  const TensorSet own = set_of(parameters);
  const NodeSet sizing = is_branch ? NodeSet() : measures_of_shapes(outputs.back(), parameters);
  const auto is_outside = [&](const Node& node) {
    switch (node.op) {
      case Op::measure: return node.serial < first_serial || sizing.contains(&node);
      case Op::constant: return array_of(node).size() > kLargestInlineConstant;
      case Op::input: return !own.contains({node, 0});
      case Op::shared:
      case Op::salt:
      case Op::update: return true;
      case Op::require: return node.serial < first_serial || (!is_branch && node.inputs.empty());
      case Op::read: return node.serial < first_serial || op_of(node.inputs[0]) == Op::shared;
      default: return node.serial < first_serial;
    }
  };
  Closure closure;
  Tensors inputs = parameters;
  Images images;
  const auto capture = [&](const Tensor& tensor) {
    if (!is_outside(node_of(tensor)) || images.has(tensor)) return;
    const auto is_own = [&](const NodePtr& node) { return own.contains({*node, 0}); };
    if (op_of(tensor) == Op::update &&
        std::ranges::any_of(nodes_since(first_serial, {tensor}), is_own)) {
      fail<Error>("a derivative's rule cannot update a shared value");
    }
    closure.captured.push_back(with_weakness(tensor, false));
    inputs.push_back(placeholder(type_of(tensor)));
    images.set(tensor, inputs.back());
  };
  Tensors all;
  bool measures = false;
  for (const Tensors& list : outputs) all = joined(all, list);
  for (const NodePtr& node : topological_order(all, is_outside)) {
    if (is_outside(*node)) continue;
    measures = measures || node->op == Op::measure;
    std::ranges::for_each(node->inputs, capture);
    images.set(outputs_of(node), outputs_of(with_inputs(node, images(node->inputs))));
  }
  std::ranges::for_each(all, capture);
  for (const Tensors& list : outputs) {
    const Graph body{inputs, images(list)};
    // The sizes measured inside still lead to nodes from before the capture; a copy mends that.
    closure.bodies.push_back(measures ? instantiate(body, inputs) : body);
  }
  return closure;
}

Tensors salted(const Tensors& outputs, std::uint64_t first_serial, const Tensor& step) {
  TensorPairs mixed;
  if (!has_any({.outputs = outputs}, {Op::salt})) return outputs;
  for (const NodePtr& node : nodes_since(first_serial, outputs)) {
    if (node->op != Op::salt) continue;
    const Tensor key = salt();
    mixed.emplace_back(output_of(node), elementwise("philox", {key, cast(step, uint64), key}));
  }
  return mixed.empty() ? outputs : substitute(outputs, mixed, first_serial);
}

bool varies_with(const Size& size, const Tensors& parameters) {
  Tensors measures;
  for_each_symbol(size, [&](const Symbol& symbol) {
    if (symbol.measure) measures.push_back(output_of(symbol.measure));
  });
  if (measures.empty()) return false;
  const TensorSet own = set_of(parameters);
  return std::ranges::any_of(nodes_since(oldest_serial(parameters), measures),
                             [&](const NodePtr& node) { return own.contains({*node, 0}); });
}

Tensors placed_after_checks(const Graph& body, const Tensors& results) {
  Tensors checks;
  for (const NodePtr& node : topological_order(body)) {
    if (node->op == Op::check || node->op == Op::require) checks.push_back(output_of(node));
  }
  return checks.empty() ? results : placed_after(checks, results);
}

Tensors placeholders(const std::vector<Type>& types) {
  Tensors tensors;
  for (const Type& type : types) tensors.push_back(placeholder(type));
  return tensors;
}

}  // namespace croton::ir
