#pragma once

// Bessel functions. Those of real order take it first.

#include "traced/routine.hpp"

namespace croton::special {

// modified_bessel.cpp
extern const traced::Routine kIv, kIve, kLogIv, kKv, kKve, kLogKv;
// bessel.cpp
extern const traced::Routine kJv, kYv;
// fixed_bessel.cpp
extern const traced::Routine kI0, kI1, kI0e, kI1e, kLogI0, kJ0, kJ1;

}  // namespace croton::special
