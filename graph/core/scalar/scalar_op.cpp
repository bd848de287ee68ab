#include "scalar/scalar_op.hpp"

#include <cmath>
#include <unordered_map>

#include "host/made_once.hpp"

namespace croton::ir {

using runtime::Number;

const ScalarOp* find_scalar_op(std::string_view name) {
  const auto& by_name = runtime::made_once([] {
    std::unordered_map<std::string_view, const ScalarOp*> rows;
    for (const auto table : {basic_ops(), elementary_ops(), special_ops()}) {
      for (const ScalarOp& op : table) rows.emplace(op.name, &op);
    }
    return rows;
  });
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

const ScalarOp& scalar_op(std::string_view name) {
  const ScalarOp* op = find_scalar_op(name);
  if (op == nullptr) fail<Error>("there is no scalar operation '{}'", name);
  return *op;
}

Number evaluate(const ScalarOp& op, std::span<const Number> operands, DType operand_type,
                DType result_type) {
  if (&op == &kCast) return runtime::convert(operands[0], operand_type, result_type);
  if (&op == &kWhere) return operands[operands[0].integer != 0 ? 1 : 2];
  const auto operand = [&](std::size_t i) { return i < operands.size() ? operands[i] : Number{}; };
  if (is_floating(operand_type)) {
    const double value = op.real.evaluate(operand(0).real, operand(1).real);
    return runtime::convert({.real = value}, float64, result_type);
  }
  const Integers values{operand(0).integer, operand(1).integer, operand(2).integer, operand_type};
  return runtime::narrow({.integer = op.integer.evaluate(values)}, result_type);
}

Number identity_of(const ScalarOp& op, DType dtype) {
  if (&op == &kAdd) return {};
  if (&op == &kMultiply) return {1, 1};
  if (dtype == bool_) return {.integer = static_cast<std::int64_t>(&op == &kMinimum)};
  return runtime::convert({.real = &op == &kMaximum ? -HUGE_VAL : HUGE_VAL}, float64,
                          real_type(dtype));
}

}  // namespace croton::ir
