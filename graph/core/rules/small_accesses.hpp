#pragma once

#include "ir/node.hpp"

namespace croton::ir {

/// For a node of a body: the same with less of a buffer touched, or an undefined tensor. It must
/// come before derivatives, which would touch as much.
///   before:  where(c, b.at[i].set(v), b)            b[:k][i]    b.T[i][j]
///   after:   b.at[i].set(where(c[i], v, b[i]))      b[i]        b[j, i]
Tensor with_small_access(const Node& node);

}  // namespace croton::ir
