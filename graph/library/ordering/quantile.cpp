#include <limits>

#include "croton/elementwise.hpp"
#include "croton/manipulation.hpp"
#include "croton/ordering.hpp"
#include "croton/reductions.hpp"
#include "functions/arguments.hpp"
#include "ordering/sorting.hpp"

namespace croton {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// Where among the sorted elements to read, for a position that may lie between two.
Tensor place_by(const std::string& method, const Tensor& position) {
  if (method == "linear") return position;
  if (method == "lower") return floor(position);
  if (method == "higher") return ceil(position);
  if (method == "nearest") return rint(position);
  if (method == "midpoint") return (floor(position) + ceil(position)) / 2;
  ir::fail<Error>(
      R"(the method must be "linear", "lower", "higher", "nearest" or "midpoint", not "{}")",
      method);
}

/// Exact if both ends are equal, and right if they are huge or infinite.
Tensor between(const Tensor& low, const Tensor& high, const Tensor& fraction) {
  const Tensor gap = high - low;
  return where(isfinite(gap), low + gap * fraction,
               where(fraction == 0, low, low * (1 - fraction) + high * fraction));
}

}  // namespace

Tensor quantile(const Operand& x, const Operand& q, const QuantileOptions& options) {
  const ir::PublicCall call("quantile", x.site());
  const std::vector<int> axes = functions::sorted_axes(options.axis, x.ndim());
  const std::vector<int> others = ir::other_axes(axes, x.ndim());
  const DType result = ir::quotient_type(x.dtype());
  const DType dtype = ir::working_type(result);
  const Size count = ir::product(ir::picked(x.shape(), axes));
  const Shape kept = ir::picked(x.shape(), others);

  const Tensor share = ir::convert(q, q.dtype() == float64 ? float64 : dtype);
  const auto number = ir::uniform_value(share);
  if (number && !(number->real >= 0 && number->real <= 1)) {
    ir::fail<Error>("q must lie in [0, 1], but is {}", number->real);
  }
  const Tensor in_range =
      number ? Tensor() : ir::check(all((share >= 0) & (share <= 1)), "q must lie in [0, 1]");
  const Size last = maximum(count - 1, 0);
  const Tensor place = place_by(options.method, functions::guarded(share, {in_range}) * last);
  const Tensor below = clip(ir::cast(place, int64), 0, last);

  const int row_axis = static_cast<int>(kept.size());
  Tensor rows = ir::reshape(ir::permute(x, ir::joined(others, axes)), ir::joined(kept, {count}));
  if (!ir::provably_nonnegative(count - 1)) {
    const Tensor nans = ir::filled({dtype, ir::joined(kept, {1})}, kNaN);
    rows = ir::concatenate({ir::convert(rows, dtype), nans}, row_axis);
  }
  // Each quantile lies between two elements, and the last element tells whether there is a NaN.
  const Tensor ranks = ir::concatenate(
      {ravel(below), ravel(minimum(below + 1, Operand(last))), ravel(ir::size_value(last))}, 0);
  const Tensor picked =
      ir::move_axis(ir::convert(routines::ranked(rows, ranks), dtype), row_axis, 0);
  const Size quantiles = below.size();
  const auto ends_from = [&](const Size& start) {
    return ir::reshape(functions::slice_axis(picked, 0, start, quantiles),
                       ir::joined(q.shape(), kept));
  };
  const Tensor fraction =
      ir::reshape(ir::cast(place - below, dtype), ir::joined(q.shape(), Shape(kept.size(), 1)));
  const Tensor value = between(ends_from(0), ends_from(quantiles), fraction);
  const Tensor largest = ir::reshape(functions::slice_axis(picked, 0, 2 * quantiles, 1), kept);

  Shape shape = x.shape();
  for (const int axis : axes) shape[axis] = 1;
  return ir::reshape(ir::cast(where(isnan(largest), largest, value), result),
                     ir::joined(q.shape(), options.keepdims ? shape : kept));
}

Tensor median(const Operand& x, const MedianOptions& options) {
  const ir::PublicCall call("median", x.site());
  return quantile(x, 0.5, {.axis = options.axis, .keepdims = options.keepdims});
}

}  // namespace croton
