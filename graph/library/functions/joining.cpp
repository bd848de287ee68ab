// The functions of croton/manipulation.hpp that join tensors along an axis, or split one.

#include "croton/manipulation.hpp"
#include "functions/arguments.hpp"

namespace croton {

using namespace functions;

namespace {

constexpr int kNoAxis = -1;

template <class Change>
Tensors each_of(Tensors tensors, Change change) {
  for (Tensor& x : tensors) x = change(x);
  return tensors;
}

void require_some(const Tensors& tensors) {
  if (tensors.empty()) ir::fail<ShapeError>("needs at least one tensor");
}

/// The tensors in one type, and required to have one shape except along `free_axis`.
Tensors matched(const Tensors& tensors, int free_axis) {
  const Tensor& first = tensors[0];
  const auto message = [&](const Tensor& x) {
    return fmt::format("cannot join {} with {}", ir::describe(first), ir::describe(x));
  };
  Shape shape = first.shape();
  for (const Tensor& x : tensors) {
    if (x.ndim() != first.ndim()) ir::fail<ShapeError>("{}: their ranks differ", message(x));
    for (int axis = 0; axis < x.ndim(); ++axis) shape[axis] = plainer(shape[axis], x.shape(axis));
  }
  const DType dtype = ir::common_type(tensors);
  return each_of(tensors, [&](const Tensor& x) {
    if (free_axis != kNoAxis) shape[free_axis] = x.shape(free_axis);
    const Tensor converted = ir::convert(x, dtype);
    return x.shape() == shape ? converted : ir::conform(converted, shape, message(x));
  });
}

/// Promotes before `change` adds axes, while numbers are still weak.
Tensors promoted(const Tensors& tensors, Tensor (*change)(const Operand&)) {
  require_some(tensors);
  const DType dtype = ir::common_type(tensors);
  return each_of(tensors, [&](const Tensor& x) { return change(ir::convert(x, dtype)); });
}

}  // namespace

Tensor concat(const Tensors& tensors, ConcatOptions options, Site site) {
  const ir::PublicCall call("concat", site);
  if (!options.axis) return concat(promoted(tensors, ravel));
  require_some(tensors);
  const int axis = ir::normal_axis(*options.axis, tensors[0].ndim());
  return ir::concatenate(matched(tensors, axis), axis);
}

Tensor stack(const Tensors& tensors, FirstAxis options, Site site) {
  const ir::PublicCall call("stack", site);
  require_some(tensors);
  const int axis = ir::normal_axis(options.axis, tensors[0].ndim() + 1);
  const auto expand = [&](const Tensor& x) { return expand_dims(x, axis); };
  return ir::concatenate(each_of(matched(tensors, kNoAxis), expand), axis);
}

Tensor hstack(const Tensors& tensors, Site site) {
  const ir::PublicCall call("hstack", site);
  const Tensors parts = promoted(tensors, atleast_1d);
  return concat(parts, {.axis = parts[0].ndim() == 1 ? 0 : 1});
}

Tensor vstack(const Tensors& tensors, Site site) {
  const ir::PublicCall call("vstack", site);
  return concat(promoted(tensors, atleast_2d));
}

Tensor column_stack(const Tensors& tensors, Site site) {
  const ir::PublicCall call("column_stack", site);
  const auto as_columns = [](const Operand& x) {
    return x.ndim() >= 2 ? Tensor(x) : expand_dims(ravel(x), 1);
  };
  return concat(promoted(tensors, as_columns), {.axis = 1});
}

Tensors unstack(const Operand& x, FirstAxis options) {
  const ir::PublicCall call("unstack", x.site());
  const int axis = ir::normal_axis(options.axis, x.ndim());
  if (!x.shape(axis).is_static()) {
    ir::fail<ShapeError>("axis {} of {} must have a static size", axis, ir::describe(x));
  }
  Tensors parts;
  for (std::int64_t i = 0; i < x.shape(axis).value(); ++i) parts.push_back(index_axis(x, axis, i));
  return parts;
}

Tensors split(const Operand& x, int sections, FirstAxis options) {
  const ir::PublicCall call("split", x.site());
  const int axis = ir::normal_axis(options.axis, x.ndim());
  const std::string message = fmt::format("cannot split axis {} of {} into {} equal parts", axis,
                                          ir::describe(x), sections);
  if (sections < 1) ir::fail<ShapeError>("{}", message);
  const Size length = x.shape(axis) / sections;
  const Tensor whole = with_size(x, axis, length * sections, message);
  Tensors parts;
  for (int i = 0; i < sections; ++i) parts.push_back(slice_axis(whole, axis, length * i, length));
  return parts;
}

Tensors split(const Operand& x, const std::vector<Size>& positions, FirstAxis options) {
  const ir::PublicCall call("split", x.site());
  const int axis = ir::normal_axis(options.axis, x.ndim());
  Tensors parts;
  std::optional<Size> start;
  for (const Size& stop : positions) {
    parts.push_back(index_axis(x, axis, Slice{.start = start, .stop = stop}));
    start = stop;
  }
  parts.push_back(index_axis(x, axis, Slice{.start = start}));
  return parts;
}

}  // namespace croton
