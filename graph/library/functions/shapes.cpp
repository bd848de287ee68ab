// The functions of croton/manipulation.hpp that only change a tensor's axes.

#include "croton/manipulation.hpp"
#include "functions/arguments.hpp"

namespace croton {

using namespace functions;

namespace {

/// Cancels before it divides, so that the result stays plain, and right when a factor is 0.
Size quotient_of_products(Shape numerator, const Shape& denominator) {
  Size divisor = 1;
  for (const Size& factor : denominator) {
    const auto match = std::find(numerator.begin(), numerator.end(), factor);
    if (match == numerator.end()) {
      divisor = divisor * factor;
    } else {
      numerator.erase(match);
    }
  }
  return ir::product(numerator) / divisor;
}

}  // namespace

Tensor reshape(const Operand& x, const Shape& shape) {
  const ir::PublicCall call("reshape", x.site());
  const std::string message =
      fmt::format("cannot reshape {} to {}", ir::describe(x), ir::describe(shape));
  Shape given = shape;
  const auto unknowns = std::erase(given, Size(-1));
  if (unknowns > 1) ir::fail<ShapeError>("{}: only one size may be -1", message);
  Tensors effects = ir::require_valid(given);
  Shape result = shape;
  if (unknowns == 1) {
    if (ir::product(given) == 0) ir::fail<ShapeError>("{}: -1 could be any size", message);
    *std::find(result.begin(), result.end(), Size(-1)) = quotient_of_products(x.shape(), given);
  }
  effects.push_back(ir::require(x.size(), ir::Relation::equal, ir::product(result),
                                message + ": the numbers of elements differ"));
  return ir::reshape(guarded(x, effects), result);
}

Tensor ravel(const Operand& x) {
  const ir::PublicCall call("ravel", x.site());
  return ir::reshape(x, {x.size()});
}

Tensor expand_dims(const Operand& x, const Axes& axis) {
  const ir::PublicCall call("expand_dims", x.site());
  const auto& list = axis.list();
  if (!list) ir::fail<ShapeError>("needs an axis");
  Shape shape = x.shape();
  for (const int added : sorted_axes(axis, x.ndim() + static_cast<int>(list->size()))) {
    shape.insert(shape.begin() + added, 1);
  }
  return ir::reshape(x, shape);
}

Tensor squeeze(const Operand& x, const Axes& axis) {
  const ir::PublicCall call("squeeze", x.site());
  std::vector<int> axes = listed_axes(axis, x.ndim());
  if (!axis.list()) std::erase_if(axes, [&](int each) { return x.shape(each) != 1; });
  Tensors effects;
  for (const int each : axes) {
    effects.push_back(
        ir::require(x.shape(each), ir::Relation::equal, 1,
                    fmt::format("axis {} of {} must have size 1", each, ir::describe(x))));
  }
  return ir::reshape(guarded(x, effects), ir::picked(x.shape(), ir::other_axes(axes, x.ndim())));
}

Tensor atleast_1d(const Operand& x) {
  const ir::PublicCall call("atleast_1d", x.site());
  return x.ndim() >= 1 ? Tensor(x) : expand_dims(x, 0);
}

Tensor atleast_2d(const Operand& x) {
  const ir::PublicCall call("atleast_2d", x.site());
  return x.ndim() >= 2 ? Tensor(x) : expand_dims(atleast_1d(x), 0);
}

Tensor atleast_3d(const Operand& x) {
  const ir::PublicCall call("atleast_3d", x.site());
  return x.ndim() >= 3 ? Tensor(x) : expand_dims(atleast_2d(x), 2);
}

Tensor permute_dims(const Operand& x, const Axes& axes) {
  const ir::PublicCall call("permute_dims", x.site());
  std::vector<int> order = listed_axes(axes, x.ndim());
  if (!axes.list()) std::ranges::reverse(order);
  if (std::ssize(order) != x.ndim()) {
    ir::fail<ShapeError>("{} needs {} axes, but got {}", ir::describe(x), x.ndim(), order.size());
  }
  return ir::permute(x, order);
}

Tensor matrix_transpose(const Operand& x) {
  const ir::PublicCall call("matrix_transpose", x.site());
  require_rank_at_least(x, 2);
  return swapaxes(x, -1, -2);
}

Tensor moveaxis(const Operand& x, const Axes& source, const Axes& destination) {
  const ir::PublicCall call("moveaxis", x.site());
  const std::vector<int> from = listed_axes(source, x.ndim());
  const std::vector<int> to = listed_axes(destination, x.ndim());
  if (from.size() != to.size()) {
    ir::fail<ShapeError>("cannot move {} axes to {} places", from.size(), to.size());
  }
  const std::vector<int> axes = ir::joined(from, ir::other_axes(from, x.ndim()));
  const std::vector<int> places = ir::joined(to, ir::other_axes(to, x.ndim()));
  std::vector<int> order(axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) order[places[i]] = axes[i];
  return ir::permute(x, order);
}

Tensor swapaxes(const Operand& x, int axis1, int axis2) {
  const ir::PublicCall call("swapaxes", x.site());
  std::vector<int> order = ir::axis_range(x.ndim());
  std::swap(order[ir::normal_axis(axis1, x.ndim())], order[ir::normal_axis(axis2, x.ndim())]);
  return ir::permute(x, order);
}

Tensor broadcast_to(const Operand& x, const Shape& shape) {
  const ir::PublicCall call("broadcast_to", x.site());
  return ir::stretch(guarded(x, ir::require_valid(shape)), shape);
}

Tensors broadcast_arrays(const Tensors& tensors, Site site) {
  const ir::PublicCall call("broadcast_arrays", site);
  std::vector<Shape> shapes;
  for (const Tensor& x : tensors) shapes.push_back(x.shape());
  const Shape shape = ir::common_shape(shapes);
  Tensors results;
  for (const Tensor& x : tensors) results.push_back(ir::stretch(x, shape));
  return results;
}

Shape broadcast_shapes(const std::vector<Shape>& shapes, Site site) {
  const ir::PublicCall call("broadcast_shapes", site);
  return ir::common_shape(shapes);
}

}  // namespace croton
