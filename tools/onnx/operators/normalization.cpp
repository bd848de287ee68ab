// Normalisation.

#include "functions/moments.hpp"
#include "operators/common.hpp"

namespace croton::onnx {
namespace {

using functions::Moments;
using functions::shrinking;

double epsilon(Call& call) { return call.real("epsilon", 1e-5F); }

/// Input 0 in the type of the statistics, or in its own if that is wider.
Tensor stashed(Call& call) {
  return ir::cast(call[0], promote_types(call.wide(0).dtype(), call.dtype("stash_type", float32)));
}

Tensor scaled_per_channel(Call& call, const Tensor& x) {
  return call.narrowed(x * per_channel(call.wide(1), x) + per_channel(call.wide(2), x));
}

Values batch_normalization(Call& call) {
  const Tensor x = call.wide(0);
  const double momentum = call.real("momentum", 0.9F);
  if (!call.flag("spatial", true)) ir::fail<Error>("spatial=0 is not supported");
  if (!call.flag("training_mode")) {
    // The factor depends on weights alone, which leaves one multiply-add per element.
    const Tensor factor = call.wide(1) / sqrt(call.wide(4) + epsilon(call));
    if (x.ndim() == 1) return {call.narrowed((x - call.wide(3)) * factor + call.wide(2))};
    return {call.narrowed((x - per_channel(call.wide(3), x)) * per_channel(factor, x) +
                          per_channel(call.wide(2), x))};
  }
  const Moments found(x, ir::other_axes({1}, x.ndim()));
  const auto running = [&](int input, const Tensor& statistic) {
    return ir::cast(call.wide(input) * momentum + ravel(statistic) * (1 - momentum),
                    call[input].dtype());
  };
  return {scaled_per_channel(call, found.normalized(epsilon(call))), running(3, found.mean),
          running(4, found.variance())};
}

Values instance_normalization(Call& call) {
  const std::vector<int> axes = ir::axis_range(2, call.with_rank_at_least(0, 2).ndim());
  return {scaled_per_channel(call, Moments(call.wide(0), axes).normalized(epsilon(call)))};
}

Values group_normalization(Call& call) {
  const Shape shape = call.with_rank_at_least(0, 2).shape();
  const std::int64_t groups = call.positive("num_groups");
  const Tensor x = reshape(stashed(call),
                           {shape[0], groups, shape[1] / groups * ir::product(ir::part(shape, 2))});
  const Tensor values = Moments(x, {2}).normalized(epsilon(call));
  // Before opset 21 the scale and the bias are per group.
  if (call.opset() < 21) return {ir::reshape(scaled_per_channel(call, values), shape)};
  return {scaled_per_channel(call, reshape(values, shape))};
}

std::vector<int> last_axes(Call& call) {
  return ir::axis_range(call.axis(-1, call[0].ndim()), call[0].ndim());
}

Values layer_normalization(Call& call) {
  const Moments found(stashed(call), last_axes(call));
  const Tensor normalizer = found.normalizer(epsilon(call));
  const Tensor scaled = found.centred * normalizer * call.wide(1);
  const DType stash = call.dtype("stash_type", float32);
  return {call.narrowed(call.has(2) ? scaled + call.wide(2) : scaled), ir::cast(found.mean, stash),
          ir::cast(normalizer * found.factor, stash)};
}

Values rms_normalization(Call& call) {
  const Moments found(stashed(call), last_axes(call), false);
  return {ir::cast(found.normalized(epsilon(call)) * call.wide(1), call[1].dtype())};
}

Values mean_variance_normalization(Call& call) {
  const Tensor x = call.wide(0);
  std::vector<int> axes = checked_axes(call.attribute("axes", Integers{0, 2, 3}), x.ndim());
  if (axes.empty()) axes = ir::axis_range(x.ndim());
  const Moments found(x, axes);
  const Tensor deviation = sqrt(found.power) + call.real("epsilon", 1e-9F) * found.factor;
  return {call.narrowed(found.centred / deviation)};
}

Values lp_normalization(Call& call) {
  const std::int64_t p = call.integer("p", 2);
  if (p != 1 && p != 2) ir::fail<Error>("p must be 1 or 2, not {}", p);
  const int axis = call.axis(-1, call[0].ndim());
  // The length itself may be out of range.
  const Tensor x = call.wide(0) * shrinking(call.wide(0), {axis});
  const Tensor length =
      linalg::vector_norm(x, {.axis = axis, .keepdims = true, .ord = static_cast<double>(p)});
  return {call.narrowed(where(length == 0, 0, x / length))};
}

Values local_response(Call& call) {
  functions::require_rank_at_least(call[0], 2);
  const Tensor x = call.wide(0);
  const std::int64_t size = call.positive("size");
  PadWidths widths(x.ndim(), {0, 0});
  widths[1] = {(size - 1) / 2, size / 2};
  const Tensor windows = sliding_window_view(pad(x, widths), {size}, {1});
  const Tensor factor = squeeze(shrinking(windows, {x.ndim()}), -1);
  const Tensor nearby = mean(square(windows * expand_dims(factor, -1)), {.axis = -1});
  const Tensor base = call.real("bias", 1) * factor * factor + call.real("alpha", 1e-4F) * nearby;
  const double beta = call.real("beta", 0.75F);
  return {call.narrowed(x * factor * pow(base, -beta) * pow(factor, 2 * beta - 1))};
}

constexpr Operator kOperators[] = {
    {"BatchNormalization", 7, batch_normalization, "Training needs opset 14."},
    {"GroupNormalization", 18, group_normalization},
    {"InstanceNormalization", 6, instance_normalization},
    {"LRN", 1, local_response},
    {"LayerNormalization", 17, layer_normalization},
    {"LpNormalization", 1, lp_normalization},
    {"MeanVarianceNormalization", 9, mean_variance_normalization},
    {"RMSNormalization", 23, rms_normalization},
};

}  // namespace

Operators normalization_operators() { return kOperators; }

}  // namespace croton::onnx
