#pragma once

// Divided differences of a function at a matrix's eigenvalues, which may be tied or nearly so.
//
// The quotient (f(a) - f(b)) / (a - b) loses its digits as b nears a. It is also the mean of f'
// between the two, which quadrature finds the better the nearer they are. How near is near depends
// on f, so quadrature is used wherever it agrees with the quotient to within the quotient's own
// rounding error.

#include <functional>

#include "croton/tensor.hpp"

namespace croton::linalg {

/// The function's derivative of some order, or for 0 its value, at each element.
using Derivatives = std::function<Tensor(const Tensor& points, int order)>;

// The points ascend along the last axis.

/// f[a, b], with one more axis.
Tensor first_differences(const Derivatives& f, const Tensor& points);
/// f[a, b, c], with two more axes.
Tensor second_differences(const Derivatives& f, const Tensor& points);

}  // namespace croton::linalg
