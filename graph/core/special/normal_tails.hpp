#pragma once

// The relatives of the normal distribution function that need loops or branches.

#include "traced/routine.hpp"

namespace croton::special {

extern const traced::Routine kNdtriExp;
Tensors ndtri_exp_partials(const Tensors& in, const Tensor& out);

/// Owen's T function, of (h, a).
extern const traced::Routine kOwensT;
Tensors owens_t_partials(const Tensors& in, const Tensor& out);

}  // namespace croton::special
