#include "cpu/contraction.hpp"

#include <cmath>

#include "support/support.hpp"

namespace croton::codegen {
namespace {

using Axis = MatrixProduct::Axis;
using Group = MatrixProduct::Group;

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

Size scratch_bytes(const MatrixProduct& product, DType dtype) {
  const ContractScratch need = contract_scratch(dtype);
  const auto capped = [](const Size& size, std::int64_t most) {
    return size.is_static() ? std::min(size.value(), most) : most;
  };
  const std::int64_t panel = capped(
      (product.extent(Group::columns) + need.column_unit - 1) / need.column_unit * need.column_unit,
      need.column_block);
  return passes::padded_bytes(
      need.fixed + capped(product.extent(Group::depth), need.depth_block) *
                       (need.per_depth + panel * static_cast<std::int64_t>(itemsize(dtype))));
}

MatrixProduct faster_order(const MatrixProduct& product) {
  const MatrixProduct other = product.swapped();
  return cost_of(other) < cost_of(product) ? other : product;
}

}  // namespace croton::codegen
