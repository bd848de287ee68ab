#include "ir/build.hpp"
#include "ir/rewrite.hpp"
#include "program/program.hpp"
#include "rules/stabilize.hpp"

namespace croton::ir {
namespace {

using runtime::is_half;

/// Whether the node does arithmetic, rather than only moving values.
bool computes(const Node& node) {
  const ScalarOp* op = node.attributes.scalar;
  return op != nullptr && op != &kCast && op != &kWhere && node.op != Op::composite;
}

/// Halves are only stored: arithmetic on them happens in float32.
Tensors widened(const Node& node) {
  if (node.inputs.empty()) return {};
  const DType from = node.inputs[0].dtype();
  const DType to = node.types.empty() ? from : node.types[0].dtype;
  if (node.attributes.scalar == &kCast) {
    const bool direct = !(is_half(from) || is_half(to)) || from == float32 || to == float32;
    return direct ? Tensors() : Tensors{cast(cast(node.inputs[0], float32), to)};
  }
  if (!computes(node) || !is_half(from)) return {};
  Tensors inputs = node.inputs;
  for (Tensor& input : inputs) input = is_half(input.dtype()) ? cast(input, float32) : input;
  const Type type{is_half(to) ? float32 : to, node.types[0].shape};
  return {cast(output_of(new_node(*node.primitive, inputs, node.attributes, {type})), to)};
}

Tensors simpler(const Node& node) {
  if (node.primitive->decompose != nullptr && node.primitive->evaluate == nullptr) {
    return node.primitive->decompose(node.inputs, node.attributes);
  }
  if (Tensors wide = widened(node); !wide.empty()) return wide;
  const bool expands = node.op == Op::map && node.attributes.scalar->expand != nullptr &&
                       is_floating(node.inputs[0].dtype());
  return expands ? Tensors{node.attributes.scalar->expand(node.inputs)} : Tensors();
}

Graph decompose(const Graph& graph, std::uint64_t first_serial) {
  const auto decompose_node = [&](const NodePtr& node, const NodePtr&) -> Tensors {
    // Only decompositions bring these back, for sizes that the composite's maker has checked.
    if (node->op == Op::after) return {slice(node->inputs[0], Region::whole(node->types[0].shape))};
    if (is_control_flow(node->op)) {
      std::vector<Graph> bodies;
      for (const Graph& body : node->attributes.bodies) bodies.push_back(decompose(body, 0));
      return outputs_of(with_bodies(node, std::move(bodies)));
    }
    const std::uint64_t mark = next_serial();
    const Tensors results = simpler(*node);
    return results.empty() ? results : decompose({.outputs = results}, mark).outputs;
  };
  return rewrite(graph, decompose_node, first_serial);
}

}  // namespace

Graph to_core(const Graph& graph) { return decompose(stabilize(graph), 0); }

}  // namespace croton::ir
