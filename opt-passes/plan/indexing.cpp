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

ExprId load_of(Plan& plan, BufferId buffer, const Offset& offset) {
  return plan.exprs.intern({.kind = Expr::Kind::load,
                            .dtype = plan.buffers[buffer].dtype,
                            .offset = offset,
                            .buffer = buffer});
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

bool merge_row_axes(ExprPool& exprs, Kernel& kernel) {
  const int row = kernel.depth - 1;
  if (row < 1) return false;
  const Size length = kernel.stages[0].domain[row];
  const auto walks_on = [&](const Offset& offset) {
    return offset.stride(row - 1) == offset.stride(row) * length;
  };
  for (const Stage& stage : kernel.stages) {
    if (!std::ranges::all_of(stage.statements, walks_on, &Statement::offset) ||
        !std::ranges::all_of(exprs.closure(stage.roots()),
                             [&](ExprId id) { return walks_on(exprs[id].offset); }))
      return false;
  }
  for (Stage& stage : kernel.stages) {
    NestIndex index;
    for (const int axis : ir::axis_range(static_cast<int>(stage.domain.size())))
      index.push_back(axis == row - 1 ? Offset() : Offset::of_axis(axis < row ? axis : axis - 1));
    stage.domain[row - 1] = stage.domain[row - 1] * length;
    stage.domain.erase(stage.domain.begin() + row);
    for (Statement& statement : stage.statements)
      statement = reindexed(exprs, statement, index, stage.domain);
  }
  --kernel.depth;
  return true;
}

void split_first_axis(ExprPool& exprs, std::vector<Stage>& stages, const Shape& parts) {
  const auto count = static_cast<int>(parts.size());
  for (Stage& stage : stages) {
    stage.domain = ir::joined(parts, ir::part(stage.domain, 1));
    NestIndex index{flat_position(parts, ir::axis_range(count))};
    for (const int axis : ir::axis_range(count, static_cast<int>(stage.domain.size())))
      index.push_back(Offset::of_axis(axis));
    for (Statement& statement : stage.statements)
      statement = reindexed(exprs, statement, index, stage.domain);
  }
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
  // Axes along which neither factor varies can serve as either.
  const auto is_left = [&](int axis) { return varies_along(exprs, left, axis); };
  if (!columns.empty() || std::ranges::none_of(rows, is_left)) return;
  std::ranges::remove_copy_if(rows, std::back_inserter(columns), is_left);
  std::erase_if(rows, std::not_fn(is_left));
}

}  // namespace croton::passes
