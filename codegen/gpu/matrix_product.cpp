#include "gpu/matrix_product.hpp"

#include "plan/indexing.hpp"

namespace croton::codegen {
namespace {

using Axis = MatrixProduct::Axis;

void append(std::vector<Axis>& group, const Axis& axis) {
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

MatrixProduct::MatrixProduct(const passes::Plan& plan, const passes::Step& step) {
  const passes::Statement& product = step.kernel.stages[0].statements[0];
  const passes::ProductAxes axes(plan.exprs, product);
  const passes::Expr& left = plan.exprs[axes.left];
  const passes::Expr& right = plan.exprs[axes.right];
  buffers = {left.buffer, right.buffer, product.buffer};
  bases = {left.offset.base, right.offset.base, 0};
  const std::array own{&axes.batch, &axes.rows, &axes.columns, &axes.depth};
  for (const Group group : {batch, rows, columns, depth}) {
    for (const int axis : *own[group]) {
      append(groups[group],
             {product.domain[axis],
              {left.offset.stride(axis), right.offset.stride(axis), product.offset.stride(axis)}});
    }
  }
}

Size MatrixProduct::extent(Group group) const {
  Size count = 1;
  for (const Axis& axis : groups[group]) count = count * axis.extent;
  return count;
}

bool is_masked_product(const passes::Plan& plan, const passes::Step& step) {
  return step.kernel.has_product() &&
         plan.exprs[step.kernel.stages[0].statements[0].value].op == &ir::kMaskedChain;
}

}  // namespace croton::codegen
