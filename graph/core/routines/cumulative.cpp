// Running totals. Every routine here works down the columns of matrices.

#include "croton/elementwise.hpp"
#include "croton/manipulation.hpp"
#include "croton/ordering.hpp"
#include "functions/arguments.hpp"
#include "routines/routine.hpp"

namespace croton {
namespace routines {
namespace {

/// In the order of accumulate.inc.
enum class Total : std::uint8_t { sum, product, maximum, minimum };

Tensor run(const ir::Primitive& primitive, const Tensors& inputs,
           std::vector<std::int64_t> integers) {
  const Tensor& x = inputs[0];
  return call(primitive, inputs, 2, std::move(integers),
              {{x.dtype(), {x.shape(-2), x.shape(-1)}}})[0];
}

Tensor recurrence(const Tensor& links, const Tensor& terms, bool upward, bool masked) {
  return run(kRecurrence, {links, terms}, {upward, masked});
}

/// All rows but the first, or all but the last.
ir::Region rows_of(const Tensor& x, bool later) {
  const Size count = maximum(x.shape(-2) - 1, 0);
  return ir::Region::along(x.shape(), x.ndim() - 2, later ? x.shape(-2) - count : 0, count);
}

/// Each row's predecessor, and `first` for the first.
Tensor previous_rows(const Tensor& x, double first) {
  return ir::insert(ir::filled(ir::type_of(x), first), ir::slice(x, rows_of(x, false)),
                    rows_of(x, true));
}

Tensor product(const Tensor& a, const Tensor& b, bool masked) {
  return ir::map(masked ? ir::kMaskedChain : ir::kChain, {a, b});
}

Tensors reverse_cumsum(ir::Reverse& reverse) {
  return {run(kCumsum, {reverse.cotangent()}, {1 - reverse.node.attributes.integers[0]})};
}

Tensors reverse_recurrence(ir::Reverse& reverse) {
  const bool upward = reverse.node.attributes.integers[0] != 0;
  const bool masked = reverse.node.attributes.integers[1] != 0 || reverse.zeros != ir::Zeros::none;
  const Tensor& y = reverse.output();
  const Tensor terms = recurrence(reverse.input(0), reverse.cotangent(), !upward, masked);
  const Tensor links =
      product(ir::slice(terms, rows_of(y, !upward)), ir::slice(y, rows_of(y, upward)), masked);
  return {ir::insert(ir::zeros_of(ir::type_of(y)), links, rows_of(y, true)), terms};
}

Tensors reverse_accumulate(ir::Reverse& reverse) {
  const Tensor& x = reverse.input();
  const Tensor& y = reverse.output();
  if (static_cast<Total>(reverse.node.attributes.integers[0]) == Total::product) {
    // No division by x, which may hold zeros.
    const bool masked = reverse.zeros != ir::Zeros::none;
    return {product(recurrence(x, reverse.cotangent(), true, masked), previous_rows(y, 1), masked)};
  }
  // While the extreme stays the same, each result shares its cotangent among the ties so far.
  reverse.raise_zeros(ir::Zeros::unused);
  const Tensor stays = ir::cast(y == previous_rows(y, 0), x.dtype());
  const Tensor attains = x == y;
  const Tensor ties = recurrence(stays, ir::cast(attains, x.dtype()), false, true);
  const Tensor shares = recurrence(stays, reverse.cotangent() / maximum(ties, 1), true, true);
  return {where(attains | isnan(x), shares, 0)};
}

Size cumsum_scratch(const ir::Node& node) { return bytes_of(node, 2 * node.inputs[0].shape(-1)); }

DType total_type(Total total, DType dtype) {
  if (is_floating(dtype) || total > Total::product) return dtype;
  return is_unsigned(dtype) ? uint64 : int64;
}

Tensor running_total(Total total, const Tensor& values, const CumulativeOptions& options) {
  const DType dtype = options.dtype.value_or(total_type(total, values.dtype()));
  const Tensor x = widened(ir::convert(options.axis ? values : ravel(values), dtype));
  const int axis = ir::normal_axis(options.axis.value_or(0), x.ndim());
  // Sums of bools are their maxima, and must not wrap.
  const Total kind = total == Total::sum && dtype == bool_ ? Total::maximum : total;
  const Tensor columns = ir::reshape(x, ir::joined(ir::part(x.shape(), 0, axis + 1),
                                                   {ir::product(ir::part(x.shape(), axis + 1))}));
  const Tensor totals = kind == Total::sum && is_floating(dtype)
                            ? run(kCumsum, {columns}, {0})
                            : run(kAccumulate, {columns}, {static_cast<std::int64_t>(kind)});
  Tensor result = ir::cast(ir::reshape(totals, x.shape()), dtype);
  if (!options.include_initial) return result;
  const ir::ScalarOp* const kOps[] = {&ir::kAdd, &ir::kMultiply, &ir::kMaximum, &ir::kMinimum};
  const Tensor initial = ir::literal(ir::identity_of(*kOps[static_cast<int>(total)], dtype), dtype);
  Shape shape = x.shape();
  shape[axis] = 1;
  return ir::concatenate({ir::broadcast(initial, shape), result}, axis);
}

void require_axis(const Tensor& x, const CumulativeOptions& options) {
  if (!options.axis && x.ndim() > 1) ir::fail<ShapeError>("needs an axis for {}", ir::describe(x));
}

}  // namespace

constinit const ir::Primitive kCumsum = primitive<"cumsum", cumsum_scratch>(reverse_cumsum);
constinit const ir::Primitive kAccumulate = primitive<"accumulate">(reverse_accumulate);
constinit const ir::Primitive kRecurrence = primitive<"recurrence">(reverse_recurrence);

}  // namespace routines

using routines::Total;

Tensor cumulative_sum(const Operand& x, const CumulativeOptions& options) {
  const ir::PublicCall call("cumulative_sum", x.site());
  routines::require_axis(x, options);
  return cumsum(x, options);
}

Tensor cumulative_prod(const Operand& x, const CumulativeOptions& options) {
  const ir::PublicCall call("cumulative_prod", x.site());
  routines::require_axis(x, options);
  return cumprod(x, options);
}

Tensor cumsum(const Operand& x, const CumulativeOptions& options) {
  const ir::PublicCall call("cumsum", x.site());
  return routines::running_total(Total::sum, x, options);
}

Tensor cumprod(const Operand& x, const CumulativeOptions& options) {
  const ir::PublicCall call("cumprod", x.site());
  return routines::running_total(Total::product, x, options);
}

Tensor cummax(const Operand& x, const CumulativeOptions& options) {
  const ir::PublicCall call("cummax", x.site());
  return routines::running_total(Total::maximum, x, options);
}

Tensor cummin(const Operand& x, const CumulativeOptions& options) {
  const ir::PublicCall call("cummin", x.site());
  return routines::running_total(Total::minimum, x, options);
}

}  // namespace croton
