#include "ir/build.hpp"
#include "plan/stages.hpp"
#include "small/dissolve.hpp"

namespace croton::passes {

using namespace ir;

namespace {

/// Loops merge only where no operand is a view that rearranges.
std::int64_t vectors_in(const Shape& shape, const Tensors& operands) {
  const std::int64_t elements = estimate(product(shape));
  const auto long_axis = std::ranges::find_if(shape.rbegin(), shape.rend(),
                                              [](const Size& size) { return size != 1; });
  if (elements <= 1) return 1;
  const std::size_t axis = shape.rend() - long_axis - 1;
  const std::int64_t row = std::max<std::int64_t>(estimate(*long_axis), 1);
  bool is_flat = true;
  std::int64_t gathers = 0;
  for (const Tensor& operand : operands) {
    if (!is_view(op_of(operand)) || uniform_value(operand)) continue;
    const Shape strides = strides_of(operand);
    is_flat = is_flat && (row == elements || std::ranges::count(strides, 0) == std::ssize(strides));
    if (strides[axis] != 0 && strides[axis] != 1) gathers += elements / 2;
  }
  return gathers + (is_flat ? (elements + 3) / 4 : elements / row * ((row + 3) / 4 + 1));
}

std::int64_t time_of(const Node& node) {
  const Shape& shape = node.types[0].shape;
  const std::int64_t elements = estimate(product(shape));
  switch (node.op) {
    case Op::map:
      if (node.attributes.scalar == &kNegative) return 0;
      return vectors_in(shape, node.inputs) * (node.attributes.scalar->costly ? 8 : 1);
    case Op::reduce: return vectors_in(node.inputs[0].shape(), node.inputs) + elements;
    case Op::contract:
      return estimate(terms_of(node)) / std::max<std::int64_t>(elements, 1) *
                 vectors_in(shape, {}) * 3 / 2 +
             2 * elements;
    case Op::insert: return 4 * estimate(node.inputs[1].size());
    case Op::concatenate: {
      std::int64_t time = 0;
      for (const Tensor& piece : node.inputs)
        time += piece.shape().back() == 1 ? estimate(piece.size()) : vectors_in(piece.shape(), {});
      return time;
    }
    case Op::routine:
      return 100 +
             2 * elements * estimate(node.inputs[0].ndim() > 0 ? node.inputs[0].shape().back() : 1);
    default: return 0;
  }
}

}  // namespace

std::int64_t time_of(const Graph& graph) {
  std::int64_t time = 0;
  for (const NodePtr& node : topological_order(graph)) time += time_of(*node);
  return time;
}

}  // namespace croton::passes
