#pragma once

#include "ir/node.hpp"

namespace croton::routines {

/// The name and the text of the RoutineFunction around a user's C, for the node's types and ranks.
std::pair<std::string, std::string> source_of_operation(const ir::Node& node);

}  // namespace croton::routines
