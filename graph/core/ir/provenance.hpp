#pragma once

// Origins in words, for people.

#include <vector>

#include "ir/origin.hpp"

namespace croton::ir {

/// "tanh", or "gradient of tanh".
std::string operation_of(const Origin& origin);
/// "model.py:3", with no folder. Empty if the origin has no line.
std::string line_of(const Origin& origin);
/// "exp, sum at model.py:3; tanh at model.py:4": each once, and only the first few lines.
std::string describe(const std::vector<Origin>& origins);

}  // namespace croton::ir
