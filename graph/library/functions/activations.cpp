#include "croton/activations.hpp"

#include "croton/elementwise.hpp"
#include "croton/manipulation.hpp"
#include "croton/reductions.hpp"
#include "croton/special.hpp"
#include "functions/arguments.hpp"
#include "primitives/core.hpp"

namespace croton {

using namespace functions;

namespace {

Tensor normalized(const char* name, const ir::Primitive& composite, const Operand& x,
                  const Axes& axis) {
  const ir::PublicCall call(name, x.site());
  const DType dtype = ir::quotient_type(x.dtype());
  const Tensor values = ir::convert(x, ir::working_type(dtype));
  return ir::cast(
      ir::make_composite(composite, {values}, {ir::AxisList{sorted_axes(axis, x.ndim())}})[0],
      dtype);
}

}  // namespace

Tensor relu(const Operand& x) { return ir::elementwise("relu", {x}, x.site()); }

Tensor leaky_relu(const Operand& x, LeakyReluOptions options) {
  const ir::PublicCall call("leaky_relu", x.site());
  const Tensor values = ir::as_floating(x);
  if (options.negative_slope == 0) return relu(values);
  // Choosing the slope, not the product, keeps masks out of the gradient.
  return values * where(values > 0, 1, ir::filled({values.dtype(), {}}, options.negative_slope));
}

Tensor elu(const Operand& x, EluOptions options) {
  const ir::PublicCall call("elu", x.site());
  const Tensor values = ir::as_floating(x);
  return where(values > 0, values, options.alpha * expm1(values));
}

Tensor silu(const Operand& x) {
  const ir::PublicCall call("silu", x.site());
  const Tensor values = ir::as_floating(x);
  // The limit at minus infinity is 0.
  return ir::map(ir::kMaskedChain, {values, sigmoid(values)});
}

Tensor softmax(const Operand& x, const SoftmaxOptions& options) {
  return normalized("softmax", ir::kSoftmax, x, options.axis);
}
Tensor log_softmax(const Operand& x, const SoftmaxOptions& options) {
  return normalized("log_softmax", ir::kLogSoftmax, x, options.axis);
}

Tensor cross_entropy(const Operand& logits, const Operand& labels) {
  const ir::PublicCall call("cross_entropy", logits.site());
  require_rank_at_least(logits, 1);
  const std::string message = fmt::format("labels of {} do not fit logits of {}",
                                          ir::describe(labels), ir::describe(logits));
  const DType dtype = ir::quotient_type(ir::common_type({logits, labels}));
  const Tensor surprise = -log_softmax(ir::convert(logits, ir::working_type(dtype)));
  const int last = logits.ndim() - 1;

  Tensor terms;
  if (is_floating(labels.dtype())) {
    // A class of probability 0 adds nothing, even if its logit is -infinity.
    const Tensor weights = ir::convert(labels, surprise.dtype());
    terms = ir::map(ir::kMaskedChain, {ir::conform(weights, logits.shape(), message), surprise});
  } else {
    require_integers(labels, "labels that are not probabilities");
    const Tensor given = ir::conform(labels, ir::part(logits.shape(), 0, last), message);
    const Tensor chosen =
        where(given < 0, -1, ir::checked_index(maximum(given, 0), logits.shape(last)));
    terms = where(ir::iota(logits.shape(), last) == expand_dims(chosen, last), surprise, 0);
  }
  return ir::cast(sum(terms, {.axis = last}), dtype);
}

}  // namespace croton
