#include "cpu/contraction.hpp"

#include <cmath>

#include "support/support.hpp"

namespace croton::codegen {
namespace {

using Axis = MatrixProduct::Axis;
using Group = MatrixProduct::Group;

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

MatrixProduct swapped(MatrixProduct product) {
  std::swap(product.groups[Group::rows], product.groups[Group::columns]);
  for (std::vector<Axis>& group : product.groups) {
    for (Axis& axis : group) std::swap(axis.strides[0], axis.strides[1]);
  }
  product.is_swapped = true;
  return product;
}

/// Roughly the cycles of one item. The kernel is vectorised along columns, and packs the right
/// operand.
double cost_of(const MatrixProduct& product) {
  constexpr double kTileColumns = 16;
  constexpr double kTileRows = 6;
  constexpr double kDepthBlock = 320;
  const auto size = [&](Group group) {
    return static_cast<double>(passes::estimate(product.extent(group)));
  };
  const auto run_of = [&](Group group, int operand) {
    const std::vector<Axis>& axes = product.groups[group];
    return !axes.empty() && axes.back().strides[operand] == 1
               ? static_cast<double>(passes::estimate(axes.back().extent))
               : 1;
  };
  const double rows = size(Group::rows), columns = size(Group::columns), depth = size(Group::depth);
  const double packing =
      std::min(0.15 + 4 / run_of(Group::columns, 1), 0.45 + 4 / run_of(Group::depth, 1));
  const double storing = std::min(0.1 + 4 / run_of(Group::columns, 2), 1.5);
  return std::ceil(rows / kTileRows) * kTileRows * std::ceil(columns / kTileColumns) * depth +
         columns * depth * std::min(packing, 1.5) +
         rows * columns * std::ceil(depth / kDepthBlock) * storing;
}

}  // namespace

Size MatrixProduct::extent(Group group) const {
  Size count = 1;
  for (const Axis& axis : groups[group]) count = count * axis.extent;
  return count;
}

Size MatrixProduct::scratch_bytes(DType dtype) const {
  const ContractScratch need = contract_scratch(dtype);
  const auto capped = [](const Size& size, std::int64_t most) {
    return size.is_static() ? std::min(size.value(), most) : most;
  };
  const std::int64_t panel =
      capped((extent(columns) + need.column_unit - 1) / need.column_unit * need.column_unit,
             need.column_block);
  return passes::padded_bytes(
      need.fixed + capped(extent(depth), need.depth_block) *
                       (need.per_depth + panel * static_cast<std::int64_t>(itemsize(dtype))));
}

MatrixProduct as_matrix_product(const passes::Step& step) {
  const ir::Node& node = *step.node;
  const auto [a, b, result] = ir::labels_of(node);
  const auto stride_in = [&](int operand, const std::vector<int>& labels, int label) {
    return ir::contains(labels, label)
               ? step.layouts[operand].stride(ir::positions_in(labels, {label})[0])
               : 0;
  };
  MatrixProduct product;
  const Shape& shape = node.types[0].shape;
  for (std::size_t axis = 0; axis < result.size(); ++axis) {
    const int label = result[axis];
    const Group group = !ir::contains(b, label)
                            ? Group::rows
                            : (ir::contains(a, label) ? Group::batch : Group::columns);
    append(product.groups[group], {shape[axis],
                                   {stride_in(0, a, label), stride_in(1, b, label),
                                    ir::product(ir::part(shape, axis + 1))}});
  }
  for (std::size_t axis = 0; axis < a.size(); ++axis) {
    if (ir::contains(result, a[axis])) continue;
    append(product.groups[Group::depth],
           {node.inputs[0].shape()[axis], {stride_in(0, a, a[axis]), stride_in(1, b, a[axis]), 0}});
  }
  MatrixProduct other = swapped(product);
  return cost_of(other) < cost_of(product) ? other : product;
}

}  // namespace croton::codegen
