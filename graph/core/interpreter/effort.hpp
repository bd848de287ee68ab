#pragma once

#include "ir/node.hpp"

namespace croton::ir {

/// A rough bound on the elements that the interpreter would touch in running a decomposed graph.
/// It is infinite if a size is not static, or if there is a while loop.
double effort_of(const Graph& graph);

}  // namespace croton::ir
