#pragma once

// The type rule of an operation on a batch of vectors or matrices, as one letter for each axis
// after the batch axes. `solve` has the inputs "mm,mn" and the result "mn".

#include <string_view>

#include "ir/node.hpp"

namespace croton::ir {

/// Commas stand between tensors. Each has the first input's type, or int64 if it begins with '#'.
/// The inputs bind their letters; k is the lesser of m and n, and t the last integer attribute.
struct Signature {
  std::string_view inputs;
  std::string_view results;
  /// In place of `results`, if they depend on the attributes. It gives null for invalid ones.
  const char* (*results_for)(const Typed&) = nullptr;
  /// Otherwise the first input is float32 or float64.
  bool takes_integers = false;

  int batch_rank(const Tensor& first_input) const;
  /// None if the inputs or the attributes do not fit.
  std::vector<Type> result_types(const Tensors& operands, const Typed& typed) const;
};

}  // namespace croton::ir
