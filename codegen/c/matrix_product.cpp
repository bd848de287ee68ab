#include "c/matrix_product.hpp"

namespace croton::codegen {
namespace {

using Axis = MatrixProduct::Axis;

void append(std::vector<Axis>& group, const Axis& axis) {
  if (axis.extent == 1) return;
  const auto continues = [&](int k) {
    return group.back().strides[k] == axis.strides[k] * axis.extent;
  };
  if (!group.empty() && continues(0) && continues(1) && continues(2)) {
    group.back() = {group.back().extent * axis.extent, axis.strides};
  } else {
    group.push_back(axis);
  }
}

}  // namespace

MatrixProduct::MatrixProduct(const passes::Step& step) {
  const ir::Node& node = *step.node;
  const auto [a, b, result] = ir::labels_of(node);
  const auto stride_in = [&](int operand, const std::vector<int>& labels, int label) {
    return ir::contains(labels, label)
               ? step.layouts[operand].stride(ir::positions_in(labels, {label})[0])
               : 0;
  };
  const Shape& shape = node.types[0].shape;
  for (std::size_t axis = 0; axis < result.size(); ++axis) {
    const int label = result[axis];
    const Group group = !ir::contains(b, label) ? rows : (ir::contains(a, label) ? batch : columns);
    append(groups[group], {shape[axis],
                           {stride_in(0, a, label), stride_in(1, b, label),
                            ir::product(ir::part(shape, axis + 1))}});
  }
  for (std::size_t axis = 0; axis < a.size(); ++axis) {
    if (ir::contains(result, a[axis])) continue;
    append(groups[depth],
           {node.inputs[0].shape()[axis], {stride_in(0, a, a[axis]), stride_in(1, b, a[axis]), 0}});
  }
}

Size MatrixProduct::extent(Group group) const {
  Size count = 1;
  for (const Axis& axis : groups[group]) count = count * axis.extent;
  return count;
}

MatrixProduct MatrixProduct::swapped() const {
  MatrixProduct other = *this;
  std::swap(other.groups[rows], other.groups[columns]);
  for (std::vector<Axis>& group : other.groups) {
    for (Axis& axis : group) std::swap(axis.strides[0], axis.strides[1]);
  }
  other.is_swapped = !is_swapped;
  return other;
}

}  // namespace croton::codegen
