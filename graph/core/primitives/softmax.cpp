// softmax, log_softmax and logsumexp: composites that the stabilising rules know by name.

#include <cmath>

#include "croton/operators.hpp"
#include "ir/coerce.hpp"
#include "ir/verify.hpp"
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
  const std::vector<int>& axes = attributes.typed.get<AxisList>().axes;
  const Shifted x(inputs[0], axes);
  const Tensor scale = spread(1 / x.total, inputs[0].shape(), axes);
  return {cast(x.exponentials * scale, inputs[0].dtype())};
}

Tensors decompose_log_softmax(const Tensors& inputs, const Attributes& attributes) {
  const std::vector<int>& axes = attributes.typed.get<AxisList>().axes;
  const Shifted x(inputs[0], axes);
  const Tensor offset = spread(x.log_total(axes), inputs[0].shape(), axes);
  return {cast(x.values - offset, inputs[0].dtype())};
}

Tensors decompose_logsumexp(const Tensors& inputs, const Attributes& attributes) {
  const std::vector<int>& axes = attributes.typed.get<AxisList>().axes;
  const Shifted x(inputs[0], axes);
  return {cast(x.log_total(axes) + x.shift, inputs[0].dtype())};
}

/// softmax(x) times a factor per row.
Tensor weighted_softmax(const Reverse& reverse, const Tensor& factors, const ScalarOp& product) {
  const Tensor& x = reverse.input();
  const std::vector<int>& axes = axes_of(reverse.node);
  return map(product, {spread(factors, x.shape(), axes),
                       make_composite(kSoftmax, {x}, {AxisList{axes}})[0]});
}

/// A gradient that must sum to 0 along each row. Where one probability rounds to 1, its own element
/// has cancelled; in float64, the others' sum restores it.
Tensor balanced(const Reverse& reverse, const Tensor& gradient) {
  if (gradient.dtype() != float64) return gradient;
  const Tensor excess = reduce(kAdd, gradient, axes_of(reverse.node));
  return gradient - weighted_softmax(reverse, excess, chain_product(reverse.zeros));
}

Tensors reverse_softmax(Reverse& reverse) {
  const std::vector<int>& axes = axes_of(reverse.node);
  const ScalarOp& product = chain_product(reverse.zeros);
  const Tensor mean = reduce(kAdd, map(product, {reverse.cotangent(), reverse.output()}), axes);
  const Tensor centred = reverse.cotangent() - spread(mean, reverse.output().shape(), axes);
  return {balanced(reverse, map(product, {centred, reverse.output()}))};
}

Tensors reverse_log_softmax(Reverse& reverse) {
  const Tensor total = reduce(kAdd, reverse.cotangent(), axes_of(reverse.node));
  return {balanced(reverse, reverse.cotangent() -
                                weighted_softmax(reverse, total, chain_product(reverse.zeros)))};
}

/// A row of minus infinities has no softmax, but may have no part in the cost either.
Tensors reverse_logsumexp(Reverse& reverse) {
  return {weighted_softmax(reverse, reverse.cotangent(), kMaskedChain)};
}

template <bool DropsAxes>
bool fits_along_axes(const Node& node) {
  return fits_along(node, axes_of(node), DropsAxes);
}

constexpr Primitive along_axes(std::string_view name, decltype(Primitive::reverse) reverse,
                               decltype(Primitive::decompose) decompose,
                               decltype(Primitive::fits) fits) {
  return {.name = name,
          .op = Op::composite,
          .reverse = reverse,
          .batch = batch_by_shifting_axes,
          .decompose = decompose,
          .read = Typed::read<AxisList>,
          .fits = fits};
}

}  // namespace

constinit const Primitive kSoftmax =
    along_axes("softmax", reverse_softmax, decompose_softmax, fits_along_axes<false>);
constinit const Primitive kLogSoftmax =
    along_axes("log_softmax", reverse_log_softmax, decompose_log_softmax, fits_along_axes<false>);
constinit const Primitive kLogSumExp =
    along_axes("logsumexp", reverse_logsumexp, decompose_logsumexp, fits_along_axes<true>);
const Savable kSavable{&kSoftmax, &kLogSoftmax, &kLogSumExp};

}  // namespace croton::ir
