#include "croton/elementwise.hpp"

#include <cmath>
#include <limits>
#include <numbers>

#include "complex/parts.hpp"
#include "croton/type_info.hpp"
#include "ir/coerce.hpp"

namespace croton {

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Tensor logical(const char* name, const char* bitwise, const Operand& a, const Operand& b) {
  const ir::PublicCall call(name, a.site());
  return ir::elementwise(bitwise, {ir::cast(a, bool_), ir::cast(b, bool_)});
}

Tensor extreme_number(const char* name, const char* extreme, const Operand& a, const Operand& b) {
  const ir::PublicCall call(name, a.site());
  Tensor either = detail::row(extreme, a, b);
  if (!is_floating(either.dtype())) return either;
  return where(isnan(a), b, where(isnan(b), a, either));
}

Tensor scaled(const char* name, const Operand& x, double factor) {
  const ir::PublicCall call(name, x.site());
  return ir::as_floating(x) * factor;
}

}  // namespace

Tensor nextafter(const Operand& a, const Operand& b) {
  const ir::PublicCall call("nextafter", a.site());
  switch (ir::floating_type(ir::common_type({a, b}))) {
    case float16: return detail::row("nextafter_float16", a, b);
    case bfloat16: return detail::row("nextafter_bfloat16", a, b);
    default: return detail::row("nextafter", a, b);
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

Tensor rsqrt(const Operand& x) {
  const ir::PublicCall call("rsqrt", x.site());
  return 1 / sqrt(x);
}

Tensor deg2rad(const Operand& x) { return scaled("deg2rad", x, std::numbers::pi / 180); }
Tensor rad2deg(const Operand& x) { return scaled("rad2deg", x, 180 / std::numbers::pi); }

Tensor sinc(const Operand& x) {
  const ir::PublicCall call("sinc", x.site());
  const DType dtype = ir::quotient_type(x.dtype());
  const Tensor angle = ir::convert(x, ir::working_type(dtype)) * std::numbers::pi;
  // Near 0 the quotient's derivatives cancel, so Taylor's series takes over.
  const Tensor squared = angle * angle;
  Tensor series = ir::filled(ir::type_of(angle), 1);
  for (int k = 16; k > 0; k -= 2) series = 1 - squared * (1.0 / (k * (k + 1))) * series;
  return ir::cast(where(abs(squared) < 0.25, series, sin(angle) / angle), dtype);
}

Tensor round(const Operand& x, RoundOptions options) {
  const ir::PublicCall call("round", x.site());
  if (is_complex(x.dtype())) return complex(round(real(x), options), round(imag(x), options));
  const int decimals = options.decimals;
  if (!is_floating(x.dtype()) && decimals >= 0) return x;
  if (decimals == 0) return rint(x);
  const DType dtype = ir::working_type(ir::quotient_type(x.dtype()));
  const double scale = std::min(std::pow(10.0, std::fabs(decimals)), finfo(dtype).max);
  const Tensor value = ir::convert(x, dtype);
  if (decimals < 0) return ir::cast(rint(value / scale) * scale, x.dtype());
  // A value that overflows when scaled has no such digits to lose.
  const Tensor shifted = value * scale;
  return ir::cast(where(isinf(shifted), value, rint(shifted) / scale), x.dtype());
}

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
  const DType dtype = ir::quotient_type(ir::common_type({a, b}));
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
  if (is_complex(x.dtype())) return isinf(real(x)) | isinf(imag(x));
  return abs(ir::as_floating(x)) == kInfinity;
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
  if (is_complex(x.dtype())) return isfinite(real(x)) & isfinite(imag(x));
  return abs(ir::as_floating(x)) < kInfinity;
}

Tensor signbit(const Operand& x) {
  const ir::PublicCall call("signbit", x.site());
  return copysign(1, ir::as_floating(x)) < 0;
}

Tensor nan_to_num(const Operand& x, const NanToNumOptions& options) {
  const ir::PublicCall call("nan_to_num", x.site());
  if (is_complex(x.dtype()))
    return complex(nan_to_num(real(x), options), nan_to_num(imag(x), options));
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

Tensor complex(const Operand& a, const Operand& b) {
  const ir::PublicCall call("complex", a.site());
  const DType dtype =
      real_type(promote_types(ir::quotient_type(ir::common_type({a, b})), complex64));
  const Shape shape = ir::common_shape({a.shape(), b.shape()});
  return ir::handle_of(
      {ir::stretch(ir::convert(a, dtype), shape), ir::stretch(ir::convert(b, dtype), shape)});
}

Tensor real(const Operand& x) { return is_complex(x.dtype()) ? ir::parts_of(x).real : Tensor(x); }

Tensor imag(const Operand& x) {
  const ir::PublicCall call("imag", x.site());
  return ir::parts_of(x).imag;
}

Tensor conj(const Operand& x) {
  const ir::PublicCall call("conj", x.site());
  if (!is_complex(x.dtype())) return x;
  return ir::with_weakness(ir::handle_of(ir::conjugate(ir::parts_of(x))), ir::is_weak(x));
}

Tensor angle(const Operand& x) {
  const ir::PublicCall call("angle", x.site());
  return atan2(imag(x), real(x));
}

}  // namespace croton
