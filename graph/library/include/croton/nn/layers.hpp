#pragma once

// A layer's `from_params` takes its sizes and type from the weights, in place of the options.

#include "croton/convolution.hpp"
#include "croton/nn/init.hpp"
#include "croton/nn/module.hpp"

namespace croton::nn {

struct LinearOptions {
  bool bias = true;
  DType dtype = float32;
  /// Both default to uniform within 1 / sqrt(fan in).
  init::Initializer weight_init;
  init::Initializer bias_init;
};

/// x @ weight.T + bias, along the last axis.
class Linear : public Module {
 public:
  Linear(std::int64_t in_features, std::int64_t out_features, const LinearOptions& options = {},
         Site site = Site::here());
  static Linear from_params(const Param& weight, const Param& bias = {}, Site site = Site::here());

  Tensor forward(const Operand& x) const override;

 private:
  Linear() : Module("Linear") {}
};

struct ConvLayerOptions {
  PerAxis stride = 1;
  Padding padding;
  /// Only for transposed convolutions.
  PerAxis output_padding = 0;
  PerAxis dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
  /// "zeros" or, unless transposed, "reflect", "replicate" or "circular".
  std::string padding_mode = "zeros";
  DType dtype = float32;
  /// Both default to uniform within 1 / sqrt(fan in).
  init::Initializer weight_init;
  init::Initializer bias_init;
};

namespace detail {

struct ConvKind {
  int rank;
  bool transposed;
};

class Convolution : public Module {
 public:
  Convolution(ConvKind kind, std::int64_t in_channels, std::int64_t out_channels,
              const PerAxis& kernel_size, const ConvLayerOptions& options, Site site);
  Convolution(ConvKind kind, const Param& weight, const Param& bias,
              const ConvLayerOptions& options, Site site);

  Tensor forward(const Operand& x) const override;

 private:
  Convolution(ConvKind kind, ConvLayerOptions options, Site site);

  ConvKind kind_;
  ConvLayerOptions options_;
};

template <int kRank, bool kTransposed>
class ConvolutionOf : public Convolution {
 public:
  ConvolutionOf(std::int64_t in_channels, std::int64_t out_channels, const PerAxis& kernel_size,
                const ConvLayerOptions& options = {}, Site site = Site::here())
      : Convolution({kRank, kTransposed}, in_channels, out_channels, kernel_size, options, site) {}
  static ConvolutionOf from_params(const Param& weight, const Param& bias = {},
                                   const ConvLayerOptions& options = {}, Site site = Site::here()) {
    return ConvolutionOf(Convolution({kRank, kTransposed}, weight, bias, options, site));
  }

 private:
  explicit ConvolutionOf(const Convolution& layer) : Convolution(layer) {}
};

}  // namespace detail

/// `conv` and `conv_transpose`, plus a bias for each channel.
using Conv1d = detail::ConvolutionOf<1, false>;
using Conv2d = detail::ConvolutionOf<2, false>;
using Conv3d = detail::ConvolutionOf<3, false>;
using ConvTranspose1d = detail::ConvolutionOf<1, true>;
using ConvTranspose2d = detail::ConvolutionOf<2, true>;
using ConvTranspose3d = detail::ConvolutionOf<3, true>;

struct EmbeddingOptions {
  /// A row that starts as zeros and gets no gradient.
  std::optional<std::int64_t> padding_idx;
  DType dtype = float32;
  /// Defaults to a standard normal.
  init::Initializer weight_init;
};

/// The rows of `weight` that integers pick.
class Embedding : public Module {
 public:
  Embedding(std::int64_t num_embeddings, std::int64_t embedding_dim,
            const EmbeddingOptions& options = {}, Site site = Site::here());
  static Embedding from_params(const Param& weight, const EmbeddingOptions& options = {},
                               Site site = Site::here());

  Tensor forward(const Operand& x) const override;

 private:
  Embedding() : Module("Embedding") {}
  void set_padding(std::optional<std::int64_t> index, std::int64_t rows);

  std::optional<std::int64_t> padding_idx_;
};

struct DropoutOptions {
  /// Elements that differ only along these axes are dropped together.
  std::vector<int> shared_axes;
};

/// In training, zeroes each element with probability `p` and scales the rest by 1 / (1 - p).
class Dropout : public Module {
 public:
  explicit Dropout(double p = 0.5, DropoutOptions options = {}, Site site = Site::here());

  Tensor forward(const Operand& x) const override;

 private:
  double p_;
  DropoutOptions options_;
};

/// Merges the axes from `start_axis` on.
class Flatten : public Module {
 public:
  explicit Flatten(int start_axis = 1) : Module("Flatten"), start_axis_(start_axis) {}

  Tensor forward(const Operand& x) const override;

 private:
  int start_axis_;
};

}  // namespace croton::nn
