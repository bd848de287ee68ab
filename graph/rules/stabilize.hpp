#pragma once

#include "rules/pattern.hpp"

namespace croton::ir {

/// Replaces textbook forms that overflow or cancel, in bodies too. No rule reaches across a tensor
/// of `pinned`, and each is replaced by what stands for it in the result.
Graph stabilize(const Graph& graph, Tensors* pinned = nullptr);

std::span<const Rule> stabilizing_rules();

}  // namespace croton::ir
