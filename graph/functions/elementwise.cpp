#include "croton/elementwise.hpp"

#include <cmath>
#include <limits>
#include <numbers>

#include "croton/type_info.hpp"
#include "functions/arguments.hpp"

namespace croton {

using namespace functions;

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Tensor binary(const char* name, const Operand& a, const Operand& b) {
  return ir::elementwise(name, {a, b}, a.site());
}

Tensor logical(const char* name, const char* bitwise, const Operand& a, const Operand& b) {
  const ir::PublicCall call(name, a.site());
  return ir::elementwise(bitwise, {ir::cast(a, bool_), ir::cast(b, bool_)});
}

Tensor extreme_number(const char* name, const char* extreme, const Operand& a, const Operand& b) {
  const ir::PublicCall call(name, a.site());
  Tensor either = binary(extreme, a, b);
  if (!is_floating(either.dtype())) return either;
  return where(isnan(a), b, where(isnan(b), a, either));
}

Tensor scaled(const char* name, const Operand& x, double factor) {
  const ir::PublicCall call(name, x.site());
  return as_floating(x) * factor;
}

}  // namespace

Tensor add(const Operand& a, const Operand& b) { return a + b; }
Tensor subtract(const Operand& a, const Operand& b) { return a - b; }
Tensor multiply(const Operand& a, const Operand& b) { return a * b; }
Tensor divide(const Operand& a, const Operand& b) { return a / b; }
Tensor remainder(const Operand& a, const Operand& b) { return a % b; }
Tensor floor_divide(const Operand& a, const Operand& b) { return binary("floor_divide", a, b); }
Tensor fmod(const Operand& a, const Operand& b) { return binary("fmod", a, b); }
Tensor pow(const Operand& a, const Operand& b) { return binary("pow", a, b); }
Tensor copysign(const Operand& a, const Operand& b) { return binary("copysign", a, b); }
Tensor negative(const Operand& x) { return -x; }
Tensor positive(const Operand& x) { return x; }
Tensor abs(const Operand& x) { return ir::elementwise("abs", {x}, x.site()); }
Tensor sign(const Operand& x) { return ir::elementwise("sign", {x}, x.site()); }

Tensor nextafter(const Operand& a, const Operand& b) {
  const ir::PublicCall call("nextafter", a.site());
  switch (ir::floating_type(ir::common_type({a, b}))) {
    case float16: return binary("nextafter_float16", a, b);
    case bfloat16: return binary("nextafter_bfloat16", a, b);
    default: return binary("nextafter", a, b);
  }
}

Tensor square(const Operand& x) {
  const ir::PublicCall call("square", x.site());
  return x * x;
}

Tensor reciprocal(const Operand& x) {
  const ir::PublicCall call("reciprocal", x.site());
  return 1 / x;
}

Tensor heaviside(const Operand& a, const Operand& b) {
  const ir::PublicCall call("heaviside", a.site());
  const DType dtype = ir::floating_type(ir::common_type({a, b}));
  const Tensor x = ir::convert(a, dtype);
  return where(x == 0, ir::convert(b, dtype), maximum(sign(x), 0));
}

Tensor sqrt(const Operand& x) { return ir::elementwise("sqrt", {x}, x.site()); }
Tensor cbrt(const Operand& x) { return ir::elementwise("cbrt", {x}, x.site()); }
Tensor exp(const Operand& x) { return ir::elementwise("exp", {x}, x.site()); }
Tensor exp2(const Operand& x) { return ir::elementwise("exp2", {x}, x.site()); }
Tensor expm1(const Operand& x) { return ir::elementwise("expm1", {x}, x.site()); }
Tensor log(const Operand& x) { return ir::elementwise("log", {x}, x.site()); }
Tensor log2(const Operand& x) { return ir::elementwise("log2", {x}, x.site()); }
Tensor log10(const Operand& x) { return ir::elementwise("log10", {x}, x.site()); }
Tensor log1p(const Operand& x) { return ir::elementwise("log1p", {x}, x.site()); }
Tensor hypot(const Operand& a, const Operand& b) { return binary("hypot", a, b); }

