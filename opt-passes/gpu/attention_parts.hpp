#pragma once

// Recognises the tensors of attention that have an element for each query and key. They have the
// shape [..., queries, keys], and the narrow ones here are arranged as [..., positions, features].

#include <optional>

#include "ir/build.hpp"

namespace croton::passes {

/// The operands of a product whose result is [..., rows, columns].
struct Factors {
  Tensor rows;
  Tensor columns;
};

/// `where(hidden, bias, scale * queries @ keys' + bias)`. The two masks may be undefined.
struct Scores {
  Factors factors;
  double scale = 1;
  bool is_causal = false;
  Tensor bias;
  Tensor hidden;
  /// The conditions of the `where`s on the way, which a gradient must meet again.
  Tensors conditions;
};

/// `softmax(scores) * per_row`. The factor may be undefined.
struct Weights {
  const ir::Node* softmax = nullptr;
  Scores scores;
  Tensor per_row;
};

/// The gradient for the product of queries and keys.
struct Slopes {
  Weights weights;
  /// The output's gradient, and the values.
  Factors factors;
};

std::optional<Weights> as_weights(const Tensor& x);
std::optional<Slopes> as_slopes(const Tensor& x);

/// A product of one of those tensors with a narrow one.
struct Mixing {
  Tensor narrow;
  bool sums_over_keys = false;
  /// Those of [..., positions, features] that the result has, in its order. It sums the others.
  std::vector<int> axes;
};
std::optional<Mixing> as_mixing(const ir::Node& product, int wide_input);

/// `tensor * factor`, for a number that is known before any call.
struct Scaled {
  Tensor tensor;
  double factor = 1;
};
std::optional<Scaled> as_scaled(const Tensor& x);

/// Looks through casts between floats.
const Tensor& before_casts(const Tensor& x);
/// With length 1 along the axes over which it only repeats.
Tensor without_repeats(const Tensor& x);

}  // namespace croton::passes
