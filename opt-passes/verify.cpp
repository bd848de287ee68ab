#include "ir/verify.hpp"
#include "control/checkpoint.hpp"
#include "control/control.hpp"
#include "ir/build.hpp"
#include "passes.hpp"

namespace croton::passes {

using namespace ir;

namespace {

using saved::compatible;

bool fits(const Node& node) {
  const Attributes& attributes = node.attributes;
  const Shape& shape = node.types[0].shape;
  const auto has_shape = [&](const Tensor& input) { return compatible(input.shape(), shape); };
  const auto takes_inputs = [&](const Graph& body) {
    return body.inputs.size() + (node.op == Op::cond ? 1 : 0) == node.inputs.size();
  };
  switch (node.op) {
    case Op::map:
      return std::ssize(node.inputs) == attributes.scalar->arity &&
             std::ranges::all_of(node.inputs, has_shape) &&
             node.inputs.back().dtype() ==
                 node.inputs[attributes.scalar == &kWhere ? 1 : 0].dtype();
    case Op::reduce:
      return compatible(
          picked(node.inputs[0].shape(), other_axes(attributes.axes, node.inputs[0].ndim())),
          shape);
    case Op::reshape: return !provably_differ(node.inputs[0].size(), product(shape));
    case Op::permute: return compatible(picked(node.inputs[0].shape(), attributes.axes), shape);
    case Op::broadcast: return compatible(node.inputs[0].shape(), picked(shape, attributes.axes));
    case Op::insert:
    case Op::scatter:
      return has_shape(node.inputs[0]) && node.inputs[1].dtype() == node.types[0].dtype;
    case Op::library:
      return takes_inputs(attributes.bodies[0]) && node.inputs.size() <= 2 &&
             std::ranges::all_of(node.inputs, [&](const Tensor& input) {
               return input.dtype() == node.types[0].dtype;
             });
    case Op::composite: return node.primitive == &kDelay;
    case Op::after:
    case Op::custom: return false;
    default: return std::ranges::all_of(attributes.bodies, takes_inputs);
  }
}

}  // namespace

void verify(const Graph& graph) {
  const TensorSet inputs(graph.inputs.begin(), graph.inputs.end());
  for (const NodePtr& node : topological_order(graph)) {
    if (node->op == Op::input ? !inputs.contains({*node, 0}) : !fits(*node)) {
      fail_at<Error>(node->origin, fmt::format("a pass left an ill-formed {} of type {}",
                                               node->primitive->name, describe(node->types[0])));
    }
    std::ranges::for_each(node->attributes.bodies, verify);
  }
}

}  // namespace croton::passes