Tensor rsqrt(const Operand& x) {
  const ir::PublicCall call("rsqrt", x.site());
  return 1 / sqrt(x);
}

Tensor sin(const Operand& x) { return ir::elementwise("sin", {x}, x.site()); }
Tensor cos(const Operand& x) { return ir::elementwise("cos", {x}, x.site()); }
Tensor tan(const Operand& x) { return ir::elementwise("tan", {x}, x.site()); }
Tensor asin(const Operand& x) { return ir::elementwise("asin", {x}, x.site()); }
Tensor acos(const Operand& x) { return ir::elementwise("acos", {x}, x.site()); }
Tensor atan(const Operand& x) { return ir::elementwise("atan", {x}, x.site()); }
Tensor sinh(const Operand& x) { return ir::elementwise("sinh", {x}, x.site()); }
Tensor cosh(const Operand& x) { return ir::elementwise("cosh", {x}, x.site()); }
Tensor tanh(const Operand& x) { return ir::elementwise("tanh", {x}, x.site()); }
Tensor asinh(const Operand& x) { return ir::elementwise("asinh", {x}, x.site()); }
Tensor acosh(const Operand& x) { return ir::elementwise("acosh", {x}, x.site()); }
Tensor atanh(const Operand& x) { return ir::elementwise("atanh", {x}, x.site()); }
Tensor atan2(const Operand& a, const Operand& b) { return binary("atan2", a, b); }
Tensor deg2rad(const Operand& x) { return scaled("deg2rad", x, std::numbers::pi / 180); }
Tensor rad2deg(const Operand& x) { return scaled("rad2deg", x, 180 / std::numbers::pi); }

Tensor sinc(const Operand& x) {
  const ir::PublicCall call("sinc", x.site());
  const DType dtype = quotient_type(x.dtype());
  const Tensor angle = ir::convert(x, working_type(dtype)) * std::numbers::pi;
  // Near 0 the quotient's derivatives cancel, so Taylor's series takes over.
  const Tensor squared = angle * angle;
  Tensor series = ir::filled(ir::type_of(angle), 1);
  for (int k = 16; k > 0; k -= 2) series = 1 - squared * (1.0 / (k * (k + 1))) * series;
  return ir::cast(where(squared < 0.25, series, sin(angle) / angle), dtype);
}

Tensor floor(const Operand& x) { return ir::elementwise("floor", {x}, x.site()); }
Tensor ceil(const Operand& x) { return ir::elementwise("ceil", {x}, x.site()); }
Tensor trunc(const Operand& x) { return ir::elementwise("trunc", {x}, x.site()); }
Tensor rint(const Operand& x) { return ir::elementwise("rint", {x}, x.site()); }

Tensor round(const Operand& x, RoundOptions options) {
  const ir::PublicCall call("round", x.site());
  const int decimals = options.decimals;
  if (!is_floating(x.dtype()) && decimals >= 0) return x;
  if (decimals == 0) return rint(x);
  const DType dtype = working_type(quotient_type(x.dtype()));
  const double scale = std::min(std::pow(10.0, std::fabs(decimals)), finfo(dtype).max);
  const Tensor value = ir::convert(x, dtype);
  if (decimals < 0) return ir::cast(rint(value / scale) * scale, x.dtype());
  // A value that overflows when scaled has no such digits to lose.
  const Tensor shifted = value * scale;
  return ir::cast(where(isinf(shifted), value, rint(shifted) / scale), x.dtype());
}

Tensor equal(const Operand& a, const Operand& b) { return a == b; }
Tensor not_equal(const Operand& a, const Operand& b) { return a != b; }
Tensor less(const Operand& a, const Operand& b) { return a < b; }
Tensor less_equal(const Operand& a, const Operand& b) { return a <= b; }
Tensor greater(const Operand& a, const Operand& b) { return a > b; }
Tensor greater_equal(const Operand& a, const Operand& b) { return a >= b; }
Tensor maximum(const Operand& a, const Operand& b) { return binary("maximum", a, b); }
Tensor minimum(const Operand& a, const Operand& b) { return binary("minimum", a, b); }
Tensor fmax(const Operand& a, const Operand& b) { return extreme_number("fmax", "maximum", a, b); }
Tensor fmin(const Operand& a, const Operand& b) { return extreme_number("fmin", "minimum", a, b); }

