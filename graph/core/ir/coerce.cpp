#include "ir/coerce.hpp"

#include "complex/parts.hpp"
#include "croton/type_info.hpp"

namespace croton::ir {
namespace {

int kind_of(DType dtype) {
  return is_complex(dtype) ? 3 : is_floating(dtype) ? 2 : static_cast<int>(is_integer(dtype));
}

/// Like that of x[:1] on a run-time axis: 1, unless the axis is empty.
bool is_at_most_one(const Size& size) {
  return !size.is_static() && provably_nonnegative(1 - size);
}

/// Repeats the one element that `axis` has if it has any.
Tensor repeat_first(const Tensor& x, int axis, const Size& count, const std::string& message) {
  const Tensor enough = require(minimum(count, 1), Relation::at_most, x.shape()[axis], message);
  const Tensor rows = after(move_axis(x, axis, 0), {enough});
  return move_axis(gather(rows, {zeros_of({int64, {count}})}), 0, axis);
}

DType operand_type(const ScalarOp& op, DType common) {
  const bool takes_floats = op.real.c != nullptr || op.expand != nullptr;
  if (is_floating(common) && !takes_floats) {
    fail<DTypeError>("needs integers or bools, not {}", name_of(common));
  }
  if (is_floating(common) || (common == bool_ && op.boolean != nullptr)) return common;
  if (op.integer.c == nullptr) return floating_type(common);
  if (common == bool_ && (&op == &kSubtract || &op == &kNegative)) {
    fail<DTypeError>("does not take bools: use ^ or ~, or convert them with astype");
  }
  return common == bool_ ? int8 : common;
}

/// A run-time size, or a number made from sizes, that must fit a narrower type as a constant must.
Tensor within_range(const Tensor& x, DType dtype) {
  const std::string message = fmt::format(
      "a size does not fit in {}: convert the other operand with astype", name_of(dtype));
  if (op_of(x) != Op::size) {
    const Tensor fits = dtype == uint64
                            ? map(scalar_op("less_equal"), {zeros_of(type_of(x)), x})
                            : map(scalar_op("equal"), {cast(cast(x, dtype), x.dtype()), x});
    return after(x, {check(reduce(kMinimum, fits, axis_range(x.ndim())), message)});
  }
  const Size& size = node_of(x).get<OneSize>().size;
  const IntegerInfo range = iinfo(dtype);
  Tensors effects{require(range.min, Relation::at_most, size, message)};
  if (dtype != uint64)
    effects.push_back(
        require(size, Relation::at_most, static_cast<std::int64_t>(range.max), message));
  return std::ranges::any_of(effects, &Tensor::defined) ? after(x, effects) : x;
}

}  // namespace

DType common_type(const Tensors& operands) {
  std::optional<DType> strong;
  DType weak = bool_;
  for (const Tensor& operand : operands) {
    if (is_weak(operand)) {
      weak = std::max(weak, operand.dtype());
    } else {
      strong = promote_types(strong.value_or(bool_), operand.dtype());
    }
  }
  if (strong && is_floating(*strong) && is_complex(weak)) return promote_types(*strong, complex64);
  return strong && kind_of(*strong) >= kind_of(weak) ? *strong : weak;
}

DType floating_type(DType dtype) {
  if (is_inexact(dtype)) return dtype;
  return itemsize(dtype) == 1 ? float16 : itemsize(dtype) == 2 ? float32 : float64;
}

bool can_hold(DType dtype, const Tensor& x) {
  const std::optional<runtime::Number> value = uniform_value(x);
  if (!value || dtype == x.dtype()) return can_cast(x.dtype(), dtype);
  const bool sign_changes = value->integer < 0 && (dtype == uint64) != (x.dtype() == uint64);
  return !sign_changes && runtime::narrow(*value, dtype).integer == value->integer;
}

Tensor convert(const Tensor& x, DType dtype) {
  if (is_weak(x) && is_integer(x.dtype()) && is_integer(dtype) && !can_hold(dtype, x)) {
    if (const auto value = uniform_value(x)) {
      fail<DTypeError>("the number {} does not fit in {}",
                       x.dtype() == uint64
                           ? std::to_string(static_cast<std::uint64_t>(value->integer))
                           : std::to_string(value->integer),
                       name_of(dtype));
    }
    return with_weakness(cast(within_range(x, dtype), dtype), false);
  }
  return with_weakness(cast(x, dtype), false);
}

Tensor saturated_int64(const Tensor& x) {
  const Tensor most = x.dtype() == uint64 ? elementwise("minimum", {x, Operand(INT64_MAX)}) : x;
  return with_weakness(cast(most, int64), false);
}

Shape common_shape(const std::vector<Shape>& shapes) {
  Shape common;
  for (const Shape& shape : shapes) {
    if (shape.size() > common.size())
      common.insert(common.begin(), shape.size() - common.size(), 1);
    auto target = common.end() - static_cast<std::ptrdiff_t>(shape.size());
    for (const Size& size : shape) {
      const bool yields = *target == 1 || (is_at_most_one(*target) && size != 1);
      if (!yields && size != 1 && !is_at_most_one(size) && size != *target &&
          provably_differ(size, *target)) {
        std::string all;
        for (const Shape& each : shapes) all += (all.empty() ? "" : " with ") + describe(each);
        fail<ShapeError>("cannot broadcast {}: sizes {} and {} differ", all, target->text(),
                         size.text());
      }
      if (yields || (size.is_static() && size != 1)) *target = size;
      ++target;
    }
  }
  return common;
}

Tensor stretch(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  const auto message = [&] {
    return fmt::format("cannot broadcast {} to {}", describe(x.shape()), describe(shape));
  };
  const int added = static_cast<int>(shape.size()) - x.ndim();
  if (added < 0) fail<ShapeError>("{}", message());
  Shape kept;
  std::vector<int> axes;
  for (const int axis : axis_range(x.ndim())) {
    if (x.shape()[axis] == 1) continue;
    kept.push_back(x.shape()[axis]);
    axes.push_back(added + axis);
  }
  Tensor source = reshape(x, kept);
  const Shape wanted = picked(shape, axes);
  for (const int axis : axis_range(source.ndim())) {
    if (kept[axis] == wanted[axis] || !is_at_most_one(kept[axis])) continue;
    source = repeat_first(source, axis, wanted[axis], message());
  }
  if (wanted != source.shape()) {
    source = conform(source, wanted, message() + " (only a static 1 broadcasts)");
  }
  return broadcast(source, shape, axes);
}

Tensor conform(const Tensor& x, const Shape& shape, const std::string& message) {
  if (x.shape() == shape) return x;
  if (x.shape().size() != shape.size()) {
    fail<ShapeError>("{}: shapes {} and {} differ", message, describe(x.shape()), describe(shape));
  }
  Tensors effects;
  for (const int axis : axis_range(x.ndim())) {
    effects.push_back(require(x.shape()[axis], Relation::equal, shape[axis], message));
  }
  return after(x, effects, shape);
}

Tensor fitted(const Tensor& value, const Type& target, const std::string& role) {
  const bool safe = is_weak(value) ? kind_of(value.dtype()) <= kind_of(target.dtype)
                                   : can_cast(value.dtype(), target.dtype);
  if (!safe) {
    fail<DTypeError>("{0} must be {1}, but is {2}: convert it with astype(\"{1}\")", role,
                     name_of(target.dtype), name_of(value.dtype()));
  }
  const Tensor converted = convert(value, target.dtype);
  if (is_weak(value)) return stretch(converted, target.shape);
  return conform(converted, target.shape,
                 fmt::format("{} must have shape {}, but has {}", role, describe(target.shape),
                             describe(value.shape())));
}

Tensors require_valid(const Shape& shape) {
  Tensors effects;
  for (const Size& size : shape) {
    if (provably_nonnegative(size)) continue;
    effects.push_back(require(0, Relation::at_most, size,
                              fmt::format("the shape {} has a negative size", describe(shape))));
  }
  return effects;
}

Tensor elementwise(const char* name, const Tensors& operands, Site site) {
  const PublicCall call(name, site);
  const ScalarOp& op = scalar_op(name);
  const bool are_weak = std::ranges::all_of(operands, is_weak);
  if (has_complex(operands)) return with_weakness(by_formula(op, operands), are_weak);
  const DType dtype = operand_type(op, common_type(operands));
  std::vector<Shape> shapes;
  shapes.reserve(operands.size());
  for (const Tensor& operand : operands) shapes.push_back(operand.shape());
  const Shape shape = common_shape(shapes);
  Tensors inputs;
  for (const Tensor& operand : operands) inputs.push_back(stretch(convert(operand, dtype), shape));
  return with_weakness(map(op, std::move(inputs)), are_weak);
}

int normal_axis(int axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail<ShapeError>("axis {} is out of range for a tensor with {} axes", axis, rank);
  }
  return axis < 0 ? axis + rank : axis;
}

std::vector<int> normal_axes(std::vector<int> axes, int rank) {
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    *axis = normal_axis(*axis, rank);
    if (std::find(axes.begin(), axis, *axis) != axis)
      fail<ShapeError>("axis {} is repeated", *axis);
  }
  return axes;
}

}  // namespace croton::ir
