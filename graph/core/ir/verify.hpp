#pragma once

// What the rest of Croton takes for granted about a node, as far as counts, ranks and types show.

#include "ir/node.hpp"

namespace croton::ir {

/// Whether a node has the operands, attributes and results that its kind needs.
bool is_well_formed(const Node& node);
/// Throws Error unless every node is well formed and can run, and every body is closed.
void verify_core(const Graph& graph);

/// Whether a shared value of this shape, with unnamed sizes where it may change, can have `sizes`.
bool may_hold(const Shape& shape, std::span<const std::int64_t> sizes);

// For a primitive's own `fits`.

/// Sizes that are equal at run time need not be the same expression.
bool compatible(const Shape& a, const Shape& b);
bool compatible_type(const Type& a, const Type& b);
bool alike(const std::vector<Type>& a, const std::vector<Type>& b);

bool maps(const Graph& body, const std::vector<Type>& from, const std::vector<Type>& to);
/// Whether the node's results are its first inputs, as its Passing says.
bool passes_on(const Node& node);
/// Whether it takes one float tensor, and gives one like it, or one without these axes.
bool fits_along(const Node& node, const std::vector<int>& axes, bool drops_axes);
/// Whether a contraction of this type may multiply with `op`, which may be null.
bool is_product(const ScalarOp* op, DType dtype);

}  // namespace croton::ir
