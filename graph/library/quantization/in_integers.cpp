#include "quantization/in_integers.hpp"

#include "ir/rewrite.hpp"

namespace croton::quantization {
namespace {

/// What `with_other_sign` made the tensor from, or an undefined one.
Tensor before_sign_change(const Tensor& bytes) {
  const ir::Node& cast = ir::node_of(bytes);
  if (cast.op != ir::Op::map || cast.attributes.scalar != &ir::kCast ||
      itemsize(bytes.dtype()) != 1)
    return {};
  const ir::Node& flip = ir::node_of(cast.inputs[0]);
  const bool is_flip = flip.op == ir::Op::map && flip.attributes.scalar->name == "bitwise_xor" &&
                       flip.types[0].dtype == (bytes.dtype() == int8 ? uint8 : int8) &&
                       ir::is_filled_with(flip.inputs[1], bytes.dtype() == int8 ? 128 : -128);
  return is_flip ? flip.inputs[0] : Tensor();
}

/// The same reals from the simplest constants, and from bytes as they were computed.
Tensor plainly_dequantized(const ir::Node& node) {
  const Grid grid = Grid::of(node);
  Tensor integers = node.inputs[0];
  std::vector<double> zeros = numbers_in(grid.zero);
  const std::vector<double> scales = numbers_in(grid.scale);
  if (zeros.empty() || scales.empty()) return {};
  if (const Tensor earlier = before_sign_change(integers); earlier.defined()) {
    integers = earlier;
    for (double& zero : zeros) zero += integers.dtype() == uint8 ? 128 : -128;
  }
  return Grid::of(scales, zeros, integers.dtype(), grid.axis).dequantize(integers);
}

Tensor on_integers(const ir::Node& node) {
  if (node.primitive == &kDequantize) return plainly_dequantized(node);
  if (node.primitive == &kQuantize) return requantized(node);
  if (node.types.size() != 1 || node.inputs.empty()) return {};
  if (node.types[0].dtype == int32) return without_zero_points(node);
  return node.types[0].dtype == float32 ? before_dequantizing(node) : Tensor();
}

}  // namespace

ir::Definition in_integers(ir::Definition definition) {
  ir::Graph graph{.outputs = definition.outputs};
  for (const auto& [target, value] : definition.updates) graph.outputs.push_back(value);
  graph = ir::apply_where({ir::Op::composite, ir::Op::contract}, graph, [](const ir::Graph& body) {
    return ir::rewrite(body, [](const ir::NodePtr& node, const ir::NodePtr&) {
      const Tensor result = on_integers(*node);
      return result.defined() ? Tensors{result} : Tensors();
    });
  });
  auto next = graph.outputs.begin();
  for (Tensor& output : definition.outputs) output = *next++;
  for (auto& [target, value] : definition.updates) value = *next++;
  return definition;
}

Tensor applied_to(const ir::Node& node, const Tensor& first) {
  return ir::output_of(ir::new_node(*node.primitive, ir::joined({first}, ir::part(node.inputs, 1)),
                                    node.attributes, {{first.dtype(), node.types[0].shape}}));
}

Tensor with_other_sign(const Tensor& bytes) {
  if (const Tensor earlier = before_sign_change(bytes); earlier.defined()) return earlier;
  const Tensor top_bit = ir::filled(ir::type_of(bytes), bytes.dtype() == int8 ? -128 : 128);
  return ir::cast(ir::map(ir::scalar_op("bitwise_xor"), {bytes, top_bit}),
                  bytes.dtype() == int8 ? uint8 : int8);
}

}  // namespace croton::quantization
