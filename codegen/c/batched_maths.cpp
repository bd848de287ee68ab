#include "c/batched_maths.hpp"

namespace croton::codegen {

using namespace passes;

namespace {

/// Fewer are faster one by one, since a vector has to be put together in memory.
constexpr std::size_t kSmallestBatch = 3;

struct Batch {
  std::vector<ExprId> operands;
  std::vector<ExprId> calls;
};

/// A sine and a cosine share nearly all their work, so they come together.
std::string_view family_of(const Expr& expr) {
  constexpr std::string_view kVectorized[] = {"exp", "expm1", "log", "log1p", "tanh", "erf", "sin"};
  if (expr.op == nullptr || !is_floating(expr.dtype)) return {};
  const std::string_view name = expr.op->name == "cos" ? "sin" : expr.op->name;
  return std::ranges::count(kVectorized, name) > 0 ? name : std::string_view();
}

/// A function of (y, cosines, x, count), which works on whole vectors.
std::string define_batch(Unit& unit, std::string_view family, DType dtype) {
  const Lanes lanes = dtype == float64 ? Lanes::of64 : Lanes::of32;
  const auto function = [&](std::string_view name) {
    return unit.support.function(name, dtype, lanes);
  };
  std::string stores = fmt::format("{}(y + i, {}(v), {});\n", function("store"), function(family),
                                   Support::lane_count(lanes));
  if (family == "sin")
    stores += fmt::format("{}(cosines + i, {}(v), {});\n", function("store"), function("cos"),
                          Support::lane_count(lanes));
  const std::string type = unit.support.type(dtype, Lanes::one);
  std::string name = fmt::format("ct_batch_{}_{}", family, type);
  unit.outlined[name] = indented(fmt::format(
      "CT_OUTLINED void {0}({1} *y, {1} *cosines, const {1} *x, int count) {{\n(void)cosines;\n"
      "for (int i = 0; i < count; i += {2}) {{\nconst {3} v = {4}(x + i, {2});\n{5}}}\n}}\n",
      name, type, Support::lane_count(lanes), unit.support.type(dtype, lanes), function("load"),
      stores));
  return name;
}

}  // namespace

void batch_maths(Unit& unit, const Stage& stage, ValueWriter& values, std::string& code) {
  std::unordered_map<BufferId, const Statement*> writers;
  std::unordered_map<ExprId, int> depths;
  std::map<std::tuple<int, std::string_view, DType>, Batch> batches;
  for (const Statement& statement : stage.statements) {
    for (const ExprId id : unit.plan.exprs.closure(statement.roots())) {
      const Expr& expr = unit.plan.exprs[id];
      const auto [entry, is_new] = depths.emplace(id, 0);
      if (!is_new) continue;
      int depth = writers.contains(expr.buffer) ? depths.at(writers[expr.buffer]->value) : 0;
      for (const ExprId operand : expr.operands) depth = std::max(depth, depths.at(operand));
      for (const auto& [lookup, stride] : expr.offset.lookups)
        depth = std::max(depth, depths.at(lookup));
      const std::string_view family = family_of(expr);
      entry->second = depth + (family.empty() ? 0 : 1);
      if (family.empty()) continue;
      Batch& batch = batches[{depth, family, expr.dtype}];
      batch.calls.push_back(id);
      if (!ir::contains(batch.operands, expr.operands[0]))
        batch.operands.push_back(expr.operands[0]);
    }
    writers[statement.buffer] = &statement;
  }
  for (const auto& [key, batch] : batches) {
    if (batch.operands.size() < kSmallestBatch) continue;
    const auto [depth, family, dtype] = key;
    std::vector<std::string> operands;
    operands.reserve(batch.operands.size());
    for (const ExprId id : batch.operands) operands.push_back(values.value(id).name);
    // Room for whole vectors of any width.
    const std::string lanes = Support::lane_count(dtype == float64 ? Lanes::of64 : Lanes::of32);
    const std::string name = values.new_name();
    code += fmt::format(
        "{0} {1}_x[({2} + {3} - 1) / {3} * {3}] = {{{4}}};\n{0} {1}[2][sizeof {1}_x / sizeof "
        "*{1}_x];\n{5}({1}[0], {1}[1], {1}_x, {2});\n",
        values.type(dtype, false), name, operands.size(), lanes, join(operands),
        define_batch(unit, family, dtype));
    for (const ExprId id : batch.calls) {
      const Expr& expr = unit.plan.exprs[id];
      const auto lane =
          std::ranges::find(batch.operands, expr.operands[0]) - batch.operands.begin();
      values.bind(id,
                  {fmt::format("{}[{}][{}]", name, expr.op->name == "cos" ? 1 : 0, lane), dtype});
    }
  }
}

}  // namespace croton::codegen
