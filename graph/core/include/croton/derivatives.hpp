#pragma once

#include <functional>

#include "croton/tensor.hpp"

namespace croton {

/// What a derivative is when the result does not depend on the variable.
enum class Disconnected : std::uint8_t { raise, zero };

struct GradOptions {
  Disconnected disconnected = Disconnected::raise;
};

/// The gradient of a scalar cost. `wrt` may be any float tensor that the cost is built from.
Tensor grad(const Operand& cost, const Tensor& wrt, GradOptions options = {});
Tensors grad(const Operand& cost, const Tensors& wrt, GradOptions options = {});

/// The cotangents of `y` pulled back to `x`.
Tensor vjp(const Operand& y, const Tensor& x, const Operand& cotangent, GradOptions options = {});
Tensors vjp(const Tensors& y, const Tensors& x, const Tensors& cotangents, GradOptions options = {},
            Site site = Site::here());

/// The tangents of `x` pushed forward to `y`.
Tensor jvp(const Operand& y, const Tensor& x, const Operand& tangent, GradOptions options = {});
Tensors jvp(const Tensors& y, const Tensors& x, const Tensors& tangents, GradOptions options = {},
            Site site = Site::here());

/// Has y's axes, then x's.
Tensor jacobian(const Operand& y, const Tensor& x, GradOptions options = {});
/// Has x's axes twice.
Tensor hessian(const Operand& cost, const Tensor& x, GradOptions options = {});

/// The same value, with derivative 0.
Tensor stop_gradient(const Operand& x);

using TensorFunction = std::function<Tensors(const Tensors&)>;
/// Gives one cotangent per input, or an undefined tensor for zero. Must be linear in `cotangents`.
using GradientRule = std::function<Tensors(const Tensors& inputs, const Tensors& outputs,
                                           const Tensors& cotangents)>;

/// `forward`, differentiated by `backward` instead of by the chain rule.
TensorFunction custom_gradient(TensorFunction forward, GradientRule backward,
                               Site site = Site::here());

struct VerifyOptions {
  /// The largest error allowed, relative to the derivative's size. The default suits the types.
  std::optional<double> tolerance;
  std::uint64_t seed = 0;
};

/// Compares the derivatives of `fn` at `point` with finite differences, and throws Error if they
/// differ. Needs no compiler.
void verify_grad(const TensorFunction& fn, const std::vector<Array>& point,
                 VerifyOptions options = {}, Site site = Site::here());

}  // namespace croton
