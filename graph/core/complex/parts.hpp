#pragma once

// A complex tensor is only a handle on two real ones. Whatever takes one works on its parts, so no
// node has a complex input, and derivatives, passes and back ends see only real numbers.
//   written:  abs(z * w)
//   built:    hypot(z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re)
// In memory the parts alternate, as *pairs*: a real tensor with a last axis of 2.

#include "croton/operators.hpp"
#include "ir/build.hpp"

namespace croton::ir {

/// Two tensors of one type and shape, in float32 or float64.
struct Complex {
  Tensor real;
  Tensor imag;
};

inline Complex conjugate(const Complex& x) { return {x.real, -x.imag}; }
inline Complex operator*(const Complex& a, const Complex& b) {
  return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
}

/// The handle's inputs are its parts, and then any pairs that it stands for.
extern const Primitive kComplex;

/// Each part becomes a node of its own, so that a derivative for the handle counts only its uses.
Tensor handle_of(const Complex& parts);
/// A real tensor has zeros as its second part.
Complex parts_of(const Tensor& x);

Tensor from_pairs(const Tensor& pairs);
/// A real tensor stays as it is.
Tensor pairs_of(const Tensor& x);
/// The pairs that `from_pairs` was given, such as an input or a shared value. Else `x` itself.
Tensor source_of(const Tensor& x);
inline Type pairs_type(const Type& type) {
  return {real_type(type.dtype), joined(type.shape, {2})};
}

bool has_complex(const Tensors& tensors);
/// The list with two parts in place of each tensor whose counterpart in `like` is complex.
Tensors in_parts(const Tensors& tensors, const Tensors& like);
inline Tensors in_parts(const Tensors& tensors) { return in_parts(tensors, tensors); }
/// Undoes that. Any tensors beyond those of `like` stay as they are.
Tensors from_parts(const Tensors& parts, const Tensors& like);

/// What `make_node` gives if an input is complex. Throws unless the node has a meaning then.
Tensor by_parts(const Primitive& primitive, const Tensors& inputs, const Attributes& attributes,
                const Type& type);
/// A scalar operation, of which at least one operand is complex. They need not have one type.
Tensor by_formula(const ScalarOp& op, const Tensors& operands);
Tensor cast_complex(const Tensor& x, DType dtype);
/// The last and all of the running products along an axis.
std::pair<Tensor, Tensor> running_product(const Tensor& x, int axis);

[[noreturn]] void refuse_complex();

}  // namespace croton::ir
