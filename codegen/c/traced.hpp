#pragma once

#include "c/values.hpp"

namespace croton::codegen {

/// A statement that runs a traced routine on `count` elements, from position `first` of the step's
/// buffers. The function that it calls goes into Unit::outlined.
std::string call_traced(Unit& unit, const passes::Step& step, Pointers& pointers, Lanes lanes,
                        const std::string& first, const std::string& count);

}  // namespace croton::codegen
