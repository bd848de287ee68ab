#include "croton/creation.hpp"

#include <cmath>

#include "croton/elementwise.hpp"
#include "croton/manipulation.hpp"
#include "functions/arguments.hpp"

namespace croton {

using namespace functions;

namespace {

/// Whole numbers up to this are exact in a double.
constexpr double kLongestRange = 0x1p53;

Tensor fill(const char* name, const Shape& shape, double value, DType dtype, Site site) {
  const ir::PublicCall call(name, site);
  return full(shape, value, dtype);
}

Tensor fill_like(const char* name, const Operand& x, double value, std::optional<DType> dtype) {
  const ir::PublicCall call(name, x.site());
  return ir::filled({dtype.value_or(x.dtype()), x.shape()}, value);
}

/// 0, 1, ..., count - 1, for a count from the user.
Tensor counting(const Size& count) {
  return guarded(ir::iota({count}), ir::require_valid({count}));
}

/// The column minus the row, which numbers the diagonals.
Tensor diagonal_numbers(const Size& rows, const Size& columns) {
  return counting(columns) - expand_dims(counting(rows), 1);
}

bool is_run_time(const SizeOrReal& value) {
  const Size* size = std::get_if<Size>(&value);
  return size != nullptr && !size->is_static();
}

bool is_tensor(const SizeOrReal& value) {
  const Size* size = std::get_if<Size>(&value);
  return size != nullptr && ir::count_behind(*size).defined();
}

double real_of(const SizeOrReal& value) {
  const Size* size = std::get_if<Size>(&value);
  return size != nullptr ? static_cast<double>(size->value()) : std::get<double>(value);
}

Size whole_of(const SizeOrReal& value) {
  if (const Size* size = std::get_if<Size>(&value)) return *size;
  const double real = std::get<double>(value);
  if (real != std::trunc(real) || std::fabs(real) > kLongestRange) {
    ir::fail<ShapeError>("a range with a run-time end takes whole numbers, not {}", real);
  }
  return static_cast<std::int64_t>(real);
}

Tensor real_range(double start, double stop, double step) {
  const double count = std::ceil((stop - start) / step);
  if (std::isnan(count) || count > kLongestRange) {
    ir::fail<ShapeError>("cannot count from {} to {} in steps of {}", start, stop, step);
  }
  return ir::iota({static_cast<std::int64_t>(std::max(count, 0.0))}) * step + start;
}

Tensor whole_range(const Size& start, const Size& stop, std::int64_t step) {
  const Size distance = maximum(step > 0 ? stop - start : start - stop, Size(0));
  const Size stride = step > 0 ? Size(step) : -Size(step);
  Tensor range = ir::iota({(distance + stride - 1) / stride});
  if (step != 1) range = range * step;
  return start == 0 ? range : range + start;
}

Tensor measured_range(const Size& start, const Size& stop, const Size& step) {
  const Tensor first = signed_value(start);
  const Tensor given = signed_value(step);
  const Tensor stride = step.is_static()
                            ? given
                            : ir::after(given, {ir::check(given != 0, "the step must not be 0")});
  const Tensor count = maximum(-floor_divide(first - signed_value(stop), stride), Operand(0));
  const Tensor range = ir::iota({ir::measure_in(count)});
  return start == 0 && step == 1 ? range : range * stride + first;
}

Tensor triangle(const char* name, const Operand& x, std::int64_t k, bool lower) {
  const ir::PublicCall call(name, x.site());
  require_rank_at_least(x, 2);
  const Tensor numbers = diagonal_numbers(x.shape(-2), x.shape(-1));
  return where(lower ? numbers <= k : numbers >= k, x, zeros_like(x));
}

}  // namespace

Tensor zeros(const Shape& shape, DType dtype, Site site) {
  return fill("zeros", shape, 0, dtype, site);
}
Tensor ones(const Shape& shape, DType dtype, Site site) {
  return fill("ones", shape, 1, dtype, site);
}
Tensor empty(const Shape& shape, DType dtype, Site site) {
  return fill("empty", shape, 0, dtype, site);
}

Tensor full(const Shape& shape, const Operand& value, std::optional<DType> dtype) {
  const ir::PublicCall call("full", value.site());
  return broadcast_to(ir::convert(value, dtype.value_or(value.dtype())), shape);
}

Tensor zeros_like(const Operand& x, std::optional<DType> dtype) {
  return fill_like("zeros_like", x, 0, dtype);
}
Tensor ones_like(const Operand& x, std::optional<DType> dtype) {
  return fill_like("ones_like", x, 1, dtype);
}
Tensor empty_like(const Operand& x, std::optional<DType> dtype) {
  return fill_like("empty_like", x, 0, dtype);
}

Tensor full_like(const Operand& x, const Operand& value, std::optional<DType> dtype) {
  const ir::PublicCall call("full_like", x.site());
  return ir::stretch(ir::convert(value, dtype.value_or(x.dtype())), x.shape());
}

Tensor arange(const SizeOrReal& start, const SizeOrReal& stop, const SizeOrReal& step,
              std::optional<DType> dtype, Site site) {
  const ir::PublicCall call("arange", site);
  const bool is_measured = is_tensor(start) || is_tensor(stop) || is_tensor(step);
  if (is_run_time(step) && !is_measured) {
    ir::fail<ShapeError>("the step must be a number, not {}", std::get<Size>(step).text());
  }
  if (!is_run_time(step) && real_of(step) == 0) ir::fail<ShapeError>("the step must not be 0");
  const bool real = std::holds_alternative<double>(start) || std::holds_alternative<double>(stop) ||
                    std::holds_alternative<double>(step);
  if (is_measured) {
    return ir::cast(measured_range(whole_of(start), whole_of(stop), whole_of(step)),
                    dtype.value_or(real ? float64 : int64));
  }
  const Tensor range = real && !is_run_time(start) && !is_run_time(stop)
                           ? real_range(real_of(start), real_of(stop), real_of(step))
                           : whole_range(whole_of(start), whole_of(stop), whole_of(step).value());
  return ir::cast(range, dtype.value_or(real ? float64 : int64));
}

Tensor arange(const SizeOrReal& stop, std::optional<DType> dtype, Site site) {
  return arange(0, stop, 1, dtype, site);
}

Tensor linspace(const Operand& start, const Operand& stop, const Size& num,
                LinspaceOptions options) {
  const ir::PublicCall call("linspace", start.site());
  const DType natural = ir::quotient_type(ir::common_type({start, stop}));
  const DType dtype = options.dtype.value_or(natural);
  const DType working = natural == float32 && dtype == float32 ? float32 : float64;
  const Tensor first = ir::convert(start, working);
  const Tensor last = ir::convert(stop, working);
  const Size intervals = maximum(options.endpoint ? num - 1 : num, Size(1));
  const Tensor step = (last - first) / intervals;
  const Tensor position = expand_dims(counting(num), ir::axis_range(1, step.ndim() + 1));
  Tensor values = position * step + first;
  if (options.endpoint) values = where(position == intervals, last, values);  // Exactly the end.
  return ir::cast(is_integer(dtype) ? floor(values) : values, dtype);
}

Tensor eye(const Size& n_rows, const EyeOptions& options, Site site) {
  const ir::PublicCall call("eye", site);
  return ir::cast(diagonal_numbers(n_rows, options.n_cols.value_or(n_rows)) == options.k,
                  options.dtype);
}

Tensor identity(const Size& n_rows, DType dtype, Site site) {
  const ir::PublicCall call("identity", site);
  return eye(n_rows, {.dtype = dtype});
}

Tensor tri(const Size& n_rows, const EyeOptions& options, Site site) {
  const ir::PublicCall call("tri", site);
  return ir::cast(diagonal_numbers(n_rows, options.n_cols.value_or(n_rows)) <= options.k,
                  options.dtype);
}

Tensor tril(const Operand& x, WhichDiagonal options) {
  return triangle("tril", x, options.k, true);
}
Tensor triu(const Operand& x, WhichDiagonal options) {
  return triangle("triu", x, options.k, false);
}

Tensor diag(const Operand& x, WhichDiagonal options) {
  const ir::PublicCall call("diag", x.site());
  if (x.ndim() == 2) return diagonal(x, {.offset = options.k});
  if (x.ndim() != 1) ir::fail<ShapeError>("needs a vector or a matrix, not {}", ir::describe(x));
  const Size row = maximum(-Size(options.k), Size(0));
  const Size column = maximum(Size(options.k), Size(0));
  const Size& length = x.shape(0);
  const Size side = length + row + column;
  return ir::scatter(ir::zeros_of({x.dtype(), {side, side}}), x,
                     {arange(row, row + length), arange(column, column + length)});
}

Tensors meshgrid(const Tensors& vectors, const MeshgridOptions& options, Site site) {
  const ir::PublicCall call("meshgrid", site);
  if (options.indexing != "xy" && options.indexing != "ij") {
    ir::fail<Error>("indexing must be 'xy' or 'ij', not '{}'", options.indexing);
  }
  std::vector<int> axes = ir::axis_range(static_cast<int>(vectors.size()));
  if (options.indexing == "xy" && axes.size() > 1) std::swap(axes[0], axes[1]);
  Shape shape;
  for (const int axis : axes) shape.push_back(vectors[axis].size());
  Tensors grids;
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    grids.push_back(ir::broadcast(ravel(vectors[i]), shape, {axes[i]}));
  }
  return grids;
}

Tensor one_hot(const Operand& labels, const Size& num_classes, OneHotOptions options) {
  const ir::PublicCall call("one_hot", labels.site());
  require_integers(labels, "the labels");
  const int rank = labels.ndim() + 1;
  const int axis = ir::normal_axis(options.axis, rank);
  const Tensor classes = expand_dims(counting(num_classes), ir::axis_range(1, rank - axis));
  return ir::cast(expand_dims(ir::cast(labels, int64), axis) == classes, options.dtype);
}

}  // namespace croton
