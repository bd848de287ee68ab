#pragma once

#include <cstddef>

namespace croton::runtime::gpu {

/// What cuDNN says about one algorithm: cudnnConvolutionFwdAlgoPerf_t, and its two siblings.
struct AlgorithmReport {
  int algo;
  int status;
  float time;
  std::size_t memory;
  int determinism;
  int mathType;  // NOLINT(readability-identifier-naming): the C code also reads cuDNN's own.
  int reserved[3];
};

}  // namespace croton::runtime::gpu
