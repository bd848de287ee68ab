// Finds a mask beyond which the columns of a kernel of row blocks have no effect.
//
//   before:  for j in 0..n:  e[j] = exp(where(j > i, -inf, s[j]) - m);  y += e[j] * v[j]
//   after:   for j in 0..i + 1:  the same
//
// It assumes that a column is masked, and follows what is then known through the stages. Minus
// infinity swallows a sum, and zero a product, so a masked key has no part even if it is not
// finite.

#include <cmath>

#include "croton/type_info.hpp"
#include "plan/fusion.hpp"
#include "plan/indexing.hpp"

namespace croton::passes {
namespace {

using Kind = Statement::Kind;
using Known = std::optional<double>;

struct Assumption {
  ExprId expr = -1;
  double value = 0;
  /// Whether a value near the type's lowest acts as minus infinity. That holds only beside a column
  /// that is certainly higher.
  bool lowest_masks = false;
};

Known apply(const ExprPool& exprs, const Expr& expr, const std::vector<Known>& known) {
  const ir::ScalarOp& op = *expr.op;
  const DType given = exprs[expr.operands.back()].dtype;
  if (&op == &ir::kWhere) {
    if (known[0]) return known[*known[0] != 0 ? 1 : 2];
    return known[1] == known[2] ? known[1] : std::nullopt;
  }
  if (!ir::contains(known, std::nullopt)) {
    std::vector<runtime::Number> numbers;
    numbers.reserve(known.size());

    for (const Known& value : known)
      numbers.push_back(runtime::convert({.real = *value}, float64, given));
    return runtime::convert(ir::evaluate(op, numbers, given, expr.dtype), expr.dtype, float64).real;
  }
  const bool multiplies = &op == &ir::kMultiply || &op == &ir::kChain || &op == &ir::kMaskedChain ||
                          op.name == "bitwise_and";
  if ((multiplies && ir::contains(known, 0.0)) || (op.name == "divide" && known[0] == 0.0))
    return 0;
  if (op.name == "bitwise_or" && given == bool_ && ir::contains(known, 1.0)) return 1;
  const bool sinks = (&op == &ir::kAdd && ir::contains(known, -HUGE_VAL)) ||
                     (&op == &ir::kSubtract && known[0] == -HUGE_VAL);
  return sinks ? Known(-HUGE_VAL) : std::nullopt;
}

class MaskFinder {
 public:
  MaskFinder(Plan& plan, const Kernel& kernel, Size columns)
      : plan_(plan), exprs_(plan.exprs), kernel_(kernel), columns_(std::move(columns)) {}

  std::optional<Kernel::Mask> run() {
    if (!find_column_axes()) return std::nullopt;
    std::optional<Kernel::Mask> searched;
    for (const Assumption& assumption : candidates()) {
      const std::optional<Offset> end = end_of_live_columns(assumption);
      if ((!end && searched) || !has_no_effect(assumption)) continue;
      if (end) return Kernel::Mask{.column_axes = axes_, .end = *end};
      searched = {.column_axes = axes_, .is_masked = test_for(assumption)};
    }
    return searched;
  }

 private:
  int row_axis() const { return kernel_.depth - 1; }

  /// Rows of private buffers are all that can be left partly unwritten.
  bool find_column_axes() {
    for (const Stage& stage : kernel_.stages) {
      std::set<int> axes;
      const auto note = [&](const Offset& offset) {
        const Shape within = ir::part(offset.strides, kernel_.depth);
        const bool is_plain = offset.base == 0 && !within.empty() && within.back() == 1 &&
                              std::ranges::count(within, 0) + 1 == std::ssize(within) &&
                              stage.domain[offset.strides.size() - 1] == columns_;
        axes.insert(is_plain ? static_cast<int>(offset.strides.size()) - 1 : 0);
      };
      for (const Statement& statement : stage.statements) {
        written_.insert(statement.buffer);
        if (!plan_.buffers[statement.buffer].is_private() ||
            statement.offset.stride(row_axis()) != columns_)
          continue;
        rows_.insert(statement.buffer);
        note(statement.offset);
      }
      for (const Expr* load : loads_in(exprs_, stage.roots())) {
        if (rows_.contains(load->buffer)) note(load->offset);
      }
      if (axes.size() > 1 || axes.contains(0)) return false;
      axes_.push_back(axes.empty() ? -1 : *axes.begin());
    }
    return true;
  }

  bool is_loop_over_columns(std::size_t stage) const {
    return axes_[stage] == kernel_.depth &&
           std::ssize(kernel_.stages[stage].domain) == kernel_.depth + 1 &&
           kernel_.stages[stage].statements[0].kind != Kind::product;
  }

