#include "plan/indexing.hpp"

#include <ranges>

namespace croton::passes {

namespace {

Statement rebuilt(ExprPool& exprs, Statement statement, IdMap<ExprId> images,
                  const Relocation& relocate) {
  const auto move = [&](BufferId& buffer, Offset& offset) {
    for (auto& [lookup, stride] : offset.lookups) lookup = images.at(lookup);
    relocate(buffer, offset);
  };
  for (const ExprId id : exprs.closure(statement.roots())) {
    if (images.contains(id)) continue;
    Expr expr = exprs[id];
    for (ExprId& operand : expr.operands) operand = images.at(operand);
    if (expr.kind == Expr::Kind::load || expr.kind == Expr::Kind::index)
      move(expr.buffer, expr.offset);
    images[id] = exprs.intern(std::move(expr));
  }
  statement.value = images.at(statement.value);
  move(statement.buffer, statement.offset);
  return statement;
}

}  // namespace

Statement relocated(ExprPool& exprs, Statement statement, const Relocation& relocate) {
  return rebuilt(exprs, std::move(statement), {}, relocate);
}

Statement substituted(ExprPool& exprs, Statement statement, IdMap<ExprId> images) {
  return rebuilt(exprs, std::move(statement), std::move(images), [](BufferId&, Offset&) {});
}

ExprId load_of(Plan& plan, const Statement& statement) {
  return plan.exprs.intern({.kind = Expr::Kind::load,
                            .dtype = plan.buffers[statement.buffer].dtype,
                            .offset = statement.offset,
                            .buffer = statement.buffer});
}

Offset reindexed(const Offset& offset, const NestIndex& index) {
  Offset result{.base = offset.base, .lookups = offset.lookups};
  for (std::size_t axis = 0; axis < offset.strides.size(); ++axis)
    result.add(index[axis], offset.strides[axis]);
  return result;
}

Statement reindexed(ExprPool& exprs, const Statement& statement, const NestIndex& index,
                    Shape domain) {
  Statement result = relocated(
      exprs, statement, [&](BufferId, Offset& offset) { offset = reindexed(offset, index); });
  result.domain = std::move(domain);
  return result;
}

Offset flat_position(const Shape& domain, const std::vector<int>& axes) {
  Offset position;
  Size stride = 1;
  for (const int axis : std::views::reverse(axes)) {
    position.add(Offset::of_axis(axis), stride);
    stride = stride * domain[axis];
  }
  return position;
}

std::vector<const Expr*> loads_in(const ExprPool& exprs, const std::vector<ExprId>& roots) {
  std::vector<const Expr*> loads;
  for (const ExprId id : exprs.closure(roots)) {
    if (exprs[id].kind == Expr::Kind::load) loads.push_back(&exprs[id]);
  }
  return loads;
}

bool varies_along(const ExprPool& exprs, ExprId id, int axis) {
  return std::ranges::any_of(exprs.closure({id}),
                             [&](ExprId part) { return exprs[part].offset.stride(axis) != 0; });
}

ProductAxes::ProductAxes(const ExprPool& exprs, const Statement& product)
    : left(exprs[product.value].operands[0]), right(exprs[product.value].operands[1]) {
  for (const int axis : ir::axis_range(static_cast<int>(product.domain.size()))) {
    if (product.offset.stride(axis) == 0) {
      depth.push_back(axis);
    } else if (!varies_along(exprs, right, axis)) {
      rows.push_back(axis);
    } else {
      const Size stride = product.offset.stride(axis);
      const bool is_column = product.panels
                                 ? stride.is_static() && stride.value() < product.panels->columns
                                 : !varies_along(exprs, left, axis);
      (is_column ? columns : batch).push_back(axis);
    }
  }
}

}  // namespace croton::passes
