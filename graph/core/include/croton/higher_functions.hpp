#pragma once

// The higher transcendental functions, under SciPy's names. All are elementwise, convert integers
// to floats, and have derivatives for every argument. docs/special-functions.md gives their
// accuracy.

#include "croton/tensor.hpp"

namespace croton {

/// The regularised lower incomplete gamma function: the distribution function of a gamma.
Tensor gammainc(const Operand& a, const Operand& x);
/// 1 - gammainc(a, x), without the cancellation.
Tensor gammaincc(const Operand& a, const Operand& x);
/// log(gammainc(a, x)), also where that underflows.
Tensor log_gammainc(const Operand& a, const Operand& x);
/// log(gammaincc(a, x)), also where that underflows.
Tensor log_gammaincc(const Operand& a, const Operand& x);
/// The x at which gammainc(a, x) is p.
Tensor gammaincinv(const Operand& a, const Operand& p);
/// The x at which gammaincc(a, x) is p.
Tensor gammainccinv(const Operand& a, const Operand& p);

/// The regularised incomplete beta function: the distribution function of a beta.
Tensor betainc(const Operand& a, const Operand& b, const Operand& x);
/// 1 - betainc(a, b, x), without the cancellation.
Tensor betaincc(const Operand& a, const Operand& b, const Operand& x);
/// log(betainc(a, b, x)), also where that underflows.
Tensor log_betainc(const Operand& a, const Operand& b, const Operand& x);
/// log(betaincc(a, b, x)), also where that underflows.
Tensor log_betaincc(const Operand& a, const Operand& b, const Operand& x);
/// The x at which betainc(a, b, x) is p.
Tensor betaincinv(const Operand& a, const Operand& b, const Operand& p);
/// The x at which betaincc(a, b, x) is p.
Tensor betainccinv(const Operand& a, const Operand& b, const Operand& p);

/// The Bessel function of the first kind, of real order v.
Tensor jv(const Operand& v, const Operand& x);
/// The Bessel function of the second kind, of real order v.
Tensor yv(const Operand& v, const Operand& x);
/// The modified Bessel function of the first kind, of real order v.
Tensor iv(const Operand& v, const Operand& x);
/// iv(v, x) * exp(-abs(x)).
Tensor ive(const Operand& v, const Operand& x);
/// log(iv(v, x)), also where that overflows or underflows.
Tensor log_iv(const Operand& v, const Operand& x);
/// The modified Bessel function of the second kind, of real order v.
Tensor kv(const Operand& v, const Operand& x);
/// kv(v, x) * exp(x).
Tensor kve(const Operand& v, const Operand& x);
/// log(kv(v, x)), also where that overflows or underflows.
Tensor log_kv(const Operand& v, const Operand& x);
/// jv(0, x), but faster.
Tensor j0(const Operand& x);
/// jv(1, x), but faster.
Tensor j1(const Operand& x);
/// iv(0, x), but faster.
Tensor i0(const Operand& x);
/// iv(1, x), but faster.
Tensor i1(const Operand& x);
/// ive(0, x), but faster.
Tensor i0e(const Operand& x);
/// ive(1, x), but faster.
Tensor i1e(const Operand& x);

/// The inverse of log_ndtr.
Tensor ndtri_exp(const Operand& x);
/// Owen's T function: the chance that two standard normals have x > h and 0 < y < a * x.
Tensor owens_t(const Operand& h, const Operand& a);
/// Gauss's hypergeometric function. Beyond x = 1 it is infinite, unless it is rational.
Tensor hyp2f1(const Operand& a, const Operand& b, const Operand& c, const Operand& x);

}  // namespace croton
