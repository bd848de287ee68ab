#include <doctest/doctest.h>

#include <cmath>

#include "interpreter/interpreter.hpp"
#include "ir/build.hpp"
#include "passes.hpp"
#include "program/program.hpp"
#include "rules/stabilize.hpp"

namespace {

namespace ct = croton;
namespace ir = croton::ir;

const ir::Type kScalar{ct::float64, {}};

/// With `sealed`, no rule can see through the operands of any operation.
ct::Tensor build(const ir::Pattern& pattern, const ct::Tensors& variables, bool sealed) {
  if (pattern.slot >= 0) return variables[pattern.slot];
  if (pattern.op == nullptr) return ir::filled(kScalar, pattern.number);
  ct::Tensors operands;
  for (const ir::Pattern& operand : pattern.operands) {
    operands.push_back(build(operand, variables, sealed));
    if (sealed) operands.back() = ir::map(ir::scalar_op("stop_gradient"), {operands.back()});
  }
  if (pattern.op == &ir::kWhere) operands[0] = ir::cast(operands[0], ct::bool_);
  return ir::map(*pattern.op, operands);
}

/// Compares both sides at every pair of the values, and checks that the rule fires.
void check_rule(const ir::Rule& rule, const std::vector<double>& values) {
  CAPTURE(std::string(rule.name));
  const ct::Tensors variables{ir::placeholder(kScalar), ir::placeholder(kScalar),
                              ir::placeholder(kScalar)};
  CHECK(ir::RuleSet({&rule, 1})
            .apply(ir::pointer_of(build(rule.before, variables, false)))
            .defined());
  const ir::Interpreter sides(ir::to_core(
      {variables, {build(rule.before, variables, true), build(rule.after, variables, true)}}));
  for (const double x : values) {
    for (const double y : values) {
      ir::SizeMap sizes;
      const ir::Arrays results =
          sides.run({ct::Array::scalar(x), ct::Array::scalar(y), ct::Array::scalar(0.3)}, sizes);
      const double before = results[0].values<double>()[0];
      const double after = results[1].values<double>()[0];
      CAPTURE(x);
      CAPTURE(y);
      if (std::isnan(before)) {
        // Only a stabilising rule may find a value where the plain form has none.
        CHECK((std::isnan(after) || (rule.cost == ir::Fp::stabilizing && !std::isfinite(x + y))));
      } else if (rule.cost == ir::Fp::exact) {
        CHECK(before == after);
        CHECK(std::signbit(before) == std::signbit(after));
      } else {
        CHECK((before == after || std::fabs(before - after) <= 1e-12 * std::fabs(before)));
      }
    }
  }
}

}  // namespace

TEST_CASE("every rule keeps the value, on NaN, infinities and signed zeros too") {
  const std::vector<double> values{-1.7, -0.3, -0.0, 0.0, 0.4, 1.0, 1.9, -HUGE_VAL, HUGE_VAL, NAN};
  for (const ir::Rule& rule : ir::stabilizing_rules()) check_rule(rule, values);
  for (const ir::Rule& rule : ct::passes::algebraic_rules()) check_rule(rule, values);
}
