#pragma once

#include "croton/derivatives.hpp"

namespace croton {

struct VmapOptions {
  /// The mapped axis of each argument, or nullopt for one that all share. One entry serves for all.
  std::vector<std::optional<int>> in_axes = {0};
  /// Where the mapped axis goes in each result. One entry serves for all.
  std::vector<int> out_axes = {0};
};

/// `fn`, applied to every slice of its arguments at once.
TensorFunction vmap(TensorFunction fn, VmapOptions options = {}, Site site = Site::here());

/// `fn`, whose derivatives compute its inside again instead of keeping it. That saves memory.
TensorFunction checkpoint(TensorFunction fn, Site site = Site::here());

/// `outputs`, built again with the second of each pair in place of the first.
Tensors replace(const Tensors& outputs, const TensorPairs& replacements, Site site = Site::here());
Tensor replace(const Operand& output, const TensorPairs& replacements);

}  // namespace croton
