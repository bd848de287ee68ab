#include "control/buffers.hpp"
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
    const bool direct =
        !(is_half(from) || is_half(to)) || from == float32 || to == float32 || from == float64;
    // float32 would round a large integer before bfloat16 does.
    const DType between = to == bfloat16 && itemsize(from) >= 4 ? float64 : float32;
    return direct ? Tensors() : Tensors{cast(cast(node.inputs[0], between), to)};
  }
  if (!computes(node) || !is_half(from)) return {};
  Tensors inputs = node.inputs;
  for (Tensor& input : inputs) input = is_half(input.dtype()) ? cast(input, float32) : input;
  const Type type{is_half(to) ? float32 : to, node.types[0].shape};
  return {cast(output_of(new_node(*node.primitive, inputs, node.attributes, {type})), to)};
}

/// The most values that a scatter can send to one place. An iota among its indices keeps apart
/// those along its axis.
Size most_repeats(const Node& scatter) {
  Shape shape = scatter.inputs[2].shape();
  for (const Tensor& index : part(scatter.inputs, 2)) {
    const Node& node = node_of(index);
    if (node.op == Op::iota) shape[0] = 1;
    if (node.op == Op::broadcast && op_of(node.inputs[0]) == Op::iota) shape[axes_of(node)[0]] = 1;
  }
  return product(shape);
}

/// Many additions to one place in float32 lose digits that `sum` keeps, so they are made in
/// float64.
Tensor accurate_scatter(const Node& node) {
  constexpr std::int64_t kLongestPlainSum = 256;
  constexpr std::int64_t kVastBase = 1 << 18;
  if (node.op != Op::scatter || node.attributes.scalar != &kAdd || node.types[0].dtype != float32 ||
      provably_nonnegative(kLongestPlainSum - most_repeats(node)))
    return {};
  const Tensor& base = node.inputs[0];
  const Tensor values = cast(node.inputs[1], float64);
  const Tensors indices = part(node.inputs, 2);
  const Shape row = part(base.shape(), indices.size());
  const bool is_vast =
      estimate(base.size()) >= kVastBase && is_small_part(values.shape(), base.shape());
  if ((provably_nonnegative(2 - product(row)) && !is_vast) ||
      provably_nonnegative(2 * values.size() - base.size()))
    return cast(scatter(cast(base, float64), values, indices, &kAdd), float32);
  // A large table, such as an embedding's, is not widened. Of the rows for one place, the last
  // gathers their sum, and the others add 0.
  const Size count = indices[0].size();
  const Tensor last = last_at_same_place(base.shape(), indices);
  const Tensor sums = scatter(zeros_of({float64, joined({count}, row)}), values, {last}, &kAdd);
  return scatter(base, reshape(cast(sums, float32), values.shape()), indices, &kAdd);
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
    if (runs_bodies(node->op)) {
      std::vector<Graph> bodies;
      for (const Graph& body : node->attributes.bodies) bodies.push_back(decompose(body, 0));
      return outputs_of(with_bodies(node, std::move(bodies)));
    }
    if (const Tensor sums = accurate_scatter(*node); sums.defined()) return {sums};
    const std::uint64_t mark = next_serial();
    const Tensors results = simpler(*node);
    return results.empty() ? results : decompose({.outputs = results}, mark).outputs;
  };
  return rewrite(graph, decompose_node, first_serial);
}

}  // namespace

Graph to_core(const Graph& graph) { return decompose(stabilize(graph), 0); }

}  // namespace croton::ir
