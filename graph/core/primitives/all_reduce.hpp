#pragma once

#include "collectives/collectives.hpp"
#include "ir/primitive.hpp"

namespace croton::ir {

/// Its scalar is kAdd, kMaximum or kMinimum. Its Turn tells it from all but its own copies,
/// which transforms make, so that no others merge. A closed program numbers them from 1, and lists
/// them among its effects, so that no pass drops or reorders them.
extern const Primitive kAllReduce;

Tensor all_reduce(const ScalarOp& op, const Tensor& x);
runtime::Combine combine_of(const Node& all_reduce);

/// For a closed graph or one of its nodes: whether it is an all-reduce, or lists one at any depth.
bool waits_for_ranks(const Graph& graph);
bool waits_for_ranks(const Node& node);

/// The all-reduces, and the loops and branches that hold one, in the order in which they were made.
/// That is the same on all ranks, even if their functions list other outputs first.
Tensors all_reduces_in_order(const Tensors& roots);

}  // namespace croton::ir
