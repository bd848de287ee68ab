#include "croton/numerical.hpp"

#include <cmath>

#include "croton/control_flow.hpp"
#include "croton/manipulation.hpp"
#include "croton/ordering.hpp"
#include "croton/products.hpp"
#include "croton/special.hpp"
#include "functions/arguments.hpp"

namespace croton {

using namespace functions;

namespace {

void require_vector(const Tensor& x, const char* what) {
  if (x.ndim() != 1) ir::fail<ShapeError>("{} must be a vector, not {}", what, ir::describe(x));
}

Tensor extreme_number(const char* name, const Operand& x, const ReduceOptions& options,
                      bool largest) {
  const ir::PublicCall call(name, x.site());
  const auto extreme = largest ? max : min;
  if (!is_floating(x.dtype())) return extreme(x, options);
  const Tensor missing = isnan(x);
  const Tensor found = extreme(where(missing, largest ? -HUGE_VAL : HUGE_VAL, x), options);
  return where(all(missing, options), NAN, found);
}

/// Of the two halves of a large result that mirror each other, only one is computed.
Tensor times_own_transpose(const Tensor& rows, int halvings = 2) {
  constexpr std::int64_t kFewestRowsToHalve = 384;
  const Size& count = rows.shape(0);
  if (halvings == 0 || rows.ndim() != 2 || !ir::provably_nonnegative(count - kFewestRowsToHalve))
    return matmul(rows, transpose(rows));
  const Tensor top = slice_axis(rows, 0, 0, count / 2);
  const Tensor bottom = slice_axis(rows, 0, count / 2, count - count / 2);
  const Tensor corner = matmul(top, transpose(bottom));
  return vstack({hstack({times_own_transpose(top, halvings - 1), corner}),
                 hstack({transpose(corner), times_own_transpose(bottom, halvings - 1)})});
}

/// In the working type. A single variable gives a scalar, as in NumPy.
Tensor covariance(const Tensor& x, const CovarianceOptions& options) {
  if (x.ndim() < 1 || x.ndim() > 2)
    ir::fail<ShapeError>("needs a vector or a matrix, not {}", ir::describe(x));
  const Tensor values = ir::convert(x, ir::working_type(ir::quotient_type(x.dtype())));
  const Tensor rows = options.rowvar ? values : transpose(values);
  const Tensor centred = rows - mean(rows, {.axis = -1, .keepdims = true});
  const Tensor freedom = maximum(ir::size_value(rows.shape(-1)) - options.ddof, 0);
  const Tensor products =
      is_complex(x.dtype()) ? inner(centred, conj(centred)) : times_own_transpose(centred);
  const Tensor matrix = products / ir::convert(freedom, rows.dtype());
  return matrix.size() == 1 ? ir::reshape(matrix, {}) : matrix;
}

Tensor found_by_search(const Tensor& x, const Tensor& candidates) {
  if (candidates.size() == 0) return ir::filled({bool_, x.shape()}, 0);
  const Tensor sorted = sort(candidates);
  const Tensor place = searchsorted(sorted, x);
  // == cannot compare every pair of types exactly, and there may be nothing to read.
  if (x.dtype() != candidates.dtype() || !ir::provably_nonnegative(candidates.size() - 1))
    return (searchsorted(sorted, x, {.side = "right"}) > place) & ~isnan(x);
  return ir::gather(sorted, {minimum(place, Operand(candidates.size() - 1))}) == x;
}

/// Integers from a narrow range are marked in a table, so that each test is one read.
Tensor found_by_table_or_search(const Tensor& x, const Tensor& candidates) {
  const Size width = 4 * (x.size() + candidates.size());
  const Tensor wide = ir::cast(candidates, int64);
  const Tensor low = ir::reduce(ir::kMinimum, wide, {0});
  const Tensor span = ir::reduce(ir::kMaximum, wide, {0}) - low;
  // What lies outside the table goes to one more slot. Differences that overflow lie outside too.
  const auto slots = [&](const Tensor& values) {
    const Tensor offset = ir::cast(values, int64) - low;
    return where((offset >= 0) & (offset < width), offset, width);
  };
  const auto by_table = [&] {
    const Tensor table = ir::scatter(ir::filled({bool_, {width + 1}}, 0),
                                     ir::filled({bool_, candidates.shape()}, 1), {slots(wide)});
    return ir::gather(table, {slots(x)});
  };
  return cond((span >= 0) & (span < width), by_table,
              [&] { return found_by_search(x, candidates); });
}

}  // namespace

Tensor allclose(const Operand& a, const Operand& b, CloseOptions options) {
  const ir::PublicCall call("allclose", a.site());
  return all(isclose(a, b, options));
}

Tensor isin(const Operand& x, const Operand& candidates, IsinOptions options) {
  const ir::PublicCall call("isin", x.site());
  constexpr std::int64_t kMostToSearch = 4096;
  const bool may_use_table = is_integer(x.dtype()) && is_integer(candidates.dtype()) &&
                             is_integer(promote_types(x.dtype(), candidates.dtype())) &&
                             !ir::provably_nonnegative(kMostToSearch - Tensor(x).size());
  const Tensor found = may_use_table ? found_by_table_or_search(x, ravel(candidates))
                                     : found_by_search(x, ravel(candidates));
  return options.invert ? ~found : found;
}

Tensor select(const Tensors& conditions, const Tensors& choices, const Operand& otherwise) {
  const ir::PublicCall call("select", otherwise.site());
  if (conditions.size() != choices.size()) {
    ir::fail<ShapeError>("needs one choice per condition, but got {} for {}", choices.size(),
                         conditions.size());
  }
  Tensor result = ir::convert(otherwise, ir::common_type(ir::joined(choices, {otherwise})));
  for (std::size_t i = choices.size(); i-- > 0;) result = where(conditions[i], choices[i], result);
  return result;
}

Tensor argwhere(const Operand& x) {
  const ir::PublicCall call("argwhere", x.site());
  return stack(nonzero(x), {.axis = 1});
}

Tensor flatnonzero(const Operand& x) {
  const ir::PublicCall call("flatnonzero", x.site());
  return nonzero(ravel(x))[0];
}

Tensor nanmax(const Operand& x, const ReduceOptions& options) {
  return extreme_number("nanmax", x, options, true);
}
Tensor nanmin(const Operand& x, const ReduceOptions& options) {
  return extreme_number("nanmin", x, options, false);
}

Tensor ptp(const Operand& x, const ReduceOptions& options) {
  const ir::PublicCall call("ptp", x.site());
  return max(x, options) - min(x, options);
}

Tensor cov(const Operand& x, CovarianceOptions options) {
  const ir::PublicCall call("cov", x.site());
  return ir::cast(covariance(x, options), ir::quotient_type(x.dtype()));
}

Tensor corrcoef(const Operand& x, CorrelationOptions options) {
  const ir::PublicCall call("corrcoef", x.site());
  const Tensor matrix = covariance(x, {.rowvar = options.rowvar});
  if (matrix.ndim() == 0) return ir::cast(matrix / matrix, ir::quotient_type(x.dtype()));
  const Tensor spread = sqrt(diagonal(matrix));
  const Tensor ratios = matrix / spread / expand_dims(spread, 1);
  return ir::cast(where(abs(ratios) > 1, sign(ratios), ratios), ir::quotient_type(x.dtype()));
}

Tensor logcumsumexp(const Operand& x, LastAxis options) {
  const ir::PublicCall call("logcumsumexp", x.site());
  const DType dtype = ir::quotient_type(x.dtype());
  const int axis = ir::normal_axis(options.axis, x.ndim());
  const Tensor rows = ir::move_axis(ir::convert(x, ir::working_type(dtype)), axis, 0);
  const auto step = [](const Tensor& total, const Tensor& row) {
    const Tensor next = logaddexp(total, row);
    return std::pair{next, next};
  };
  const Tensor nothing = ir::filled({rows.dtype(), ir::part(rows.shape(), 1)}, -HUGE_VAL);
  return ir::cast(ir::move_axis(scan(step, nothing, rows).second, 0, axis), dtype);
}

Tensor trapezoid(const Operand& y, const std::optional<Operand>& x, TrapezoidOptions options) {
  const ir::PublicCall call("trapezoid", y.site());
  const int axis = ir::normal_axis(options.axis, y.ndim());
  const DType dtype = ir::quotient_type(x ? ir::common_type({y, *x}) : y.dtype());
  const auto along_last = [&](const Tensor& t) {
    const Tensor values = ir::convert(t, ir::working_type(dtype));
    return t.ndim() == 1 ? values : moveaxis(values, axis, -1);
  };
  const Tensor heights = along_last(y);
  const Tensor widths = x ? diff(along_last(*x)) : Tensor(Operand(options.dx));
  const Tensor sides =
      heights[{Ellipsis{}, Slice{.start = 1}}] + heights[{Ellipsis{}, Slice{.stop = -1}}];
  return ir::cast(sum(widths * sides, {.axis = -1}) / 2, dtype);
}

Tensor polyval(const Operand& coefficients, const Operand& x) {
  const ir::PublicCall call("polyval", coefficients.site());
  require_vector(coefficients, "the coefficients");
  const DType dtype = ir::common_type({coefficients, x});
  const Tensor point = ir::convert(x, dtype);
  const auto step = [&](const Tensor& value, const Tensor& coefficient) {
    return std::pair{value * point + coefficient, coefficient};
  };
  Tensor value = ir::zeros_of(ir::type_of(point));
  // Written out, a short polynomial fuses with what surrounds it.
  constexpr std::int64_t kLongestUnrolled = 32;
  const Size& count = coefficients.shape(0);
  if (!count.is_static() || count.value() > kLongestUnrolled)
    return scan(step, value, coefficients).first;
  for (const Tensor& coefficient : unstack(coefficients)) value = step(value, coefficient).first;
  return value;
}

Tensor convolve(const Operand& a, const Operand& b, const ConvolveOptions& options) {
  const ir::PublicCall call("convolve", a.site());
  require_vector(a, "each operand");
  require_vector(b, "each operand");
  const Size& n = a.shape(0);
  const Size& m = b.shape(0);
  const Size shorter = minimum(n, m);
  Size start = 0;
  Size count = n + m - 1;
  if (options.mode == "same") {
    start = (shorter - 1) / 2;
    count = maximum(n, m);
  } else if (options.mode == "valid") {
    start = shorter - 1;
    count = count - 2 * start;
  } else if (options.mode != "full") {
    ir::fail<Error>(R"(the mode must be "full", "same" or "valid", not "{}")", options.mode);
  }
  const Tensor signal = guarded(a, {require_at_most(1, shorter, "no operand may be empty")});
  const Tensor margin = ir::zeros_of({a.dtype(), {m - 1}});
  const Tensor padded = ir::concatenate({margin, signal, margin}, 0);
  const Tensor windows = ir::window(slice_axis(padded, 0, start, count + m - 1), {0, count, m});
  return matmul(windows, flip(b));
}

}  // namespace croton
