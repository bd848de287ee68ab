#pragma once

// Checks and conversions between what users pass and what the builders trust.

#include "ir/build.hpp"

namespace croton::ir {

/// The promoted type, which weak operands affect only if they are of a higher kind.
DType common_type(const Tensors& operands);
/// The float type in which NumPy computes a real function of `dtype`.
DType floating_type(DType dtype);
/// Whether the integer type holds every value that the integer tensor may have.
bool can_hold(DType dtype, const Tensor& x);
/// A cast that refuses a weak integer which the type cannot hold. The result is not weak.
Tensor convert(const Tensor& x, DType dtype);

/// An integer tensor as int64, in which a huge uint64 does not become negative.
Tensor saturated_int64(const Tensor& x);

/// Converts integers and bools as NumPy's real functions do.
inline Tensor as_floating(const Tensor& x) { return convert(x, floating_type(x.dtype())); }
/// The type of a quotient: float64 for integers and bools, and else the type itself.
inline DType quotient_type(DType dtype) { return is_inexact(dtype) ? dtype : float64; }
/// The type in which to compute a float result that takes several steps.
inline DType working_type(DType dtype) { return runtime::is_half(dtype) ? float32 : dtype; }

/// The shape that all broadcast to. Only a static 1 stretches.
Shape common_shape(const std::vector<Shape>& shapes);
/// NumPy's broadcast_to. Sizes that are not provably equal are required to be.
Tensor stretch(const Tensor& x, const Shape& shape);
/// `x` under `shape`, which it is required to have. `message` begins the error.
Tensor conform(const Tensor& x, const Shape& shape, const std::string& message);
/// `value` with the type of what it stands in for: a number is broadcast, and a tensor converted
/// where that is safe. `role` names it in errors.
Tensor fitted(const Tensor& value, const Type& target, const std::string& role);
/// Requires the sizes not to be negative, and gives the effects that check it.
Tensors require_valid(const Shape& shape);

/// The scalar operation of that name, with promotion and broadcasting: a whole public function.
Tensor elementwise(const char* name, const Tensors& operands, Site site = {});

/// Counts a negative axis from the end. Throws ShapeError if there is no such axis.
int normal_axis(int axis, int rank);
/// The same for several, keeping their order and refusing repeats.
std::vector<int> normal_axes(std::vector<int> axes, int rank);

}  // namespace croton::ir
