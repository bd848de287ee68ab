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
  const Tensor offset = spread(log(x.total), inputs[0].shape(), attributes.axes);
  return {cast(x.values - offset, inputs[0].dtype())};
}

Tensors decompose_logsumexp(const Tensors& inputs, const Attributes& attributes) {
  const Shifted x(inputs[0], attributes.axes);
  return {cast(log(x.total) + x.shift, inputs[0].dtype())};
}

/// softmax(x) times a factor per row.
Tensor weighted_softmax(const Reverse& reverse, const Tensor& factors) {
  const Tensor& x = reverse.input();
  const std::vector<int>& axes = reverse.node.attributes.axes;
  return map(chain_product(reverse.zeros),
             {spread(factors, x.shape(), axes), make_composite(kSoftmax, {x}, {.axes = axes})[0]});
}

Tensors reverse_softmax(Reverse& reverse) {
  const std::vector<int>& axes = reverse.node.attributes.axes;
  const ScalarOp& product = chain_product(reverse.zeros);
  const Tensor mean = reduce(kAdd, map(product, {reverse.cotangent(), reverse.output()}), axes);
  const Tensor centred = reverse.cotangent() - spread(mean, reverse.output().shape(), axes);
  return {map(product, {centred, reverse.output()})};
}

Tensors reverse_log_softmax(Reverse& reverse) {
  const Tensor total = reduce(kAdd, reverse.cotangent(), reverse.node.attributes.axes);
  return {reverse.cotangent() - weighted_softmax(reverse, total)};
}

}  // namespace

const Primitive kSoftmax{"softmax",       Op::composite,          nullptr,
                         reverse_softmax, batch_by_shifting_axes, decompose_softmax};
const Primitive kLogSoftmax{"log_softmax",       Op::composite,          nullptr,
                            reverse_log_softmax, batch_by_shifting_axes, decompose_log_softmax};
const Primitive kLogSumExp{
    "logsumexp",
    Op::composite,
    nullptr,
    [](Reverse& r) -> Tensors { return {weighted_softmax(r, r.cotangent())}; },
    batch_by_shifting_axes,
    decompose_logsumexp};

}  // namespace croton::ir