  /// The conditions and the loaded biases that come from outside the kernel.
  std::vector<Assumption> candidates() const {
    std::set<ExprId> outside;
    bool may_mask_rows = false;
    for (std::size_t stage = 0; stage < kernel_.stages.size(); ++stage) {
      if (!is_loop_over_columns(stage)) continue;
      bool by_columns = false;
      bool by_rows = false;
      for (const ExprId id : exprs_.closure(kernel_.stages[stage].roots())) {
        const Expr& expr = exprs_[id];
        const auto is_own = [&](const Expr* load) { return written_.contains(load->buffer); };
        if ((expr.dtype != bool_ && expr.kind != Expr::Kind::load) ||
            std::ranges::any_of(loads_in(exprs_, {id}), is_own))
          continue;
        if (varies_along(exprs_, id, kernel_.depth)) {
          outside.insert(id);
          by_columns = true;
        } else {
          by_rows = true;
        }
      }
      may_mask_rows = may_mask_rows || (by_columns && by_rows);
    }
    std::vector<Assumption> all;
    for (const ExprId id : outside) {
      const DType dtype = exprs_[id].dtype;
      if (dtype != bool_ && dtype != float32 && dtype != float64) continue;
      for (const double value : dtype == bool_ ? std::vector{0.0, 1.0} : std::vector{-HUGE_VAL}) {
        Assumption& assumption = all.emplace_back(Assumption{id, value});
        // With no other mask, each row that has a live column has a higher value there.
        assumption.lowest_masks =
            outside.size() == 1 && !may_mask_rows &&
            (end_of_live_columns(assumption) || !varies_along(exprs_, id, row_axis()));
      }
    }
    return all;
  }

  /// For a comparison of indices, the first masked column. It does not fall from row to row.
  std::optional<Offset> end_of_live_columns(const Assumption& assumption) const {
    const Expr& test = exprs_[assumption.expr];
    const auto is_index = [&](ExprId id) { return exprs_[id].kind == Expr::Kind::index; };
    if (test.op == nullptr || (test.op->name != "less" && test.op->name != "less_equal") ||
        !std::ranges::all_of(test.operands, is_index))
      return std::nullopt;
    // The column is masked where `excess` is at least 0.
    const bool holds = assumption.value != 0;
    Offset excess{(test.op->name == "less") == holds ? -1 : 0};
    excess.add(exprs_[test.operands[0]].offset, holds ? -1 : 1);
    excess.add(exprs_[test.operands[1]].offset, holds ? 1 : -1);
    if (excess.stride(kernel_.depth) != 1 || !ir::provably_nonnegative(-excess.stride(row_axis())))
      return std::nullopt;
    Offset end = Offset::of_axis(kernel_.depth);
    end.add(excess, -1);
    return end;
  }

  ExprId test_for(const Assumption& assumption) {
    const DType dtype = exprs_[assumption.expr].dtype;
    const double limit =
        dtype != bool_ && assumption.lowest_masks ? finfo(dtype).min / 2 : assumption.value;
    const ExprId value =
        exprs_.intern({.dtype = dtype, .value = runtime::convert({.real = limit}, float64, dtype)});
    return exprs_.intern({.kind = Expr::Kind::apply,
                          .dtype = bool_,
                          .op = &ir::scalar_op(dtype == bool_ ? "equal" : "less_equal"),
                          .operands = {assumption.expr, value}});
  }

  Known value_of(ExprId root, const Assumption& assumption,
                 const std::map<BufferId, Known>& stored) const {
    IdMap<Known> values;
    for (const ExprId id : exprs_.closure({root})) {
      const Expr& expr = exprs_[id];
      Known& value = values[id];
      if (id == assumption.expr) {
        value = assumption.value;
      } else if (expr.kind == Expr::Kind::constant && !runtime::is_half(expr.dtype)) {
        value = runtime::convert(expr.value, expr.dtype, float64).real;
        if (assumption.lowest_masks && is_floating(expr.dtype) &&
            *value <= finfo(expr.dtype).min / 2)
          value = -HUGE_VAL;
      } else if (expr.kind == Expr::Kind::load && stored.contains(expr.buffer)) {
        value = stored.at(expr.buffer);
      } else if (expr.kind == Expr::Kind::apply &&
                 (is_floating(expr.dtype) || expr.dtype == bool_)) {
        std::vector<Known> operands;
        operands.reserve(expr.operands.size());
        for (const ExprId operand : expr.operands) operands.push_back(values.at(operand));
        value = apply(exprs_, expr, operands);
      }
    }
    return values.at(root);
  }

  bool has_no_effect(const Assumption& assumption) const {
    std::map<BufferId, Known> stored;
    for (std::size_t stage = 0; stage < kernel_.stages.size(); ++stage) {
      if (axes_[stage] < 0) continue;
      for (const Statement& statement : kernel_.stages[stage].statements) {
        const Known value = value_of(
            statement.value, is_loop_over_columns(stage) ? assumption : Assumption(), stored);
        if (rows_.contains(statement.buffer)) {
          stored[statement.buffer] = statement.kind == Kind::assign ? value : std::nullopt;
          continue;
        }
        // A product that sums over the rows starts from zeros, so it may leave columns out.
        const bool is_summed =
            statement.offset.stride(axes_[stage]) == 0 ||
            (statement.kind == Kind::product && statement.offset.stride(row_axis()) == 0);
        const DType dtype = plan_.buffers[statement.buffer].dtype;
        if (statement.combine == nullptr || !is_summed ||
            value !=
                runtime::convert(ir::identity_of(*statement.combine, dtype), dtype, float64).real)
          return false;
      }
    }
    return true;
  }

  Plan& plan_;
  ExprPool& exprs_;
  const Kernel& kernel_;
  Size columns_;
  std::set<BufferId> written_;
  /// The private buffers that hold one value for each column.
  std::set<BufferId> rows_;
  std::vector<int> axes_;
};

}  // namespace

std::optional<Kernel::Mask> find_mask(Plan& plan, const Kernel& kernel, const Size& columns) {
  return MaskFinder(plan, kernel, columns).run();
}

}  // namespace croton::passes
