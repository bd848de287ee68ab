// softmax, log_softmax and logsumexp: composites that the stabilising rules know by name.

#include <cmath>

#include "croton/operators.hpp"
#include "ir/coerce.hpp"
#include "primitives/core.hpp"

namespace croton::ir {
namespace {

Tensor exp(const Tensor& x) { return elementwise("exp", {x}); }
Tensor log(const Tensor& x) { return elementwise("log", {x}); }

/// The steps that the three share, in a type wide enough to sum in.
struct Shifted {
  Shifted(const Tensor& input, const std::vector<int>& axes) {
    const Tensor x = runtime::is_half(input.dtype()) ? cast(input, float32) : input;
    // Subtracting an infinite maximum would give NaN where there is an answer.
    const Tensor largest = reduce(kMaximum, x, axes);
    shift = where(elementwise("abs", {largest}) == HUGE_VAL, 0, largest);
    values = x - spread(shift, x.shape(), axes);
    exponentials = exp(values);
    total = reduce(kAdd, exponentials, axes);
  }

  /// In float64, the terms that are lost beside the largest one's 1 still count.
  Tensor log_total(const std::vector<int>& axes) const {
    if (values.dtype() != float64) return log(total);
    const Tensor is_peak = values == 0;
    const Tensor rest = reduce(kAdd, where(is_peak, 0, exponentials), axes);
    return elementwise("log1p", {rest + (reduce(kAdd, cast(is_peak, float64), axes) - 1)});
  }

  Tensor shift;
  Tensor values;
  Tensor exponentials;
  Tensor total;
};

Tensors decompose_softmax(const Tensors& inputs, const Attributes& attributes) {
  const Shifted x(inputs[0], attributes.axes);
  const Tensor scale = spread(1 / x.total, inputs[0].shape(), attributes.axes);
  return {cast(x.exponentials * scale, inputs[0].dtype())};
}

Tensors decompose_log_softmax(const Tensors& inputs, const Attributes& attributes) {
  const Shifted x(inputs[0], attributes.axes);
  const Tensor offset = spread(x.log_total(attributes.axes), inputs[0].shape(), attributes.axes);
  return {cast(x.values - offset, inputs[0].dtype())};
}

Tensors decompose_logsumexp(const Tensors& inputs, const Attributes& attributes) {
  const Shifted x(inputs[0], attributes.axes);
  return {cast(x.log_total(attributes.axes) + x.shift, inputs[0].dtype())};
}

/// softmax(x) times a factor per row.
Tensor weighted_softmax(const Reverse& reverse, const Tensor& factors, const ScalarOp& product) {
  const Tensor& x = reverse.input();
  const std::vector<int>& axes = reverse.node.attributes.axes;
  return map(product,
             {spread(factors, x.shape(), axes), make_composite(kSoftmax, {x}, {.axes = axes})[0]});
}

/// A gradient that must sum to 0 along each row. Where one probability rounds to 1, its own element
/// has cancelled; in float64, the others' sum restores it.
Tensor balanced(const Reverse& reverse, const Tensor& gradient) {
  if (gradient.dtype() != float64) return gradient;
  const Tensor excess = reduce(kAdd, gradient, reverse.node.attributes.axes);
  return gradient - weighted_softmax(reverse, excess, chain_product(reverse.zeros));
}

Tensors reverse_softmax(Reverse& reverse) {
  const std::vector<int>& axes = reverse.node.attributes.axes;
  const ScalarOp& product = chain_product(reverse.zeros);
  const Tensor mean = reduce(kAdd, map(product, {reverse.cotangent(), reverse.output()}), axes);
  const Tensor centred = reverse.cotangent() - spread(mean, reverse.output().shape(), axes);
  return {balanced(reverse, map(product, {centred, reverse.output()}))};
}

Tensors reverse_log_softmax(Reverse& reverse) {
  const Tensor total = reduce(kAdd, reverse.cotangent(), reverse.node.attributes.axes);
  return {balanced(reverse, reverse.cotangent() -
                                weighted_softmax(reverse, total, chain_product(reverse.zeros)))};
}

/// A row of minus infinities has no softmax, but may have no part in the cost either.
Tensors reverse_logsumexp(Reverse& reverse) {
  return {weighted_softmax(reverse, reverse.cotangent(), kMaskedChain)};
}

}  // namespace

const Primitive kSoftmax{"softmax",       Op::composite,          nullptr,
                         reverse_softmax, batch_by_shifting_axes, decompose_softmax};
const Primitive kLogSoftmax{"log_softmax",       Op::composite,          nullptr,
                            reverse_log_softmax, batch_by_shifting_axes, decompose_log_softmax};
const Primitive kLogSumExp{"logsumexp",       Op::composite,          nullptr,
                           reverse_logsumexp, batch_by_shifting_axes, decompose_logsumexp};

}  // namespace croton::ir
