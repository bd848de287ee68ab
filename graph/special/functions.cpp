#include "croton/special.hpp"

#include <cmath>
#include <numbers>

#include "croton/operators.hpp"
#include "functions/arguments.hpp"

namespace croton {

using functions::as_floating;

Tensor sigmoid(const Operand& x) { return ir::elementwise("sigmoid", {x}, x.site()); }
Tensor logit(const Operand& p) { return ir::elementwise("logit", {p}, p.site()); }
Tensor log1mexp(const Operand& x) { return ir::elementwise("log1mexp", {x}, x.site()); }
Tensor logaddexp(const Operand& a, const Operand& b) {
  return ir::elementwise("logaddexp", {a, b}, a.site());
}
Tensor xlogy(const Operand& x, const Operand& y) {
  return ir::elementwise("xlogy", {x, y}, x.site());
}
Tensor xlog1py(const Operand& x, const Operand& y) {
  return ir::elementwise("xlog1py", {x, y}, x.site());
}
Tensor erf(const Operand& x) { return ir::elementwise("erf", {x}, x.site()); }
Tensor erfc(const Operand& x) { return ir::elementwise("erfc", {x}, x.site()); }
Tensor erfcx(const Operand& x) { return ir::elementwise("erfcx", {x}, x.site()); }
Tensor erfinv(const Operand& y) { return ir::elementwise("erfinv", {y}, y.site()); }
Tensor erfcinv(const Operand& y) { return ir::elementwise("erfcinv", {y}, y.site()); }
Tensor ndtr(const Operand& x) { return ir::elementwise("ndtr", {x}, x.site()); }
Tensor ndtri(const Operand& p) { return ir::elementwise("ndtri", {p}, p.site()); }
Tensor log_ndtr(const Operand& x) { return ir::elementwise("log_ndtr", {x}, x.site()); }
Tensor gamma(const Operand& x) { return ir::elementwise("gamma", {x}, x.site()); }
Tensor gammaln(const Operand& x) { return ir::elementwise("gammaln", {x}, x.site()); }
Tensor digamma(const Operand& x) { return ir::elementwise("digamma", {x}, x.site()); }
Tensor polygamma(const Operand& n, const Operand& x) {
  return ir::elementwise("polygamma", {n, x}, n.site());
}
Tensor betaln(const Operand& a, const Operand& b) {
  return ir::elementwise("betaln", {a, b}, a.site());
}

Tensor expit(const Operand& x) {
  const ir::PublicCall call("expit", x.site());
  return sigmoid(x);
}

Tensor log_sigmoid(const Operand& x) {
  const ir::PublicCall call("log_sigmoid", x.site());
  return -softplus(-as_floating(x));
}

Tensor softplus(const Operand& x, SoftplusOptions options) {
  const ir::PublicCall call("softplus", x.site());
  if (options.beta == 1) return ir::elementwise("softplus", {x});
  if (options.beta == 0 || !std::isfinite(options.beta)) {
    ir::fail<Error>("beta must be finite and not 0, but is {}", options.beta);
  }
  const Tensor value = as_floating(x);
  const Tensor scaled = value * options.beta;
  return where(scaled == HUGE_VAL, value, ir::elementwise("softplus", {scaled}) / options.beta);
}

Tensor gelu(const Operand& x, GeluOptions options) {
  const ir::PublicCall call("gelu", x.site());
  const Tensor value = as_floating(x);
  // In this product 0 beats infinity, which gives the limits.
  const auto gated = [&](const Tensor& gate) { return ir::map(ir::kMaskedChain, {value, gate}); };
  if (!options.approximate) return gated(ndtr(value));
  // (1 + tanh(u)) / 2 is sigmoid(2 u), which does not cancel in the left tail.
  constexpr double kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return gated(sigmoid(value * (kSlope + kSlope * 0.044715 * value * value)));
}

}  // namespace croton
