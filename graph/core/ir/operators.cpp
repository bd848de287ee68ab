#include "croton/operators.hpp"

#include "ir/coerce.hpp"

namespace croton {
namespace {

/// Compares by value even where promotion would wrap or round an integer.
Tensor compare(const char* name, const Operand& a, const Operand& b) {
  const ir::PublicCall call(name, a.site());
  if (!is_integer(a.dtype()) || !is_integer(b.dtype()) || a.dtype() == b.dtype()) {
    return detail::row(name, a, b);
  }
  const DType common = ir::common_type({a, b});
  if (is_integer(common) && ir::can_hold(common, a) && ir::can_hold(common, b)) {
    return detail::row(name, a, b);
  }
  if (a.dtype() != uint64 && b.dtype() != uint64) {
    return detail::row(name, ir::cast(a, int64), ir::cast(b, int64));
  }
  const bool first_signed = b.dtype() == uint64;
  const Tensor negative = ir::cast(first_signed ? a : b, int64) < 0;
  return where(negative, detail::row(name, first_signed ? -1 : 0, first_signed ? 0 : -1),
               detail::row(name, ir::cast(a, uint64), ir::cast(b, uint64)));
}

}  // namespace

Tensor operator+(const Operand& a, const Operand& b) { return detail::row("add", a, b); }
Tensor operator-(const Operand& a, const Operand& b) { return detail::row("subtract", a, b); }
Tensor operator*(const Operand& a, const Operand& b) { return detail::row("multiply", a, b); }
Tensor operator%(const Operand& a, const Operand& b) { return detail::row("remainder", a, b); }
Tensor operator-(const Operand& x) { return ir::elementwise("negative", {x}, x.site()); }

Tensor operator/(const Operand& a, const Operand& b) {
  const ir::PublicCall call("divide", a.site());
  if (is_inexact(ir::common_type({a, b}))) return detail::row("divide", a, b);
  const bool weak = ir::is_weak(a) && ir::is_weak(b);
  return detail::row("divide", ir::with_weakness(ir::cast(a, float64), weak), b);
}

Tensor operator==(const Operand& a, const Operand& b) { return compare("equal", a, b); }
Tensor operator!=(const Operand& a, const Operand& b) { return compare("not_equal", a, b); }
Tensor operator<(const Operand& a, const Operand& b) { return compare("less", a, b); }
Tensor operator<=(const Operand& a, const Operand& b) { return compare("less_equal", a, b); }

Tensor operator>(const Operand& a, const Operand& b) {
  const ir::PublicCall call("greater", a.site());
  return b < a;
}

Tensor operator>=(const Operand& a, const Operand& b) {
  const ir::PublicCall call("greater_equal", a.site());
  return b <= a;
}

Tensor operator&(const Operand& a, const Operand& b) { return detail::row("bitwise_and", a, b); }
Tensor operator|(const Operand& a, const Operand& b) { return detail::row("bitwise_or", a, b); }
Tensor operator^(const Operand& a, const Operand& b) { return detail::row("bitwise_xor", a, b); }
Tensor operator~(const Operand& x) { return ir::elementwise("bitwise_invert", {x}, x.site()); }
Tensor operator<<(const Operand& a, const Operand& b) { return detail::row("shift_left", a, b); }
Tensor operator>>(const Operand& a, const Operand& b) { return detail::row("shift_right", a, b); }

Tensor where(const Operand& condition, const Operand& if_true, const Operand& if_false) {
  const ir::PublicCall call("where", condition.site());
  const DType dtype = ir::common_type({if_true, if_false});
  const Shape shape = ir::common_shape({condition.shape(), if_true.shape(), if_false.shape()});
  const Tensor result = ir::map(ir::kWhere, {ir::stretch(ir::cast(condition, bool_), shape),
                                             ir::stretch(ir::convert(if_true, dtype), shape),
                                             ir::stretch(ir::convert(if_false, dtype), shape)});
  return ir::with_weakness(result,
                           ir::is_weak(condition) && ir::is_weak(if_true) && ir::is_weak(if_false));
}

Tensor detail::row(const char* name, const Operand& x) {
  return ir::elementwise(name, {x}, x.site());
}

Tensor detail::row(const char* name, const Operand& a, const Operand& b) {
  return ir::elementwise(name, {a, b}, a.site());
}

}  // namespace croton