Tensor clip(const Operand& x, const std::optional<Operand>& min,
            const std::optional<Operand>& max) {
  const ir::PublicCall call("clip", x.site());
  // A bound beyond an integer type's range clips nothing.
  const auto counts = [&](const std::optional<Operand>& bound, bool is_lower) {
    if (!bound || !ir::is_weak(*bound) || !is_integer(x.dtype()) || !is_integer(bound->dtype()))
      return bound.has_value();
    const std::optional<runtime::Number> number = ir::uniform_value(*bound);
    if (!number || ir::can_hold(x.dtype(), *bound)) return true;
    return (number->integer < 0 && bound->dtype() != uint64) != is_lower;
  };
  const Tensor raised = counts(min, true) ? maximum(x, *min) : Tensor(x);
  return counts(max, false) ? minimum(raised, *max) : raised;
}

Tensor isclose(const Operand& a, const Operand& b, CloseOptions options) {
  const ir::PublicCall call("isclose", a.site());
  const DType dtype = quotient_type(ir::common_type({a, b}));
  const Tensor x = ir::convert(a, dtype);
  const Tensor y = ir::convert(b, dtype);
  const Tensor near = abs(x - y) <= options.atol + options.rtol * abs(y);
  const Tensor close = (near & isfinite(y)) | (x == y);
  return options.equal_nan ? close | (isnan(x) & isnan(y)) : close;
}

Tensor isnan(const Operand& x) {
  const ir::PublicCall call("isnan", x.site());
  return not_equal(x, x);
}

Tensor isinf(const Operand& x) {
  const ir::PublicCall call("isinf", x.site());
  return abs(as_floating(x)) == kInfinity;
}

Tensor isposinf(const Operand& x) {
  const ir::PublicCall call("isposinf", x.site());
  return x == kInfinity;
}

Tensor isneginf(const Operand& x) {
  const ir::PublicCall call("isneginf", x.site());
  return x == -kInfinity;
}

Tensor isfinite(const Operand& x) {
  const ir::PublicCall call("isfinite", x.site());
  return abs(as_floating(x)) < kInfinity;
}

Tensor signbit(const Operand& x) {
  const ir::PublicCall call("signbit", x.site());
  return copysign(1, as_floating(x)) < 0;
}

Tensor nan_to_num(const Operand& x, const NanToNumOptions& options) {
  const ir::PublicCall call("nan_to_num", x.site());
  if (!is_floating(x.dtype())) return x;
  const FloatInfo limits = finfo(x.dtype());
  Tensor result = where(isnan(x), options.nan, x);
  result = where(isposinf(x), options.posinf.value_or(limits.max), result);
  return where(isneginf(x), options.neginf.value_or(limits.min), result);
}

Tensor logical_and(const Operand& a, const Operand& b) {
  return logical("logical_and", "bitwise_and", a, b);
}
Tensor logical_or(const Operand& a, const Operand& b) {
  return logical("logical_or", "bitwise_or", a, b);
}
Tensor logical_xor(const Operand& a, const Operand& b) {
  return logical("logical_xor", "bitwise_xor", a, b);
}

Tensor logical_not(const Operand& x) {
  const ir::PublicCall call("logical_not", x.site());
  return ~ir::cast(x, bool_);
}

Tensor bitwise_and(const Operand& a, const Operand& b) { return a & b; }
Tensor bitwise_or(const Operand& a, const Operand& b) { return a | b; }
Tensor bitwise_xor(const Operand& a, const Operand& b) { return a ^ b; }
Tensor bitwise_left_shift(const Operand& a, const Operand& b) { return a << b; }
Tensor bitwise_right_shift(const Operand& a, const Operand& b) { return a >> b; }
Tensor bitwise_invert(const Operand& x) { return ~x; }

Tensor real(const Operand& x) { return x; }
Tensor conj(const Operand& x) { return x; }

Tensor imag(const Operand& x) {
  const ir::PublicCall call("imag", x.site());
  return ir::zeros_of(ir::type_of(x));
}

}  // namespace croton
