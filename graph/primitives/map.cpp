// A scalar operation, applied to every element.

#include <array>

#include "croton/operators.hpp"
#include "ir/coerce.hpp"
#include "primitives/core.hpp"
#include "rules/singularities.hpp"

namespace croton::ir {
namespace {

Arrays evaluate_map(const Evaluation& evaluation) {
  const Arrays& inputs = evaluation.inputs;
  const Array result = evaluation.result();
  std::array<runtime::Number, 3> operands;
  for (std::int64_t i = 0; i < result.size(); ++i) {
    for (std::size_t k = 0; k < inputs.size(); ++k) operands[k] = runtime::load(inputs[k], i);
    runtime::store(result, i,
                   evaluate(*evaluation.node.attributes.scalar, operands, inputs.back().dtype(),
                            result.dtype()));
  }
  return {result};
}

Tensor times_partial(const Tensor& cotangent, const Tensor& partial, bool keeps_zeros) {
  const Type& type = type_of(cotangent);
  if (partial.dtype() == bool_) return map(kWhere, {partial, cotangent, zeros_of(type)});
  if (is_filled_with(partial, 1)) return cotangent;
  if (is_filled_with(partial, -1)) return map(kNegative, {cotangent});
  const Tensor factor = stretch(cast(partial, type.dtype), type.shape);
  return map(keeps_zeros ? kMaskedChain : kChain, {cotangent, factor});
}

Tensors reverse_map(Reverse& reverse) {
  const ScalarOp& op = *reverse.node.attributes.scalar;
  Tensors cotangents(reverse.node.inputs.size());
  if (op.partials == nullptr) return cotangents;
  Tensors partials = op.partials(reverse.node.inputs, reverse.output());
  if (is_length(reverse.node)) partials[0] = where(reverse.output() == 0, 0, partials[0]);
  for (const int i : axis_range(op.arity)) {
    if (!reverse.wanted[i] || !partials[i].defined()) continue;
    cotangents[i] = cast(times_partial(reverse.cotangent(), partials[i], needs_guard(reverse, i)),
                         reverse.input(i).dtype());
  }
  reverse.raise_zeros(op.selects);
  if (flattens_singularity(reverse)) reverse.raise_zeros(Zeros::unused);
  return cotangents;
}

}  // namespace

const Primitive kMap{"map", Op::map, evaluate_map, reverse_map, batch_by_shifting_axes};

Tensor map(const ScalarOp& op, Tensors operands) {
  Type type{op.gives_bool ? bool_ : operands.back().dtype(), operands[0].shape()};
  return make_node(kMap, std::move(operands), {.scalar = &op}, std::move(type));
}

Tensor cast(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (const std::optional<runtime::Number> value = uniform_value(x)) {
    return broadcast(literal(runtime::convert(*value, x.dtype(), dtype), dtype), x.shape());
  }
  return make_node(kMap, {x}, {.scalar = &kCast}, {dtype, x.shape()});
}

const ScalarOp& chain_product(Zeros zeros) {
  return zeros == Zeros::masked ? kMaskedChain : kChain;
}

}  // namespace croton::ir
