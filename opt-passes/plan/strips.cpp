#include "plan/strips.hpp"

#include "plan/indexing.hpp"
#include "plan/matrix_units.hpp"

namespace croton::passes {
namespace {

using Kind = Statement::Kind;

/// Strip s touches only the bytes from `begin + s * stride` up to `end + s * stride`.
struct Reach {
  std::int64_t begin = INT64_MAX;
  std::int64_t end = INT64_MIN;
  std::int64_t stride = 0;

  /// False unless the access moves on with the strips, as the earlier ones do.
  bool add(const Offset& offset, const Shape& domain, DType dtype) {
    if (!offset.lookups.empty() || !ir::is_static(ir::joined(offset.strides, {offset.base})))
      return false;
    const auto bytes = static_cast<std::int64_t>(itemsize(dtype));
    std::int64_t low = offset.base.value();
    std::int64_t high = low;
    for (std::size_t axis = 1; axis < domain.size(); ++axis) {
      const std::int64_t span = offset.stride(axis).value() * (domain[axis].value() - 1);
      (span < 0 ? low : high) += span;
    }
    begin = std::min(begin, low * bytes);
    end = std::max(end, (high + 1) * bytes);
    const std::int64_t earlier = std::exchange(stride, offset.stride(0).value() * bytes);
    return stride > 0 && (earlier == 0 || earlier == stride);
  }
};

/// How many strips the generated code may work on at once, or 0 if it may not go by strips.
std::int64_t strips_at_once(const Plan& plan, const Kernel& kernel) {
  const Stage& first = kernel.stages[0];
  const auto is_assignment = [](const Statement& each) { return each.kind == Kind::assign; };
  if (!ir::is_static(first.domain) || first.domain.size() < 2) return 0;
  if (!kernel.has_product())
    return kernel.stages.size() == 1 && std::ranges::all_of(first.statements, is_assignment) ? 1
                                                                                             : 0;
  const Statement& product = first.statements[0];
  if (kernel.blocks != Kernel::Blocks::tiles || !product.panels) return 0;
  const ProductAxes axes(plan.exprs, product);
  if (!axes.batch.empty() || axes.columns.size() != 1 || !ir::contains(axes.rows, 0)) return 0;
  return axes.rows.size() > 1 ? 1 : kSmallRowBlock;
}

}  // namespace

std::optional<Leads> leads_in_strips(const Plan& plan, const Kernel& kernel, BufferId target,
                                     BufferId source) {
  const std::int64_t at_once = kernel.stages.empty() ? 0 : strips_at_once(plan, kernel);
  if (at_once == 0) return std::nullopt;
  Reach written;
  Reach read;
  for (const Stage& stage : kernel.stages) {
    for (const Statement& statement : stage.statements) {
      if (statement.buffer == target &&
          !written.add(statement.offset, stage.domain, plan.buffers[target].dtype))
        return std::nullopt;
    }
    for (const Expr* load : loads_in(plan.exprs, stage.roots())) {
      if (load->buffer == source && !read.add(load->offset, stage.domain, load->dtype))
        return std::nullopt;
    }
  }
  const std::int64_t last = kernel.stages[0].domain[0].value() - 1;
  const std::int64_t ahead = (at_once - 1) * written.stride;
  const std::int64_t gained = last * (written.stride - read.stride);
  return Leads{written.end + ahead - read.begin + std::max<std::int64_t>(gained, 0),
               read.end + ahead - written.begin + std::max<std::int64_t>(-gained, 0)};
}

void run_in_strips(Plan& plan, Kernel& kernel, bool backwards) {
  // A shared loop stays the outermost, and has no vectors.
  if (!kernel.has_product()) kernel.depth = std::max(kernel.depth, 1);
  for (Stage& stage : kernel.stages) {
    if (!backwards) break;
    NestIndex index;
    for (const int axis : ir::axis_range(static_cast<int>(stage.domain.size())))
      index.push_back(Offset::of_axis(axis));
    index[0] = {stage.domain[0] - 1, {-1}};
    for (Statement& statement : stage.statements)
      statement = reindexed(plan.exprs, statement, index, stage.domain);
  }
}

}  // namespace croton::passes
