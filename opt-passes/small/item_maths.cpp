#include "ir/verify.hpp"
#include "rules/pattern.hpp"
#include "small/items.hpp"

namespace croton::passes {

using namespace ir;

namespace {

bool subtracts(const ScalarOp& op) { return &op == &kSubtract || op.name == "unfused_subtract"; }

bool is_negated(const Tensor& x) { return node_of(x).attributes.scalar == &kNegative; }

bool is_number(const Tensor& x) { return op_of(x) == Op::constant && x.ndim() == 0; }

}  // namespace

Tensor ItemMaths::unique(const Tensor& item) {
  const Op op = op_of(item);
  // A view that changes nothing gives its source, which may be of any kind.
  const bool is_own = op == Op::constant || op == Op::map || op == Op::concatenate || is_view(op);
  return is_own ? output_of(table_.unique(pointer_of(item))) : item;
}

Tensor ItemMaths::number(runtime::Number value, DType dtype, bool is_structural) {
  const bool is_zero = is_floating(dtype) && value.real == 0 && !std::signbit(value.real);
  return is_structural && is_zero ? nothing(dtype) : unique(literal(value, dtype));
}

Tensor ItemMaths::vector_of(const Tensors& scalars) {
  const auto is_first = [&](const Tensor& scalar) { return scalar.is(scalars[0]); };
  if (std::ranges::all_of(scalars, is_first)) return scalars[0];
  if (std::ranges::all_of(scalars, is_number)) {
    const Array values = Array::empty(scalars[0].dtype(), {std::ssize(scalars)});
    for (std::int64_t i = 0; i < values.size(); ++i)
      runtime::store(values, i, *uniform_value(scalars[i]));
    return unique(constant_node(values));
  }
  Tensors pieces;
  for (const Tensor& scalar : scalars) pieces.push_back(unique(reshape(scalar, {1})));
  return unique(concatenate(pieces, 0));
}

/// Signs move outwards until a sum takes them in, so that `-a * b` and `a * b` share their work.
Tensor ItemMaths::with_signs_outside(const ScalarOp& op, const Tensors& operands) {
  const DType dtype = operands[0].dtype();
  const auto negated = [&](const Tensor& x) { return apply(kNegative, {x}, dtype); };
  if (&op == &kNegative) return is_negated(operands[0]) ? node_of(operands[0]).inputs[0] : Tensor();
  for (int i = 0; is_product(&op, dtype) && i < 2; ++i) {
    const Tensor& other = operands[1 - i];
    if (is_filled_with(operands[i], 1)) return other;
    if (is_filled_with(operands[i], -1)) return negated(other);
    if (is_negated(operands[i])) return negated(apply(op, {negated(operands[i]), other}, dtype));
  }
  if (&op != &kAdd && &op != &kSubtract) return {};
  const auto& [a, b] = std::pair(operands[0], operands[1]);
  if (is_negated(b)) return apply(&op == &kAdd ? kSubtract : kAdd, {a, negated(b)}, dtype);
  if (!is_negated(a)) return {};
  return &op == &kAdd ? apply(kSubtract, {b, negated(a)}, dtype)
                      : negated(apply(kAdd, {negated(a), b}, dtype));
}

Tensor ItemMaths::apply(const ScalarOp& op, const Tensors& operands, DType dtype) {
  if (is_floating(operands.back().dtype()) && dtype == operands.back().dtype()) {
    // 0 - x is not -x where x is 0.
    const bool keeps_zero = subtracts(op) && is_nothing(operands[0]) && !is_nothing(operands[1]);
    if (Tensor simpler =
            keeps_zero ? Tensor() : absent_.drop(subtracts(op) ? kSubtract : op, operands);
        simpler.defined())
      return simpler.ndim() > 0 && uniform_value(simpler) ? nothing(dtype) : simpler;
    if (Tensor simpler = with_signs_outside(op, operands); simpler.defined()) return simpler;
  }
  if (std::ranges::all_of(operands, is_number)) {
    std::vector<runtime::Number> values;
    for (const Tensor& operand : operands) values.push_back(*uniform_value(operand));
    return number(evaluate(op, values, operands.back().dtype(), dtype), dtype, false);
  }
  if (&op == &kWhere && is_number(operands[0]))
    return operands[uniform_value(operands[0])->integer != 0 ? 1 : 2];
  const Shape shape = std::ranges::max(operands, {}, &Tensor::ndim).shape();
  Tensors spread;
  for (const Tensor& operand : operands)
    spread.push_back(operand.shape() == shape ? operand : unique(broadcast(operand, shape)));
  ++made;
  return unique(&op == &kCast ? cast(spread[0], dtype) : map(op, spread));
}

Tensor ItemMaths::combine(const ScalarOp& op, Tensors terms) {
  const DType dtype = terms[0].dtype();
  if (&op == &kAdd) std::erase_if(terms, [&](const Tensor& term) { return is_nothing(term); });
  if (terms.empty()) return nothing(dtype);
  // A few terms in a row become fused multiply-adds.
  constexpr std::size_t kInRow = 8;
  while (terms.size() > 1) {
    Tensors sums;
    for (std::size_t i = 0; i < terms.size(); ++i) {
      if (i % kInRow == 0) sums.push_back(terms[i]);
      if (i % kInRow != 0) sums.back() = apply(op, {sums.back(), terms[i]}, dtype);
    }
    terms = std::move(sums);
  }
  return terms[0];
}

}  // namespace croton::passes
