#pragma once

#include "c/kernel.hpp"

namespace croton::codegen {

/// Calls a routine for each item of its batch.
TaskCode write_routine(Unit& unit, const passes::Step& step);

}  // namespace croton::codegen
