#pragma once

// A buffer is a large tensor that is read and written a little at a time. Each write gives a new
// version of it, which can take over the memory of the one before.

#include "ir/rewrite.hpp"

namespace croton::ir {

/// A size that is known only at run time counts as large.
bool is_large(const Shape& shape);
bool is_small_part(const Shape& part, const Shape& whole);

/// Whether the node is a gather or a slice that takes a small part of its first input.
bool is_small_read(const Node& node);
/// Whether it is a scatter or an insert that changes a small part of its first input.
bool is_small_write(const Node& node);

/// For each result of a loop or a branch, the input of which it is a later version, or -1. No input
/// is listed twice.
std::vector<int> continued_inputs(const Node& node);

/// Finds earlier versions, and remembers them.
class Versions {
 public:
  /// An undefined tensor for a first version.
  Tensor before(const Tensor& x);
  Tensor first(const Tensor& x);

 private:
  NodeMap<std::vector<int>> continued_;
  TensorMap<Tensor> firsts_;
};

/// The carries of a loop's step that come out as later versions of themselves.
std::vector<int> carried_buffers(const Graph& step, int carries);

/// Whether the body only reads and writes small parts of this input, at any depth.
bool is_used_sparsely(const Graph& body, const Tensor& input);

/// The tensors that `needed` uses and for whose nodes `is_saved` holds, without what lies below
/// them. A later version of a buffer is never among them.
Tensors residuals_of(const Tensors& needed, const NodeTest& is_saved);

}  // namespace croton::ir
