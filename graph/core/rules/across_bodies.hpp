#pragma once

#include "ir/node.hpp"

namespace croton::ir {

/// The node, with each node of its bodies replaced by the results that `rule` gives for it. The
/// rule sees the tensors that a body captured, and so what they were made of. Any other tensor from
/// outside that it uses is captured too.
NodePtr rewrite_bodies(const NodePtr& node, const std::function<Tensors(const NodePtr&)>& rule);

}  // namespace croton::ir
