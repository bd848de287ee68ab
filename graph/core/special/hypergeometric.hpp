#pragma once

#include "traced/routine.hpp"

namespace croton::special {

/// Gauss's hypergeometric function, of (a, b, c, x).
extern const traced::Routine kHyp2f1;

}  // namespace croton::special
