#pragma once

#include "functions/arguments.hpp"

namespace croton::functions {

/// A tensor with one label per axis, as in einsum.
struct Labelled {
  Tensor tensor;
  std::vector<int> labels;
};

/// The labels along which a static size of 1 stretches to the other factors' size.
enum class Stretching : std::uint8_t { result_labels, all_labels };

/// Multiplies the factors, matching their axes by label, and sums over the labels that `result`
/// lacks. No factor is copied along an axis that it lacks or stretches.
Tensor sum_of_products(std::vector<Labelled> factors, const std::vector<int>& result,
                       Stretching stretching = Stretching::result_labels);

}  // namespace croton::functions
