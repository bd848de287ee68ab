#pragma once

#include "croton/function.hpp"

namespace croton::fuzz {

/// Decomposes a loaded function, and interprets it if it is small and has no while loop.
///
/// A saved file may claim that run-time sizes agree when they do not, which the reader cannot see.
/// With `checks_sizes`, such a function is left alone; without, its crash is a finding.
void call_if_small(const Function& function, bool checks_sizes);

/// Throws if an imported function has a node that is not well formed.
void require_well_formed(const Function& function);

}  // namespace croton::fuzz
