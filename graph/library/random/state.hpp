#pragma once

// A stream's state, and what its methods share.

#include <atomic>

#include "croton/random.hpp"
#include "random/samplers.hpp"

namespace croton::random {

struct Stream::State {
  explicit State(std::uint64_t seed);

  /// Fails for a keyed stream.
  const Shared& stored() const;

  /// The noise of a new draw, whose shape defaults to that of its parameters.
  Noise draw(const std::optional<Shape>& wanted, const Tensors& parameters);

  // Whole draws. The sampler gets the parameters as float64.
  Tensor reals(const SampleOptions& options, const Tensors& parameters, const Sampler& sample);
  Tensor counts(const SampleOptions& options, Tensors parameters, const Sampler& sample);

  Shared value;
  /// One effect serves all draws, so a call counts once however many it makes.
  Tensor advance;
  /// If defined, it stands for both.
  Tensor key;
  std::atomic<std::uint64_t> draws = 0;
};

DType float_type(std::optional<DType> wanted, const Tensors& parameters);
/// A float64 count as int64, or as the type wanted. NaN becomes -1 among integers.
Tensor as_count(const Tensor& count, std::optional<DType> wanted);

}  // namespace croton::random
