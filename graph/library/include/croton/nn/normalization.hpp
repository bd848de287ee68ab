#pragma once

// Statistics of float16 and bfloat16 inputs are taken in float32.

#include "croton/nn/module.hpp"

namespace croton::nn {

struct ChannelNormOptions {
  double eps = 1e-5;
  /// The weight of a batch in the running statistics. With nullopt, all batches count alike.
  std::optional<double> momentum = 0.1;
  /// Both default to true for BatchNorm, and to false for InstanceNorm.
  std::optional<bool> affine;
  std::optional<bool> track_running_stats;
  DType dtype = float32;
};

namespace detail {

class ChannelNorm : public Module {
 public:
  Tensor forward(const Operand& x) const override;

 protected:
  ChannelNorm(bool across_batch, std::int64_t channels, const ChannelNormOptions& options,
              const Params& given, Site site);

 private:
  bool across_batch_;
  std::int64_t channels_;
  ChannelNormOptions options_;
};

}  // namespace detail

/// Normalises each channel of [batch, channels, ...] over all other axes. Training updates the
/// running statistics, and other calls use them.
class BatchNorm : public detail::ChannelNorm {
 public:
  explicit BatchNorm(std::int64_t num_features, const ChannelNormOptions& options = {},
                     Site site = Site::here())
      : ChannelNorm(true, num_features, options, {}, site) {}
  static BatchNorm from_params(const Param& weight, const Param& bias = {},
                               const Param& running_mean = {}, const Param& running_var = {},
                               const ChannelNormOptions& options = {}, Site site = Site::here());

 private:
  BatchNorm(const Params& given, const ChannelNormOptions& options, Site site)
      : ChannelNorm(true, 0, options, given, site) {}
};

/// Normalises each channel of each item of [batch, channels, spatial...].
class InstanceNorm : public detail::ChannelNorm {
 public:
  explicit InstanceNorm(std::int64_t num_features, const ChannelNormOptions& options = {},
                        Site site = Site::here())
      : ChannelNorm(false, num_features, options, {}, site) {}
  static InstanceNorm from_params(const Param& weight, const Param& bias = {},
                                  const Param& running_mean = {}, const Param& running_var = {},
                                  const ChannelNormOptions& options = {}, Site site = Site::here());

 private:
  InstanceNorm(const Params& given, const ChannelNormOptions& options, Site site)
      : ChannelNorm(false, 0, options, given, site) {}
};

struct NormOptions {
  /// Defaults to 1e-5; for RMSNorm, to the epsilon of the type that it computes in.
  std::optional<double> eps;
  /// Whether there are a weight and a bias.
  bool affine = true;
  /// RMSNorm has none.
  bool bias = true;
  DType dtype = float32;
};

/// The sizes of the last axes.
struct TrailingShape {
  TrailingShape(std::int64_t size) : sizes{size} {}
  TrailingShape(std::initializer_list<std::int64_t> each) : sizes(each) {}
  TrailingShape(std::vector<std::int64_t> each) : sizes(std::move(each)) {}

  std::vector<std::int64_t> sizes;
};

namespace detail {

class TrailingNorm : public Module {
 public:
  Tensor forward(const Operand& x) const override;

 protected:
  TrailingNorm(bool centres, const TrailingShape& shape, const NormOptions& options,
               const Params& given, Site site);

 private:
  bool centres_;
  std::vector<std::int64_t> shape_;
  std::optional<double> eps_;
};

}  // namespace detail

/// Normalises over the last axes.
class LayerNorm : public detail::TrailingNorm {
 public:
  explicit LayerNorm(const TrailingShape& normalized_shape, const NormOptions& options = {},
                     Site site = Site::here())
      : TrailingNorm(true, normalized_shape, options, {}, site) {}
  static LayerNorm from_params(const Param& weight, const Param& bias = {},
                               const NormOptions& options = {}, Site site = Site::here()) {
    return {options, site, {{"weight", weight}, {"bias", bias}}};
  }

 private:
  LayerNorm(const NormOptions& options, Site site, const Params& given)
      : TrailingNorm(true, 0, options, given, site) {}
};

/// Divides by the root mean square over the last axes.
class RMSNorm : public detail::TrailingNorm {
 public:
  explicit RMSNorm(const TrailingShape& normalized_shape, const NormOptions& options = {},
                   Site site = Site::here())
      : TrailingNorm(false, normalized_shape, options, {}, site) {}
  static RMSNorm from_params(const Param& weight, const NormOptions& options = {},
                             Site site = Site::here()) {
    return {options, site, {{"weight", weight}}};
  }

 private:
  RMSNorm(const NormOptions& options, Site site, const Params& given)
      : TrailingNorm(false, 0, options, given, site) {}
};

/// Normalises each group of channels of each item of [batch, channels, ...].
class GroupNorm : public Module {
 public:
  GroupNorm(std::int64_t num_groups, std::int64_t num_channels, const NormOptions& options = {},
            Site site = Site::here())
      : GroupNorm(num_groups, num_channels, options, {}, site) {}
  static GroupNorm from_params(std::int64_t num_groups, const Param& weight, const Param& bias = {},
                               const NormOptions& options = {}, Site site = Site::here()) {
    return {num_groups, 0, options, {{"weight", weight}, {"bias", bias}}, site};
  }

  Tensor forward(const Operand& x) const override;

 private:
  GroupNorm(std::int64_t groups, std::int64_t channels, const NormOptions& options,
            const Params& given, Site site);

  std::int64_t groups_;
  std::int64_t channels_;
  std::optional<double> eps_;
};

// These change how a module computes one of its weights. They act on the module, and on its copies.

struct WeightNormOptions {
  std::string name = "weight";
  /// Each slice along this axis has its own length. With nullopt there is one for all.
  std::optional<int> axis = 0;
};
/// weight = weight_g * weight_v / |weight_v|.
void weight_norm(const Module& module, const WeightNormOptions& options = {},
                 Site site = Site::here());

struct SpectralNormOptions {
  std::string name = "weight";
  /// The axis of the outputs: by default 1 for a transposed convolution, and else 0.
  std::optional<int> axis;
  int n_power_iterations = 1;
  double eps = 1e-12;
};
/// weight = weight_orig / its largest singular value, which every training call estimates further.
void spectral_norm(const Module& module, const SpectralNormOptions& options = {},
                   Site site = Site::here());

struct StandardizationOptions {
  std::string name = "weight";
  /// As for spectral_norm.
  std::optional<int> axis;
  double eps = 1e-5;
};
/// The weights of each output are used with mean 0 and variance 1.
void weight_standardization(const Module& module, const StandardizationOptions& options = {},
                            Site site = Site::here());

}  // namespace croton::nn
