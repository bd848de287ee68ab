#include "linalg/matrices.hpp"

namespace croton::linalg {

Tensor matrix_power(const Operand& x, std::int64_t n) {
  const ir::PublicCall call("matrix_power", x.site());
  Tensor factor = n < 0 ? inv(x) : squared_off(x);
  Tensor result;
  for (std::int64_t left = n; left != 0; left /= 2) {
    if (left % 2 != 0) result = result.defined() ? matmul(result, factor) : factor;
    factor = matmul(factor, factor);
  }
  return n == 0 ? identity_like(factor) : result;
}

Tensor diagonal(const Operand& x, DiagonalOptions options) {
  const ir::PublicCall call("diagonal", x.site());
  return croton::diagonal(x, {.offset = options.offset, .axis1 = -2, .axis2 = -1});
}

Tensor trace(const Operand& x, TraceOptions options) {
  const ir::PublicCall call("trace", x.site());
  return sum(linalg::diagonal(x, {options.offset}), {.axis = -1, .dtype = options.dtype});
}

}  // namespace croton::linalg
