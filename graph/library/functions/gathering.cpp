// The named functions of croton/indexing.hpp.

#include "croton/creation.hpp"
#include "croton/elementwise.hpp"
#include "croton/manipulation.hpp"
#include "croton/reductions.hpp"
#include "functions/selection.hpp"
#include "ordering/compaction.hpp"

namespace croton {

using namespace functions;

namespace {

std::string cannot_index(const Tensor& x, const Tensor& indices) {
  return fmt::format("cannot index {} with {}", ir::describe(x), ir::describe(indices));
}

Coordinates along_axis(const Tensor& x, const Tensor& indices, int given_axis) {
  require_integers(indices, "the indices");
  if (indices.ndim() != x.ndim()) {
    ir::fail<ShapeError>("{}: their ranks differ", cannot_index(x, indices));
  }
  const int axis = ir::normal_axis(given_axis, x.ndim());
  Shape shape = x.shape();
  for (int each = 0; each < x.ndim(); ++each) {
    const Size& given = indices.shape(each);
    if (each == axis || shape[each] == 1) {
      shape[each] = given;
    } else if (given != 1 && ir::provably_differ(given, shape[each])) {
      ir::fail<ShapeError>("{}: they differ along axis {}", cannot_index(x, indices), each);
    }
  }
  Coordinates coordinates;
  for (int each = 0; each < x.ndim(); ++each) {
    coordinates.push_back(x.shape(each) == 1 ? ir::zeros_of({int64, shape})
                                             : ir::iota(shape, each));
  }
  coordinates[axis] = ir::stretch(ir::checked_index(indices, x.shape(axis)), shape);
  return coordinates;
}

Tensor scatter_into(const Tensor& x, const Coordinates& coordinates, const Tensor& values,
                    const ir::ScalarOp* combine) {
  const Shape shape = ir::joined(coordinates[0].shape(), ir::part(x.shape(), coordinates.size()));
  return ir::scatter(x, fit(as_elements_of(x, values), shape), coordinates, combine);
}

Coordinates block_at(const Tensor& x, const Tensors& starts, const Shape& shape) {
  require_rank_at_least(x, 1);
  if (std::ssize(starts) != x.ndim() || std::ssize(shape) != x.ndim()) {
    ir::fail<ShapeError>("{} needs a start and a size for each axis, but got {} starts and {}",
                         ir::describe(x), starts.size(), ir::describe(shape));
  }
  for (const Tensor& start : starts) {
    require_integers(start, "each start");
    if (start.ndim() > 0) {
      ir::fail<ShapeError>("each start must be a scalar, not {}", ir::describe(start));
    }
  }
  // Whole trailing axes need no coordinates.
  int count = x.ndim();
  while (count > 1 && shape[count - 1] == x.shape(count - 1)) --count;
  const Shape leading = ir::part(shape, 0, count);
  const std::string message =
      fmt::format("a block of {} does not fit in {}", ir::describe(shape), ir::describe(x));
  Coordinates coordinates;
  for (int axis = 0; axis < count; ++axis) {
    const Size& length = x.shape(axis);
    const Tensor fits = require_at_most(shape[axis], length, message);
    const Tensor given = ir::cast(starts[axis], int64);
    const Tensor start = guarded(given, ir::joined(ir::require_valid({shape[axis]}), {fits}));
    const Tensor inside = clip(where(start < 0, start + length, start), 0, length - shape[axis]);
    coordinates.push_back(ir::iota(leading, axis) + inside);
  }
  return coordinates;
}

}  // namespace

Tensor take(const Operand& x, const Operand& indices, AxisOrFlat options) {
  const ir::PublicCall call("take", x.site());
  require_integers(indices, "the indices");
  const Tensor source = options.axis ? Tensor(x) : ravel(x);
  return index_axis(source, ir::normal_axis(options.axis.value_or(0), source.ndim()),
                    Tensor(indices));
}

Tensor take_along_axis(const Operand& x, const Operand& indices, LastAxis options) {
  const ir::PublicCall call("take_along_axis", x.site());
  return ir::gather(x, along_axis(x, indices, options.axis));
}

Tensor put_along_axis(const Operand& x, const Operand& indices, const Operand& values,
                      LastAxis options) {
  const ir::PublicCall call("put_along_axis", x.site());
  return scatter_into(x, along_axis(x, indices, options.axis), values, nullptr);
}

Tensor scatter_add(const Operand& x, const Operand& indices, const Operand& values,
                   FirstAxis options) {
  const ir::PublicCall call("scatter_add", x.site());
  return scatter_into(x, along_axis(x, indices, options.axis), values, &ir::kAdd);
}

Tensor gather_nd(const Operand& x, const Operand& indices, GatherNdOptions options) {
  const ir::PublicCall call("gather_nd", x.site());
  require_integers(indices, "the indices");
  const int batch = options.batch_dims;
  const std::string message = cannot_index(x, indices);
  if (batch < 0 || batch >= std::min(x.ndim(), indices.ndim())) {
    ir::fail<ShapeError>("{} when batch_dims is {}", message, batch);
  }
  const Size& depth = indices.shape(-1);
  if (!depth.is_static() || depth.value() < 1 || depth.value() > x.ndim() - batch) {
    ir::fail<ShapeError>("{}: their last axis must have a static size from 1 to {}", message,
                         x.ndim() - batch);
  }
  const Shape shape = ir::joined(ir::part(x.shape(), 0, batch), ir::part(indices.shape(), batch));
  const Tensors columns = unstack(ir::conform(indices, shape, message), {.axis = -1});
  Coordinates coordinates;
  for (int axis = 0; axis < batch; ++axis)
    coordinates.push_back(ir::iota(columns[0].shape(), axis));
  for (const Tensor& column : columns) {
    coordinates.push_back(ir::checked_index(column, x.shape()[coordinates.size()]));
  }
  return ir::gather(x, coordinates);
}

Tensor dynamic_slice(const Operand& x, const Tensors& starts, const Shape& shape) {
  const ir::PublicCall call("dynamic_slice", x.site());
  return ir::gather(x, block_at(x, starts, shape));
}

Tensor dynamic_update_slice(const Operand& x, const Operand& values, const Tensors& starts) {
  const ir::PublicCall call("dynamic_update_slice", x.site());
  return scatter_into(x, block_at(x, starts, values.shape()), values, nullptr);
}

Tensors nonzero(const Operand& x) {
  const ir::PublicCall call("nonzero", x.site());
  require_rank_at_least(x, 1);
  const Size length = x.size();
  const Tensor mask = ravel(ir::cast(x, bool_));
  const auto known = x.dtype() == bool_ ? constant_total(x) : std::nullopt;
  const Size count = known ? Size(*known) : ir::measure(count_nonzero(mask), length);
  Tensor flat = routines::true_positions(mask, count);
  Tensors positions(x.ndim());
  for (int axis = x.ndim() - 1; axis > 0; --axis) {
    const Tensor outer = floor_divide(flat, x.shape(axis));
    positions[axis] = flat - outer * x.shape(axis);
    flat = outer;
  }
  positions[0] = flat;
  return positions;
}

Tensor bincount(const Operand& x, const Size& size, const BincountOptions& options) {
  const ir::PublicCall call("bincount", x.site());
  if (x.dtype() != bool_) require_integers(x, "the values");
  if (x.ndim() != 1) ir::fail<ShapeError>("needs a vector, not {}", ir::describe(x));
  Tensor weights = ones_like(x, int64);
  if (options.weights) {
    weights = ir::conform(
        *options.weights, x.shape(),
        fmt::format("cannot weight {} with {}", ir::describe(x), ir::describe(*options.weights)));
  }
  const DType dtype = options.weights ? ir::quotient_type(weights.dtype()) : int64;
  const Tensor values = ir::cast(x, int64);
  const Tensor valid = ir::check(all(values >= 0), "the values must not be negative");
  const Tensor bins = ir::checked_index(ir::after(values, {valid}), size);
  const Tensor totals = zeros({size}, ir::working_type(dtype));
  return ir::cast(ir::scatter(totals, ir::cast(weights, totals.dtype()), {bins}, &ir::kAdd), dtype);
}

}  // namespace croton
