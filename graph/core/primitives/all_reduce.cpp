#include "primitives/all_reduce.hpp"

#include "ir/build.hpp"
#include "ir/rewrite.hpp"

namespace croton::ir {
namespace {

Arrays evaluate_all_reduce(const Evaluation& evaluation) {
  const Array result = evaluation.result();
  runtime::all_reduce(result.data(), evaluation.inputs[0].data(), result.size(),
                      static_cast<int>(result.dtype()),
                      static_cast<int>(combine_of(evaluation.node)),
                      static_cast<int>(evaluation.node.get<Turn>().number));
  return {result};
}

Tensors reverse_all_reduce(Reverse& reverse) {
  const Tensor total = all_reduce(kAdd, reverse.cotangent());
  if (reverse.node.attributes.scalar == &kAdd) return {total};
  // Ranks that tie share it.
  const Tensor chosen = map(scalar_op("equal"), {reverse.input(), reverse.output()});
  const Tensor ties = all_reduce(kAdd, cast(chosen, total.dtype()));
  reverse.raise_zeros(Zeros::masked);
  return {map(kWhere, {chosen, map(scalar_op("divide"), {total, ties}), zeros_of(type_of(total))})};
}

}  // namespace

const Primitive kAllReduce{.name = "all_reduce",
                           .op = Op::all_reduce,
                           .evaluate = evaluate_all_reduce,
                           .reverse = reverse_all_reduce,
                           .batch = batch_by_shifting_axes,
                           .read = Typed::read<Turn>};
const Savable kSavable{&kAllReduce};

Tensor all_reduce(const ScalarOp& op, const Tensor& x) {
  return make_node(kAllReduce, {x}, {Turn{static_cast<std::int64_t>(next_serial())}, &op},
                   type_of(x));
}

runtime::Combine combine_of(const Node& all_reduce) {
  if (all_reduce.attributes.scalar == &kAdd) return runtime::Combine::sum;
  return all_reduce.attributes.scalar == &kMaximum ? runtime::Combine::max : runtime::Combine::min;
}

bool waits_for_ranks(const Graph& graph) {
  return std::ranges::any_of(graph.effects,
                             [](const Tensor& effect) { return waits_for_ranks(node_of(effect)); });
}

bool waits_for_ranks(const Node& node) {
  return node.op == Op::all_reduce ||
         std::ranges::any_of(node.attributes.bodies,
                             [](const Graph& body) { return waits_for_ranks(body); });
}

Tensors all_reduces_in_order(const Tensors& roots) {
  Tensors found;
  for (const NodePtr& node : nodes_above({Op::all_reduce}, roots)) {
    const auto holds_one = [](const Graph& body) { return has_any(body, {Op::all_reduce}); };
    if (node->op == Op::all_reduce ||
        (is_control_flow(node->op) && std::ranges::any_of(node->attributes.bodies, holds_one)))
      found.push_back(output_of(node));
  }
  std::ranges::sort(found, {}, [](const Tensor& tensor) { return node_of(tensor).serial; });
  return found;
}

}  // namespace croton::ir
