#include "croton/special.hpp"

#include <cmath>
#include <numbers>

#include "croton/operators.hpp"
#include "ir/coerce.hpp"

namespace croton {

Tensor expit(const Operand& x) {
  const ir::PublicCall call("expit", x.site());
  return sigmoid(x);
}

Tensor log_sigmoid(const Operand& x) {
  const ir::PublicCall call("log_sigmoid", x.site());
  return -softplus(-ir::as_floating(x));
}

Tensor softplus(const Operand& x, SoftplusOptions options) {
  const ir::PublicCall call("softplus", x.site());
  if (options.beta == 1) return ir::elementwise("softplus", {x});
  if (options.beta == 0 || !std::isfinite(options.beta)) {
    ir::fail<Error>("beta must be finite and not 0, but is {}", options.beta);
  }
  const Tensor value = ir::as_floating(x);
  const Tensor scaled = value * options.beta;
  return where(scaled == HUGE_VAL, value, ir::elementwise("softplus", {scaled}) / options.beta);
}

Tensor gelu(const Operand& x, GeluOptions options) {
  const ir::PublicCall call("gelu", x.site());
  const Tensor value = ir::as_floating(x);
  // In this product 0 beats infinity, which gives the limits.
  const auto gated = [&](const Tensor& gate) { return ir::map(ir::kMaskedChain, {value, gate}); };
  if (!options.approximate) return gated(ndtr(value));
  // (1 + tanh(u)) / 2 is sigmoid(2 u), which does not cancel in the left tail.
  constexpr double kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return gated(sigmoid(value * (kSlope + kSlope * 0.044715 * value * value)));
}

}  // namespace croton
