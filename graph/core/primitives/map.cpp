// A scalar operation, applied to every element.

#include <array>
#include <cmath>

#include "complex/parts.hpp"
#include "croton/operators.hpp"
#include "ir/coerce.hpp"
#include "primitives/core.hpp"
#include "rules/pattern.hpp"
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

/// NaN where a guarded product let a zero win that is only there by chance, and else 0. The slope
/// of cos(sqrt(x)) at 0 is such a product, and is not 0.
Tensor lost_limit(const Reverse& reverse, const Tensor& partial) {
  const Tensor& cotangent = reverse.cotangents[0];
  const Tensor is_used = reverse.usage() != 0;
  const Tensor plain =
      map(kChain, {cotangent, stretch(cast(partial, cotangent.dtype()), cotangent.shape())});
  return where(is_used & (plain != plain), NAN, zeros_of(type_of(cotangent)));
}

Tensor guarded_product(const Reverse& reverse, int index, const Tensor& partial) {
  const Node& node = reverse.node;
  if (has_kink(node)) {
    const Tensor at_kink = reverse.output() == 0;
    return times_kinked(reverse, index, reverse.cotangent(), reverse.usage(),
                        is_map(node, "abs") ? partial : where(at_kink, 0, partial), at_kink);
  }
  const Tensor product = times_partial(reverse.cotangent(), partial, needs_guard(reverse, index));
  // Such a zero beats a root's slope. A select keeps it apart from one by chance, in forward mode
  // too.
  if (weighs_root(reverse) || (reverse.is_steep && is_scaled_by_data(reverse, index)))
    return where(partial == 0, 0, product);
  const bool may_hide = node_of(product).attributes.scalar == &kMaskedChain &&
                        needs_guard(reverse, index) && !uniform_value(partial) &&
                        may_lose_limit(reverse, index);
  return may_hide ? product + lost_limit(reverse, partial) : product;
}

Tensor chain_rule(const Reverse& reverse, int index, const Tensor& partial) {
  const Tensor product = guarded_product(reverse, index, partial);
  return is_steep(reverse.node) ? marked_steep(product) : product;
}

Tensors reverse_map(Reverse& reverse) {
  const ScalarOp& op = *reverse.node.attributes.scalar;
  Tensors cotangents(reverse.node.inputs.size());
  if (op.partials == nullptr) return cotangents;
  const Tensors partials = op.partials(reverse.node.inputs, reverse.output());
  for (const int i : axis_range(op.arity)) {
    if (!reverse.wanted[i] || !partials[i].defined()) continue;
    cotangents[i] = cast(chain_rule(reverse, i, partials[i]), reverse.input(i).dtype());
  }
  reverse.raise_zeros(op.selects);
  return cotangents;
}

}  // namespace

const Primitive kMap{"map", Op::map, evaluate_map, reverse_map, batch_by_shifting_axes};
const Savable kSavable{&kMap};

Tensor map(const ScalarOp& op, Tensors operands) {
  Type type{op.gives_bool ? bool_ : operands.back().dtype(), operands[0].shape()};
  return make_node(kMap, std::move(operands), {.scalar = &op}, std::move(type));
}

Tensor cast(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (is_complex(x.dtype()) || is_complex(dtype)) return cast_complex(x, dtype);
  if (const std::optional<runtime::Number> value = uniform_value(x)) {
    return broadcast(literal(runtime::convert(*value, x.dtype(), dtype), dtype), x.shape());
  }
  return make_node(kMap, {x}, {.scalar = &kCast}, {dtype, x.shape()});
}

const ScalarOp& chain_product(Zeros zeros) {
  return zeros == Zeros::masked ? kMaskedChain : kChain;
}

}  // namespace croton::ir
