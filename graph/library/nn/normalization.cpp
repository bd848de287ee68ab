#include "croton/nn/normalization.hpp"

#include "croton/elementwise.hpp"
#include "croton/manipulation.hpp"
#include "croton/reductions.hpp"
#include "croton/type_info.hpp"
#include "functions/moments.hpp"
#include "nn/parts.hpp"

namespace croton::nn {
namespace {

using functions::Moments;

constexpr double kUsualEps = 1e-5;

/// The shape of the first of the given weights.
Extents given_shape(const Params& given, std::optional<int> rank) {
  const auto first = std::ranges::find_if(given, is_given, &Params::value_type::second);
  return shape_of(given, first != given.end() ? first->first : "weight", rank);
}

/// `x` in the type of the layer's variables, if it has any.
Tensor input_of(const Module& layer, const Tensor& x) {
  for (const Variable& variable : Contents::of(layer).variables) {
    if (variable.value.defined()) return accepted(x, variable.value.dtype());
  }
  if (is_floating(x.dtype())) return x;
  ir::fail<DTypeError>("needs floats, not {}: convert them with astype", name_of(x.dtype()));
}

/// `arrange` makes the weight and the bias broadcast against x.
Tensor normalized(const Tensor& centred, Tensor scale, const Module& layer,
                  const std::function<Tensor(const Tensor&)>& arrange) {
  const Tensor weight = layer.get("weight");
  const Tensor bias = layer.get("bias");
  if (weight.defined()) scale = scale * arrange(widened(weight));
  const Tensor scaled = centred * scale;
  return bias.defined() ? scaled + arrange(widened(bias)) : scaled;
}

Params channel_params(const Param& weight, const Param& bias, const Param& mean, const Param& var) {
  return {{"weight", weight}, {"bias", bias}, {"running_mean", mean}, {"running_var", var}};
}

/// The effects that move the running statistics toward those of a batch of `count` values each.
Tensors tracking(const Module& layer, const Moments& moments, const Size& count,
                 std::optional<double> momentum, bool across_batch) {
  const DType dtype = moments.mean.dtype();
  const Tensor batches = layer.get("num_batches_tracked");
  const Tensor share =
      momentum ? ir::filled({dtype, {}}, *momentum) : 1 / ir::cast(batches + 1, dtype);
  const Tensor size = ir::cast(ir::size_value(count), dtype);
  Tensors effects;
  // As in PyTorch, InstanceNorm keeps the count at 0, unless the average needs it.
  // It hangs on the batch, so that `replace` of the batch copies it too.
  if (across_batch || !momentum)
    effects.push_back(ir::default_update(batches, ir::after(batches + 1, {moments.mean})));
  for (const auto& [name, observed] :
       NamedTensors{{"running_mean", moments.mean},
                    {"running_var", moments.variance() * (size / (size - 1))}}) {
    const Tensor old = layer.get(name);
    if (ir::op_of(old) != ir::Op::shared) continue;
    const Tensor latest = mean(observed, {.axis = ir::other_axes({1}, observed.ndim())});
    effects.push_back(ir::default_update(
        old, ir::cast((1 - share) * widened(old) + share * latest, old.dtype())));
  }
  return effects;
}

}  // namespace

detail::ChannelNorm::ChannelNorm(bool across_batch, std::int64_t channels,
                                 const ChannelNormOptions& options, const Params& given, Site site)
    : Module(across_batch ? "BatchNorm" : "InstanceNorm"),
      across_batch_(across_batch),
      channels_(channels),
      options_(options) {
  const ir::PublicCall call(across_batch ? "BatchNorm" : "InstanceNorm", site);
  if (!given.empty()) channels_ = given_shape(given, 1)[0];
  require_size("num_features", channels_);
  require_nonnegative("eps", options.eps);
  require_fraction("momentum", options.momentum.value_or(0));
  const bool affine = options.affine.value_or(across_batch);
  const bool tracks =
      options.track_running_stats.value_or(across_batch) ||
      (!given.empty() && (is_given(given.at("running_mean")) || is_given(given.at("running_var"))));
  Variables variables(*this, given, options.dtype);
  variables.parameter("weight", {channels_}, init::ones(), affine);
  variables.parameter("bias", {channels_}, init::zeros(), affine);
  variables.buffer("running_mean", {channels_}, 0, tracks);
  variables.buffer("running_var", {channels_}, 1, tracks);
  add_buffer("num_batches_tracked", tracks ? Param(Array::scalar<std::int64_t>(0)) : Param());
}

Tensor detail::ChannelNorm::forward(const Operand& x) const {
  const ir::PublicCall call(across_batch_ ? "BatchNorm" : "InstanceNorm", x.site());
  functions::require_rank_at_least(x, across_batch_ ? 2 : 3);
  const Tensor input = with_features(input_of(*this, x), 1, channels_);
  const Tensor values = widened(input);
  const auto per_channel = [&](const Tensor& vector) {
    return expand_dims(widened(vector), ir::axis_range(1, x.ndim() - 1));
  };
  const bool tracks = get("running_mean").defined();
  if (tracks && !training()) {
    return ir::cast(
        normalized(values - per_channel(get("running_mean")),
                   rsqrt(per_channel(get("running_var")) + options_.eps), *this, per_channel),
        input.dtype());
  }
  const std::vector<int> axes =
      across_batch_ ? ir::other_axes({1}, x.ndim()) : ir::axis_range(2, x.ndim());
  const Size count = ir::product(ir::picked(input.shape(), axes));
  const Moments moments(values, axes);
  Tensors effects =
      tracks ? tracking(*this, moments, count, options_.momentum, across_batch_) : Tensors();
  effects.push_back(functions::require_at_most(
      2, count, fmt::format("statistics of {} need two values per channel", ir::describe(x))));
  const Tensor result =
      normalized(moments.centred, moments.normalizer(options_.eps), *this, per_channel);
  return functions::guarded(ir::cast(result, input.dtype()), effects);
}

BatchNorm BatchNorm::from_params(const Param& weight, const Param& bias, const Param& running_mean,
                                 const Param& running_var, const ChannelNormOptions& options,
                                 Site site) {
  return {channel_params(weight, bias, running_mean, running_var), options, site};
}

InstanceNorm InstanceNorm::from_params(const Param& weight, const Param& bias,
                                       const Param& running_mean, const Param& running_var,
                                       const ChannelNormOptions& options, Site site) {
  return {channel_params(weight, bias, running_mean, running_var), options, site};
}

detail::TrailingNorm::TrailingNorm(bool centres, const TrailingShape& shape,
                                   const NormOptions& options, const Params& given, Site site)
    : Module(centres ? "LayerNorm" : "RMSNorm"),
      centres_(centres),
      shape_(shape.sizes),
      eps_(options.eps) {
  const ir::PublicCall call(centres ? "LayerNorm" : "RMSNorm", site);
  if (!given.empty()) shape_ = given_shape(given, std::nullopt);
  if (shape_.empty()) ir::fail<ShapeError>("normalized_shape needs at least one size");
  for (const std::int64_t size : shape_) require_size("normalized_shape", size);
  require_nonnegative("eps", eps_.value_or(0));
  Variables variables(*this, given, options.dtype);
  variables.parameter("weight", shape_, init::ones(), options.affine);
  variables.parameter("bias", shape_, init::zeros(), centres && options.affine && options.bias);
}

Tensor detail::TrailingNorm::forward(const Operand& x) const {
  const ir::PublicCall call(centres_ ? "LayerNorm" : "RMSNorm", x.site());
  const int count = static_cast<int>(shape_.size());
  Tensor input = input_of(*this, x);
  for (const int i : ir::axis_range(count)) input = with_features(input, i - count, shape_[i]);
  const std::vector<int> axes = ir::axis_range(x.ndim() - count, x.ndim());
  Tensor result = widened(input);
  const double eps = eps_.value_or(centres_ ? kUsualEps : finfo(result.dtype()).eps);
  result = Moments(result, axes, centres_).normalized(eps);
  if (const Tensor weight = get("weight"); weight.defined()) result = result * widened(weight);
  if (const Tensor bias = get("bias"); bias.defined()) result = result + widened(bias);
  return ir::cast(result, input.dtype());
}

GroupNorm::GroupNorm(std::int64_t groups, std::int64_t channels, const NormOptions& options,
                     const Params& given, Site site)
    : Module("GroupNorm"), groups_(groups), channels_(channels), eps_(options.eps) {
  const ir::PublicCall call("GroupNorm", site);
  if (!given.empty()) channels_ = given_shape(given, 1)[0];
  require_size("num_groups", groups);
  require_size("num_channels", channels_);
  require_nonnegative("eps", eps_.value_or(0));
  if (channels_ % groups != 0) {
    ir::fail<ShapeError>("{} groups do not divide {} channels", groups, channels_);
  }
  Variables variables(*this, given, options.dtype);
  variables.parameter("weight", {channels_}, init::ones(), options.affine);
  variables.parameter("bias", {channels_}, init::zeros(), options.affine && options.bias);
}

Tensor GroupNorm::forward(const Operand& x) const {
  const ir::PublicCall call("GroupNorm", x.site());
  const Tensor input = with_features(input_of(*this, x), 1, channels_);
  const Shape split{groups_, channels_ / groups_};
  const Shape rest = ir::part(input.shape(), 2);
  const Tensor values =
      ir::reshape(widened(input), ir::joined(ir::joined({input.shape(0)}, split), rest));
  const Moments moments(values, ir::axis_range(2, values.ndim()));
  const Tensor result =
      normalized(moments.centred, moments.normalizer(eps_.value_or(kUsualEps)), *this,
                 [&](const Tensor& each) {
                   return ir::reshape(each, ir::joined(split, Shape(rest.size(), 1)));
                 });
  return ir::cast(ir::reshape(result, input.shape()), input.dtype());
}

}  // namespace croton::nn
