#pragma once

#include "c/values.hpp"

namespace croton::codegen {

/// In a block of scalars, computes independent calls of one function, such as the sines of all
/// joints, as the lanes of vectors. Appends to `code`, which must be what `values` writes to.
void batch_maths(Unit& unit, const passes::Stage& stage, ValueWriter& values, std::string& code);

}  // namespace croton::codegen
