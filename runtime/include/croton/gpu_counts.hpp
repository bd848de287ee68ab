#pragma once

#include <cstdint>

namespace croton {

/// What a function's calls have queued on its GPU so far, directly or in a replay.
struct GpuCounts {
  /// Of generated kernels.
  std::int64_t launches = 0;
  /// Calls that were queued as one CUDA graph.
  std::int64_t replays = 0;
  std::int64_t cublas_calls = 0;
  std::int64_t cudnn_calls = 0;
  /// Calls that a library declined or was missing for, so that generated kernels did the work.
  std::int64_t fallbacks = 0;

  GpuCounts& operator+=(const GpuCounts& other) {
    launches += other.launches;
    replays += other.replays;
    cublas_calls += other.cublas_calls;
    cudnn_calls += other.cudnn_calls;
    fallbacks += other.fallbacks;
    return *this;
  }
};

}  // namespace croton
