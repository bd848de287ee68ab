#include <cstring>

#include "algebra/local.hpp"
#include "algebra/narrow_products.hpp"
#include "control/control.hpp"
#include "ir/build.hpp"
#include "rules/pattern.hpp"

namespace croton::passes {

using namespace ir;

namespace {

bool is_small(const Type& type) {
  return is_static(type.shape) && product(type.shape).value() <= kLargestInlineConstant;
}

bool is_uniform(const Array& array) {
  const std::size_t step = itemsize(array.dtype());
  const char* bytes = static_cast<const char*>(array.data());
  return array.size() > 0 && std::memcmp(bytes, bytes + step, array.nbytes() - step) == 0;
}

}  // namespace

std::optional<Array> ConstantFolder::value_of(const Tensor& tensor) const {
  const Node& node = node_of(tensor);
  if (node.op == Op::constant) return array_of(node);
  if (const Array* known = known_.find(tensor)) return *known;
  // Views are evaluated only on demand, since most constants are broadcast to meet a variable.
  if (!(is_view(node.op) || node.op == Op::iota) || !is_small(node.types[0])) return std::nullopt;
  Arrays inputs;
  if (node.op != Op::iota) {
    const std::optional<Array> input = value_of(node.inputs[0]);
    if (!input) return std::nullopt;
    inputs.push_back(*input);
  }
  SizeMap none;
  return node.primitive->evaluate({node, inputs, none})[0];
}

Tensor ConstantFolder::fold(const NodePtr& node) {
  const bool foldable = node->primitive->evaluate != nullptr && node->types.size() == 1 &&
                        is_small(node->types[0]) && is_static(sizes_of(*node)) &&
                        !is_effect(node->op) && !runs_bodies(node->op) && !is_view(node->op) &&
                        node->op != Op::constant && node->op != Op::iota &&
                        node->op != Op::all_reduce && node->op != Op::callback;
  const auto may_be_known = [&](const Tensor& input) {
    const Tensor* core = &input;
    for (int views = 0; views < 8 && is_view(op_of(*core)); ++views) {
      if (!is_static(sizes_of(node_of(*core)))) return false;
      core = node_of(*core).inputs.data();
    }
    return op_of(*core) == Op::constant || op_of(*core) == Op::iota || known_.contains(*core);
  };
  if (!foldable || (widens_bytes(*node) && node->inputs[0].ndim() > 1) ||
      !std::ranges::all_of(node->inputs, may_be_known))
    return {};
  Arrays inputs;
  for (const Tensor& input : node->inputs) {
    const std::optional<Array> value = value_of(input);
    if (!value) return {};
    inputs.push_back(*value);
  }
  SizeMap none;
  Array result;
  try {
    result = node->primitive->evaluate({*node, inputs, none})[0];
  } catch (const IndexError&) {
    return {};  // It is raised if the node is ever reached.
  }
  if (is_uniform(result))
    return broadcast(literal(runtime::load(result, 0), result.dtype()), node->types[0].shape);
  // Arithmetic on iotas stays as it is: as an index it costs nothing, while a table must be read.
  if (node->op != Op::map || result.dtype() != int64 ||
      std::ranges::none_of(node->inputs, [&](const Tensor& input) {
        const Tensor core = peel(input, {}).core;
        return op_of(core) == Op::iota || known_.contains(core);
      })) {
    return constant_node(result);
  }
  known_.insert(output_of(node), result);
  return {};
}

}  // namespace croton::passes
