#include "croton/manipulation.hpp"
#include "croton/ordering.hpp"
#include "ir/coerce.hpp"
#include "routines/cumulative.hpp"

namespace croton {
namespace {

using routines::Total;

DType total_type(Total total, DType dtype) {
  if (is_inexact(dtype) || total > Total::product) return dtype;
  return is_unsigned(dtype) ? uint64 : int64;
}

Tensor running_total(Total total, const Tensor& values, const CumulativeOptions& options) {
  const DType dtype = options.dtype.value_or(total_type(total, values.dtype()));
  const Tensor x = ir::convert(options.axis ? values : ravel(values), dtype);
  const int axis = ir::normal_axis(options.axis.value_or(0), x.ndim());
  Tensor result = routines::running_total(total, x, axis);
  if (!options.include_initial) return result;
  const Tensor initial = ir::literal(ir::identity_of(routines::operation_of(total), dtype), dtype);
  Shape shape = x.shape();
  shape[axis] = 1;
  return ir::concatenate({ir::broadcast(initial, shape), result}, axis);
}

void require_axis(const Tensor& x, const CumulativeOptions& options) {
  if (!options.axis && x.ndim() > 1) ir::fail<ShapeError>("needs an axis for {}", ir::describe(x));
}

}  // namespace

Tensor cumulative_sum(const Operand& x, const CumulativeOptions& options) {
  const ir::PublicCall call("cumulative_sum", x.site());
  require_axis(x, options);
  return cumsum(x, options);
}

Tensor cumulative_prod(const Operand& x, const CumulativeOptions& options) {
  const ir::PublicCall call("cumulative_prod", x.site());
  require_axis(x, options);
  return cumprod(x, options);
}

Tensor cumsum(const Operand& x, const CumulativeOptions& options) {
  const ir::PublicCall call("cumsum", x.site());
  return running_total(Total::sum, x, options);
}

Tensor cumprod(const Operand& x, const CumulativeOptions& options) {
  const ir::PublicCall call("cumprod", x.site());
  return running_total(Total::product, x, options);
}

Tensor cummax(const Operand& x, const CumulativeOptions& options) {
  const ir::PublicCall call("cummax", x.site());
  return running_total(Total::maximum, x, options);
}

Tensor cummin(const Operand& x, const CumulativeOptions& options) {
  const ir::PublicCall call("cummin", x.site());
  return running_total(Total::minimum, x, options);
}

}  // namespace croton
