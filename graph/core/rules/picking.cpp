#include "rules/picking.hpp"

#include "croton/elementwise.hpp"
#include "ir/build.hpp"
#include "rules/products.hpp"

namespace croton::ir {
namespace {

/// This bounds the work per node, so that the pass stays linear.
constexpr int kMostVisits = 64;

class Picker {
 public:
  Picker(Shape shape, const TensorSet& opaque) : shape_(std::move(shape)), opaque_(opaque) {}

  /// There is an index for each axis of `x`.
  Tensor pick(const Tensor& x, const Tensors& indices) {
    if (indices.empty()) return broadcast(x, shape_);
    const Node& node = node_of(x);
    if (++visits_ > kMostVisits || opaque_.contains(x)) return gather(x, indices);
    switch (node.op) {
      case Op::map: return from_map(node, indices);
      case Op::broadcast: return from_broadcast(node, indices);
      case Op::slice: return from_slice(node, indices);
      case Op::concatenate: return from_parts(x, indices);
      default: return gather(x, indices);
    }
  }

 private:
  Tensor from_map(const Node& node, const Tensors& indices) {
    Tensors operands;
    for (const Tensor& input : node.inputs) operands.push_back(pick(input, indices));
    const ScalarOp& op = *node.attributes.scalar;
    return &op == &kCast ? cast(operands[0], node.types[0].dtype) : map(op, operands);
  }

  Tensor from_broadcast(const Node& node, const Tensors& indices) {
    Tensors kept;
    for (const int axis : axes_of(node)) kept.push_back(indices[axis]);
    return pick(node.inputs[0], kept);
  }

  Tensor from_slice(const Node& node, Tensors indices) {
    const Region region = region_of(node);
    for (std::size_t axis = 0; axis < indices.size(); ++axis) {
      if (region.steps[axis] != 1) indices[axis] = indices[axis] * region.steps[axis];
      if (region.starts[axis] != 0) indices[axis] = indices[axis] + size_value(region.starts[axis]);
    }
    return pick(node.inputs[0], indices);
  }

  Tensor from_parts(const Tensor& x, const Tensors& indices) {
    const Node& node = node_of(x);
    const int axis = node.get<OneAxis>().axis;
    const auto has_elements = [&](const Tensor& part) {
      return part.shape(axis).is_static() && part.shape(axis).value() > 0;
    };
    if (!std::ranges::all_of(node.inputs, has_elements)) return gather(x, indices);
    Tensor chosen;
    std::int64_t start = 0;
    for (const Tensor& part : node.inputs) {
      const std::int64_t length = part.shape(axis).value();
      Tensors own = indices;
      own[axis] = minimum(maximum(indices[axis] - start, 0), length - 1);
      const Tensor value = pick(part, own);
      chosen = chosen.defined() ? where(indices[axis] < start, chosen, value) : value;
      start += length;
    }
    return chosen;
  }

  Shape shape_;
  const TensorSet& opaque_;
  int visits_ = 0;
};

}  // namespace

Tensor picked_first(const Tensor& x, const TensorSet& opaque) {
  Peeled peeled = peel(x, opaque);
  if (peeled.views.empty() || !is_map(node_of(peeled.core), "subtract")) return x;
  const NodePtr picking = peeled.views.back();
  const Shape& shape = picking->types[0].shape;
  if (picking->op != Op::gather || std::ssize(picking->inputs) != peeled.core.ndim() + 1 ||
      2 * estimate(product(shape)) > estimate(peeled.core.size()))
    return x;
  peeled.views.pop_back();
  return peeled.viewed(Picker(shape, opaque).pick(peeled.core, part(picking->inputs, 1)));
}

}  // namespace croton::ir
