#pragma once

#include "croton/tensor.hpp"

namespace croton::random {

// Parameters broadcast to the shape of the draw. Where no shape is given, it is the one that they
// broadcast to. Without `dtype`, a float draw takes the type of its parameters, or else float64.

struct UniformOptions {
  std::optional<DType> dtype;
  Operand low = 0;
  Operand high = 1;
};

struct NormalOptions {
  std::optional<DType> dtype;
  Operand loc = 0;
  Operand scale = 1;
};

struct SampleOptions {
  std::optional<Shape> shape;
  std::optional<DType> dtype;
};

struct CategoricalOptions {
  /// The axis of the logits that runs over the categories. The others broadcast to the shape.
  int axis = -1;
  std::optional<Shape> shape;
  std::optional<DType> dtype;
};

/// A source of random tensors. Each is drawn afresh in every call of a function, every step of a
/// loop and every item of a vmap. Copies of a Stream are the same stream.
class Stream {
 public:
  explicit Stream(std::uint64_t seed = 0);

  /// Starts again from `seed`, also in the functions that are already built.
  void seed(std::uint64_t seed) const;
  /// Two uint64 values: the seed, and the number of calls so far.
  Shared state() const;

  /// In [low, high).
  Tensor uniform(const std::optional<Shape>& shape = {}, const UniformOptions& options = {},
                 Site site = Site::here()) const;
  Tensor normal(const std::optional<Shape>& shape = {}, const NormalOptions& options = {},
                Site site = Site::here()) const;
  /// A standard normal, given that it lies in [low, high].
  Tensor truncated_normal(const Operand& low, const Operand& high,
                          const SampleOptions& options = {}) const;
  /// With mean `scale`.
  Tensor exponential(const Operand& scale = 1, const SampleOptions& options = {}) const;
  /// With scale 1. NaN for a negative `a`.
  Tensor gamma(const Operand& a, const SampleOptions& options = {}) const;
  /// NaN unless both parameters are positive.
  Tensor beta(const Operand& a, const Operand& b, const SampleOptions& options = {}) const;

  /// In [low, high), as int64 by default.
  Tensor integers(const Operand& low, const Operand& high, const SampleOptions& options = {}) const;
  /// True with probability `p`, as bool by default.
  Tensor bernoulli(const Operand& p = 0.5, const SampleOptions& options = {}) const;
  /// Successes in `n` trials, as int64 by default. Invalid parameters give -1, or NaN as floats.
  Tensor binomial(const Operand& n, const Operand& p, const SampleOptions& options = {}) const;
  /// Indices with probabilities softmax(logits), as int64 by default.
  Tensor categorical(const Operand& logits, const CategoricalOptions& options = {}) const;
  /// `x` shuffled along `axis` or, if it is a number or a size, the integers below it.
  Tensor permutation(const Operand& x, int axis = 0) const;

 private:
  struct State;
  friend Stream global_stream();

  std::shared_ptr<State> current() const;

  /// Null for the global stream, whose state is replaced whenever it is seeded.
  std::shared_ptr<State> state_;
};

/// The stream that layers and the functions below draw from. Its first seed is 0.
Stream global_stream();
/// Reseeds every draw made from the global stream so far, and makes those that follow repeatable.
void seed(std::uint64_t seed);

inline Tensor uniform(const std::optional<Shape>& shape = {}, const UniformOptions& options = {},
                      Site site = Site::here()) {
  return global_stream().uniform(shape, options, site);
}
inline Tensor normal(const std::optional<Shape>& shape = {}, const NormalOptions& options = {},
                     Site site = Site::here()) {
  return global_stream().normal(shape, options, site);
}
inline Tensor truncated_normal(const Operand& low, const Operand& high,
                               const SampleOptions& options = {}) {
  return global_stream().truncated_normal(low, high, options);
}
inline Tensor exponential(const Operand& scale = 1, const SampleOptions& options = {}) {
  return global_stream().exponential(scale, options);
}
inline Tensor gamma(const Operand& a, const SampleOptions& options = {}) {
  return global_stream().gamma(a, options);
}
inline Tensor beta(const Operand& a, const Operand& b, const SampleOptions& options = {}) {
  return global_stream().beta(a, b, options);
}
inline Tensor integers(const Operand& low, const Operand& high, const SampleOptions& options = {}) {
  return global_stream().integers(low, high, options);
}
inline Tensor bernoulli(const Operand& p = 0.5, const SampleOptions& options = {}) {
  return global_stream().bernoulli(p, options);
}
inline Tensor binomial(const Operand& n, const Operand& p, const SampleOptions& options = {}) {
  return global_stream().binomial(n, p, options);
}
inline Tensor categorical(const Operand& logits, const CategoricalOptions& options = {}) {
  return global_stream().categorical(logits, options);
}
inline Tensor permutation(const Operand& x, int axis = 0) {
  return global_stream().permutation(x, axis);
}

}  // namespace croton::random
