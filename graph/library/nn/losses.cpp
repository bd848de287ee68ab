#include "croton/nn/losses.hpp"

#include <cmath>

#include "croton/activations.hpp"
#include "croton/elementwise.hpp"
#include "croton/manipulation.hpp"
#include "croton/reductions.hpp"
#include "croton/special.hpp"
#include "nn/parts.hpp"

namespace croton::nn {
namespace {

/// The mean divides by `count` if that is defined.
Tensor reduced(const Tensor& losses, const std::string& reduction, const Tensor& count = {}) {
  if (reduction == "none") return losses;
  if (reduction == "sum") return sum(losses);
  if (reduction != "mean") {
    ir::fail<Error>("reduction must be 'mean', 'sum' or 'none', not '{}'", reduction);
  }
  // A batch in which nothing counts must not make the weights NaN.
  return count.defined() ? sum(losses) / where(count == 0, 1, count) : mean(losses);
}

Tensor predictions(const Tensor& input) { return widened(ir::as_floating(input)); }

Tensor target_of(const Tensor& target, const Shape& shape, const Tensor& input) {
  if (ir::is_weak(target)) return ir::stretch(target, shape);
  return ir::conform(target, shape,
                     fmt::format("the target {} does not fit the input {}", ir::describe(target),
                                 ir::describe(input)));
}

/// The input and the target, in the input's working type.
std::pair<Tensor, Tensor> paired(const Tensor& input, const Tensor& target) {
  const Tensor x = predictions(input);
  return {x, ir::convert(target_of(target, x.shape(), input), x.dtype())};
}

/// `x`, unless an element is below 0 or above 1.
Tensor probabilities(const Tensor& x, const char* message) {
  return ir::after(x, {ir::check(~any((x < 0) | (x > 1)), message)});
}

/// Reads one log probability from each row. A row whose label is -1 counts for nothing.
Tensor picked_loss(const Tensor& rows, const Tensor& labels, const Tensor& weight,
                   const std::string& reduction) {
  const Tensor classes = maximum(labels, 0);
  Tensors places;
  for (const int axis : ir::axis_range(labels.ndim()))
    places.push_back(ir::iota(labels.shape(), axis));
  const Tensor surprise = -ir::gather(rows, ir::joined(places, {classes}));
  const Tensor shares = weight.defined() ? where(labels >= 0, ir::gather(weight, {classes}), 0)
                                         : ir::cast(labels >= 0, rows.dtype());
  return reduced(ir::map(ir::kMaskedChain, {shares, surprise}), reduction, sum(shares));
}

Tensor class_loss(const Tensor& input, const Tensor& target, const ClassLossOptions& options,
                  bool takes_logits) {
  functions::require_rank_at_least(input, 1);
  require_fraction("label_smoothing", options.label_smoothing);
  const int last = input.ndim() - 1;
  const int axis = ir::normal_axis(options.axis, input.ndim());
  const Tensor rows = ir::move_axis(predictions(input), axis, last);
  const Tensor surprise = -(takes_logits ? log_softmax(rows) : rows);
  const DType dtype = rows.dtype();
  const Size& classes = rows.shape(last);
  Tensor weight;
  if (options.weight.defined()) {
    weight =
        ir::conform(ir::convert(options.weight, dtype), {classes},
                    fmt::format("weight {} must hold one per class", ir::describe(options.weight)));
  }

  Tensor truth;
  Tensor counts;
  if (is_floating(target.dtype())) {
    truth = ir::move_axis(paired(input, target).second, axis, last);
  } else {
    functions::require_integers(target, "labels that are not probabilities");
    const Tensor labels = target_of(target, ir::part(rows.shape(), 0, last), input);
    const Tensor chosen = where(labels < 0, -1, ir::checked_index(maximum(labels, 0), classes));
    // A softmax reads whole rows anyway, and a mask fuses with it.
    if (!takes_logits && options.label_smoothing == 0)
      return picked_loss(rows, chosen, weight, options.reduction);
    truth = ir::cast(ir::iota(rows.shape(), last) == expand_dims(chosen, last), dtype);
    counts = ir::cast(chosen >= 0, dtype);
  }
  Tensor shares = truth;
  if (const double smoothing = options.label_smoothing; smoothing > 0) {
    const Tensor even = smoothing / ir::cast(ir::size_value(classes), dtype);
    shares = (1 - smoothing) * truth + (counts.defined() ? even * expand_dims(counts, last) : even);
  }
  if (weight.defined()) {
    shares = shares * weight;
    if (counts.defined()) counts = sum(truth * weight, {.axis = last});
  }
  // A class with no share adds nothing, even if its probability is 0.
  const Tensor losses = sum(ir::map(ir::kMaskedChain, {shares, surprise}), {.axis = last});
  return reduced(losses, options.reduction, counts.defined() ? sum(counts) : counts);
}

}  // namespace

Tensor mse_loss(const Operand& input, const Operand& target, const LossOptions& options) {
  const ir::PublicCall call("mse_loss", input.site());
  const auto [x, y] = paired(input, target);
  return reduced(square(x - y), options.reduction);
}

Tensor l1_loss(const Operand& input, const Operand& target, const LossOptions& options) {
  const ir::PublicCall call("l1_loss", input.site());
  const auto [x, y] = paired(input, target);
  return reduced(abs(x - y), options.reduction);
}

Tensor huber_loss(const Operand& input, const Operand& target, const HuberOptions& options) {
  const ir::PublicCall call("huber_loss", input.site());
  const double delta = options.delta;
  require_positive("delta", delta);
  const auto [x, y] = paired(input, target);
  const Tensor error = x - y;
  return reduced(where(abs(error) < delta, 0.5 * square(error), delta * (abs(error) - 0.5 * delta)),
                 options.reduction);
}

Tensor binary_cross_entropy(const Operand& input, const Operand& target,
                            const LossOptions& options) {
  const ir::PublicCall call("binary_cross_entropy", input.site());
  const auto [x, y] = paired(input, target);
  const Tensor p = probabilities(
      x, "the input must lie from 0 to 1: binary_cross_entropy_with_logits takes logits");
  const auto bounded = [](const Tensor& logarithm) {
    return where(logarithm < -100, -100, logarithm);
  };
  return reduced(-(y * bounded(log(p)) + (1 - y) * bounded(log1p(-p))), options.reduction);
}

Tensor binary_cross_entropy_with_logits(const Operand& input, const Operand& target,
                                        const LogitsOptions& options) {
  const ir::PublicCall call("binary_cross_entropy_with_logits", input.site());
  const auto [x, y] = paired(input, target);
  const Tensor positive =
      options.pos_weight.defined()
          ? y * ir::stretch(ir::convert(options.pos_weight, x.dtype()), x.shape())
          : y;
  return reduced(positive * softplus(-x) + (1 - y) * softplus(x), options.reduction);
}

Tensor cross_entropy_loss(const Operand& input, const Operand& target,
                          const ClassLossOptions& options) {
  const ir::PublicCall call("cross_entropy_loss", input.site());
  return class_loss(input, target, options, true);
}

Tensor nll_loss(const Operand& input, const Operand& target, const ClassLossOptions& options) {
  const ir::PublicCall call("nll_loss", input.site());
  return class_loss(input, target, options, false);
}

Tensor kl_div(const Operand& input, const Operand& target, const LossOptions& options) {
  const ir::PublicCall call("kl_div", input.site());
  const auto [x, y] = paired(input, target);
  const Tensor losses = xlogy(y, y) - ir::map(ir::kMaskedChain, {y, x});
  if (options.reduction != "batchmean") return reduced(losses, options.reduction);
  functions::require_rank_at_least(x, 1);
  return sum(losses) / x.shape(0);
}

}  // namespace croton::nn
