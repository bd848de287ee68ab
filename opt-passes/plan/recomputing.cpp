// Has a late loop compute a large value again, where it reads all that the value comes from anyway.
// On a GPU it may read more, if fewer bytes move in all.
//
//   before:  s = sigmoid(z);  y = z * s;  ...products...;  dz = dy * (s + z * s * (1 - s))
//   after:   the same, but the last loop takes sigmoid(z) for s, which is then never stored

#include <ranges>

#include "plan/fusion.hpp"
#include "plan/indexing.hpp"

namespace croton::passes {
namespace {

/// So many elements will have left the cache by the time that they are read.
constexpr std::int64_t kFewestElements = 1 << 20;
/// As much as an error function.
constexpr std::int64_t kLargestCost = 100;

bool is_plain_loop(const Step& step) {
  return step.is_kernel() && !step.kernel.has_product() && step.kernel.stages.size() == 1;
}

/// Whether the stage compares something that follows from `value` with another variable. Fused
/// multiply-adds may round differently in each loop, and a maximum must equal one of its terms.
bool compares(const ExprPool& exprs, const Stage& stage, ExprId value) {
  std::set<ExprId> following{value};
  for (const ExprId id : exprs.closure(stage.roots())) {
    const Expr& expr = exprs[id];
    const auto follows = [&](ExprId operand) { return following.contains(operand); };
    const auto is_variable = [&](ExprId operand) {
      return exprs[operand].kind != Expr::Kind::constant && exprs[operand].dtype != bool_;
    };
    if (!std::ranges::any_of(expr.operands, follows)) continue;
    if (expr.dtype == bool_ && std::ranges::count_if(expr.operands, is_variable) > 1) return true;
    following.insert(id);
  }
  return false;
}

bool is_large(const Buffer& buffer) { return 16 * estimate(buffer.elements) > kFewestElements; }

std::int64_t bytes_of(const Buffer& buffer) {
  return estimate(buffer.elements) * static_cast<std::int64_t>(itemsize(buffer.dtype));
}

bool is_candidate(const Plan& plan, const Statement& statement, const std::vector<int>& writers,
                  const IsTemporary& is_temporary) {
  const Size& elements = plan.buffers[statement.buffer].elements;
  return statement.kind == Statement::Kind::assign && is_temporary(statement.buffer) &&
         writers.size() == 1 && ir::product(statement.domain) == elements &&
         estimate(elements) >= kFewestElements;
}

struct Formula {
  ExprId value;
  /// The large buffers that the late kernel does not read yet.
  std::set<BufferId> further;
};

/// The statement's value, in terms of what `late` reads as far as that goes.
std::optional<Formula> formula_for(Plan& plan, const Kernel& own, const Statement& statement,
                                   const Step& late) {
  ExprPool& exprs = plan.exprs;
  IdMap<ExprId> images;
  std::vector<const Statement*> all;
  for (const Stage& stage : own.stages) {
    for (const Statement& each : stage.statements) all.push_back(&each);
  }
  for (const Statement* earlier : all) {
    if (earlier == &statement) break;
    if (earlier->kind == Statement::Kind::assign && earlier->domain == statement.domain &&
        (!ir::contains(late.reads, earlier->buffer) || plan.buffers[earlier->buffer].is_private()))
      images.insert(load_of(plan, earlier->buffer, earlier->offset),
                    substituted(exprs, *earlier, images).value);
  }
  Formula formula{substituted(exprs, statement, images).value};
  std::int64_t cost = 0;
  for (const ExprId id : exprs.closure({formula.value})) cost += cost_of(exprs[id]);
  for (const Expr* load : loads_in(exprs, {formula.value})) {
    const Buffer& source = plan.buffers[load->buffer];
    if (source.is_private()) return std::nullopt;
    if (is_large(source) && !ir::contains(late.reads, load->buffer))
      formula.further.insert(load->buffer);
  }
  return cost <= kLargestCost ? std::optional(formula) : std::nullopt;
}

/// Whether `late` reads each element where a formula could stand for it.
bool can_recompute(Plan& plan, const Statement& statement, const Step& late) {
  const ExprId load = load_of(plan, statement.buffer, statement.offset);
  const auto reads_in_step = [&](const Stage& stage) {
    const auto is_elsewhere = [&](const Expr* other) {
      return other->buffer == statement.buffer &&
             (other->offset != statement.offset || stage.domain != statement.domain);
    };
    return std::ranges::none_of(loads_in(plan.exprs, stage.roots()), is_elsewhere) &&
           !compares(plan.exprs, stage, load);
  };
  return late.is_kernel() && !late.kernel.has_product() &&
         std::ranges::all_of(late.kernel.stages, reads_in_step);
}

void recompute_in(Plan& plan, const Statement& statement, ExprId formula, Step& late) {
  IdMap<ExprId> images;
  images[load_of(plan, statement.buffer, statement.offset)] = formula;
  for (Stage& stage : late.kernel.stages) {
    for (Statement& each : stage.statements) each = substituted(plan.exprs, each, images);
  }
  late = step_of(plan, std::move(late.kernel));
}

/// A value that no other kernel reads any more lives in registers, or for the length of its row.
void keep_within(Plan& plan, const Kernel& kernel, const Stage& own, const Statement& statement) {
  const auto reads_later = [&](const Stage& stage) {
    return &stage != &own && std::ranges::count(loads_in(plan.exprs, stage.roots()),
                                                statement.buffer, &Expr::buffer) > 0;
  };
  Buffer& buffer = plan.buffers[statement.buffer];
  buffer.home = Buffer::Home::none;
  if (std::ranges::none_of(kernel.stages, reads_later)) return;
  buffer.home = Buffer::Home::kernel;
  buffer.elements = statement.offset.stride(kernel.depth - 1);
}

void drop_unread(Plan& plan, Step& step) {
  for (Stage& stage : step.kernel.stages) {
    for (auto i = std::ssize(stage.statements); i-- > 0;) {
      const BufferId id = stage.statements[i].buffer;
      if (plan.buffers[id].home == Buffer::Home::none &&
          std::ranges::count(loads_in(plan.exprs, stage.roots()), id, &Expr::buffer) == 0)
        stage.statements.erase(stage.statements.begin() + i);
    }
  }
  std::erase_if(step.kernel.stages, [](const Stage& stage) { return stage.statements.empty(); });
  step = step_of(plan, std::move(step.kernel));
}

/// Gives whether no later step reads the statement's buffer any more.
bool recompute_where_it_pays(Plan& plan, Block& block, IdMap<Users>& users, int position,
                             const Statement& statement) {
  const auto is_overwritten = [&](const Expr* load) {
    const std::vector<int>& writers = users[load->buffer].writers;
    return !writers.empty() && writers.back() > position;
  };
  const std::int64_t bytes = bytes_of(plan.buffers[statement.buffer]);
  std::int64_t saved = bytes;
  bool is_needed = false;
  std::map<int, Formula> formulas;
  for (const int reader : users[statement.buffer].readers) {
    if (reader <= position) continue;
    const std::optional<Formula> formula =
        can_recompute(plan, statement, block[reader])
            ? formula_for(plan, block[position].kernel, statement, block[reader])
            : std::nullopt;
    if (!formula || std::ranges::any_of(loads_in(plan.exprs, {formula->value}), is_overwritten)) {
      is_needed = true;
      continue;
    }
    saved += bytes;
    for (const BufferId id : formula->further) saved -= bytes_of(plan.buffers[id]);
    formulas.emplace(reader, *formula);
  }
  is_needed = is_needed || saved <= 0;
  for (const auto& [reader, formula] : formulas) {
    if (!is_needed || formula.further.empty())
      recompute_in(plan, statement, formula.value, block[reader]);
  }
  return !is_needed;
}

}  // namespace

void recompute_for_late_loops(Plan& plan, Block& block, const IsTemporary& is_temporary) {
  IdMap<Users> users = users_in(block);
  int next_product = static_cast<int>(block.size());
  for (int position = next_product - 1; position >= 0; --position) {
    const Step& step = block[position];
    if (step.is_lone_product()) next_product = position;
    if (!is_plain_loop(step)) continue;
    const Stage& stage = step.kernel.stages[0];
    for (const Statement& statement : std::views::reverse(stage.statements)) {
      const BufferId id = statement.buffer;
      const auto& [writers, readers] = users[id];
      const bool has_one_late_reader =
          readers.size() == 2 && readers[0] == position && readers[1] > next_product;
      if (!has_one_late_reader || !is_candidate(plan, statement, writers, is_temporary)) continue;
      Step& late = block[readers[1]];
      if (!is_plain_loop(late) || !can_recompute(plan, statement, late)) continue;
      const std::optional<Formula> formula = formula_for(plan, step.kernel, statement, late);
      if (!formula || !formula->further.empty()) continue;
      recompute_in(plan, statement, formula->value, late);
      plan.buffers[id].home = Buffer::Home::none;
    }
  }
}

void recompute_to_save_bytes(Plan& plan, Block& block, const IsTemporary& is_temporary) {
  IdMap<Users> users = users_in(block);
  for (int position = 0; position < std::ssize(block); ++position) {
    Step& step = block[position];
    bool has_dropped = false;
    for (const Stage& stage : step.kernel.stages) {
      for (const Statement& statement : stage.statements) {
        if (!is_candidate(plan, statement, users[statement.buffer].writers, is_temporary) ||
            !recompute_where_it_pays(plan, block, users, position, statement))
          continue;
        keep_within(plan, step.kernel, stage, statement);
        has_dropped = true;
      }
    }
    if (has_dropped) drop_unread(plan, step);
  }
  std::erase_if(block,
                [](const Step& step) { return step.is_kernel() && step.kernel.stages.empty(); });
}

}  // namespace croton::passes
