#pragma once

#include "ir/node.hpp"

namespace croton::passes {

/// Finds attention and its gradient, however they are spelled, so that no weights are stored.
///
///   before:  softmax(where(is_later, -inf, q @ k' / 8)) @ v,  and four products in its gradient
///   after:   attention(q, k, v),  attention_gradient(q, k, v, ...)
///
/// It runs before to_core, while softmax is still a composite. Whatever else uses the weights still
/// gets them the plain way.
ir::Graph fuse_attention(const ir::Graph& graph, bool deterministic);

/// Library nodes with no body, since codegen/gpu/attention.cpp has their kernels. Their inputs and
/// then their results are the operands of a ct_lib_attention, from the first on, and their
/// arguments are that struct up to its strides. Inputs may be views.
bool is_attention(const ir::Node& node);

}  // namespace croton::passes
