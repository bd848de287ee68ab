#pragma once

#include "croton/cudnn.hpp"
#include "spatial/sliding.hpp"

namespace croton::passes {

/// One direction of a convolution, as cuDNN sees it: 2 or 3 slides, padded by `before` at both
/// ends.
struct ConvolutionProblem {
  std::string_view direction;
  DType dtype = float32;
  spatial::Slides slides;
  bool deterministic = false;
  bool channels_last = false;
};

/// FFT and Winograd's method, which spread a NaN or an infinity beyond the windows that hold it.
bool uses_transform(const cudnn::Algorithm& algorithm);

struct Ranking {
  struct Exclusion {
    std::string alias;
    /// Such as "needs a stride of 1".
    std::string reason;
  };

  /// Best first. Those that break an unconfirmed limit come last, for cuDNN to judge.
  std::vector<const cudnn::Algorithm*> allowed;
  std::vector<Exclusion> excluded;

  /// "small, none, large"
  std::string allowed_text() const;
  /// "; not fft, winograd (needs a stride of 1)", once for each reason.
  std::string excluded_text() const;
};

/// Refers to `tables`. A limit on a run-time size is left to cuDNN.
Ranking rank_algorithms(const cudnn::Definitions& tables, const ConvolutionProblem& problem);

}  // namespace croton::passes
