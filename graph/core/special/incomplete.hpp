#pragma once

// The incomplete gamma and beta functions, their logarithms and their inverses.

#include "traced/routine.hpp"

namespace croton::special {

extern const traced::Routine kGammainc, kGammaincc, kLogGammainc, kLogGammaincc;
extern const traced::Routine kBetainc, kBetaincc, kLogBetainc, kLogBetaincc;
extern const traced::Routine kGammaincinv, kGammainccinv, kBetaincinv, kBetainccinv;

/// The derivatives of an inverse, from those of `forward` at its result.
Tensors implicit_partials(const traced::Routine& forward, const Tensors& in, const Tensor& out);

}  // namespace croton::special
