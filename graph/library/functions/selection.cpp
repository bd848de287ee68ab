#include "functions/selection.hpp"

#include "croton/elementwise.hpp"
#include "croton/manipulation.hpp"
#include "croton/operators.hpp"

namespace croton::functions {

namespace {

/// Beyond any axis, yet safe to add to a size. Callers write "to the end" as the largest integer.
constexpr std::int64_t kFar = std::int64_t{1} << 60;

constexpr std::int64_t kLongestWindow = 1 << 16;

bool is_mask(const Tensor& tensor) { return tensor.dtype() == bool_; }

int axes_taken(const Subscript& subscript) {
  if (const auto* tensor = std::get_if<Tensor>(&subscript)) {
    return is_mask(*tensor) ? tensor->ndim() : 1;
  }
  return std::holds_alternative<Size>(subscript) || std::holds_alternative<Slice>(subscript) ? 1
                                                                                             : 0;
}

/// Whether the tensors stand side by side. As in NumPy, integers count among them.
bool tensors_adjoin(const std::vector<Subscript>& subscripts) {
  int runs = 0;
  bool previous = false;
  for (const Subscript& subscript : subscripts) {
    const bool picks =
        std::holds_alternative<Tensor>(subscript) || std::holds_alternative<Size>(subscript);
    if (picks && !previous) ++runs;
    previous = picks;
  }
  return runs <= 1;
}

bool provably_negative(const Size& size) { return ir::provably_nonnegative(-1 - size); }

/// Counts a negative position from the end.
Size from_start(const Size& position, const Size& length) {
  // length - 1 is negative only for an empty axis, where it changes nothing.
  if (ir::provably_nonnegative(position) || position == length - 1) return position;
  if (provably_negative(position)) return position + length;
  return position + length * minimum(maximum(-position, Size(0)), Size(1));
}

/// The bound as a slice with a positive step has it: on the reversed axis if the step is negative.
std::optional<Size> forward_bound(const std::optional<Size>& bound, std::int64_t step) {
  if (!bound) return bound;
  const Size near = bound->is_static() ? Size(std::clamp(bound->value(), -kFar, kFar)) : *bound;
  return step > 0 ? near : -1 - near;
}

struct Span {
  Size start;
  Size extent;
};

/// Clamps only where it must, so that x[1:] and x[:-1] get the same expression for their size.
Span span_between(const std::optional<Size>& start, const std::optional<Size>& stop,
                  const Size& length) {
  Size first = start ? from_start(*start, length) : 0;
  if (start && !ir::provably_nonnegative(*start)) first = maximum(first, Size(0));
  Size end = stop ? from_start(*stop, length) : length;
  if (stop && !provably_negative(*stop)) end = minimum(length, end);
  const bool ordered = (first == 0 && (!stop || ir::provably_nonnegative(*stop))) ||
                       (!stop && start && provably_negative(*start));
  return {first, ordered ? end - first : maximum(end - first, Size(0))};
}

/// A tensor as another one plus a number.
std::pair<Tensor, std::int64_t> split_offset(const Tensor& x) {
  const ir::Node& node = ir::node_of(x);
  const ir::ScalarOp* op = node.op == ir::Op::map ? node.attributes.scalar : nullptr;
  for (int side = op == &ir::kAdd ? 0 : 1; (op == &ir::kAdd || op == &ir::kSubtract) && side < 2;
       ++side) {
    const auto number = ir::uniform_value(node.inputs[side]);
    if (!number || number->integer < -kLongestWindow || number->integer > kLongestWindow) continue;
    const auto [base, offset] = split_offset(node.inputs[1 - side]);
    return {base, offset + (op == &ir::kAdd ? number->integer : -number->integer)};
  }
  return {x, 0};
}

/// The most elements of a slice such as x[i - 2 : i], if that is plain, and else the axis's length.
Size longest_span(const Slice& slice, const Size& length) {
  if (!slice.start || !slice.stop || slice.step < 0) return length;
  const auto [from, first] = split_offset(signed_value(*slice.start));
  const auto [to, last] = split_offset(signed_value(*slice.stop));
  return from.is(to) && first <= last ? Size(last - first) : length;
}

/// Bounds that are tensors are clamped as tensors, so that the axis bounds the slice's size.
Span measured_span(const Slice& slice, const Size& length) {
  const auto position = [&](const std::optional<Size>& bound, const Size& otherwise) -> Tensor {
    if (!bound) return Operand(otherwise);
    const Tensor given = clip(signed_value(*bound), -kFar, kFar);
    const Tensor forward = slice.step > 0 ? given : -1 - given;
    return clip(where(forward < 0, forward + length, forward), 0, length);
  };
  const Tensor first = position(slice.start, 0);
  const Size longest = longest_span(slice, length);
  const Tensor extent = clip(position(slice.stop, length) - first, 0, longest);
  return {slice.start ? ir::measure(first, length) : 0, ir::measure(extent, longest)};
}

}  // namespace

Selection::Selection(const Tensor& x, const Index& index)
    : x_(x), region_(ir::Region::whole(x.shape())), in_place_(tensors_adjoin(index.subscripts_)) {
  int taken = 0;
  int ellipses = 0;
  for (const Subscript& subscript : index.subscripts_) {
    taken += axes_taken(subscript);
    if (std::holds_alternative<Ellipsis>(subscript)) ++ellipses;
  }
  if (ellipses > 1) ir::fail<IndexError>("an index may hold only one ellipsis");
  if (taken > x.ndim()) {
    ir::fail<IndexError>("too many indices for {}: {}", ir::describe(x), taken);
  }
  for (const Subscript& subscript : index.subscripts_) {
    if (const auto* position = std::get_if<Size>(&subscript)) {
      take_position(*position);
    } else if (const auto* slice = std::get_if<Slice>(&subscript)) {
      take_slice(*slice);
    } else if (const auto* tensor = std::get_if<Tensor>(&subscript)) {
      take_tensor(*tensor);
    } else if (std::holds_alternative<NewAxis>(subscript)) {
      view_shape_.emplace_back(1);
    } else {
      keep_axes(x.ndim() - taken);
    }
  }
  keep_axes(x.ndim() - axis_);
}

void Selection::take_position(const Size& position) {
  const Size length = x_.shape(axis_);
  const bool far = position.is_static() && (position.value() > kFar || position.value() < -kFar);
  if (far || ir::provably_nonnegative(position - length) || provably_negative(position + length)) {
    ir::fail<IndexError>("index {} is out of range for axis {} of {}", position.text(), axis_,
                         ir::describe(x_));
  }
  if (!provably_negative(position - length) || !ir::provably_nonnegative(position + length)) {
    // checked_index raises the IndexError; the check only makes an effect of it.
    const Tensor checked = ir::checked_index(ir::size_value(position), length);
    x_ = ir::after(x_, {ir::check(checked >= 0, "the index is out of range")});
  }
  region_.starts[axis_] = from_start(position, length);
  region_.shape[axis_++] = 1;
  view_axes_.push_back(-1);
}

void Selection::take_slice(const Slice& slice) {
  if (slice.step == 0) ir::fail<IndexError>("the step of a slice must not be 0");
  const std::int64_t step = std::clamp(slice.step, -kFar, kFar);
  const std::int64_t stride = step > 0 ? step : -step;
  const Size& length = x_.shape(axis_);
  const auto is_tensor = [](const auto& bound) {
    return bound && ir::count_behind(*bound).defined();
  };
  const Span span =
      is_tensor(slice.start) || is_tensor(slice.stop)
          ? measured_span(slice, length)
          : span_between(forward_bound(slice.start, step), forward_bound(slice.stop, step), length);
  const Size count = (span.extent + (stride - 1)) / stride;
  if (count != 0) region_.starts[axis_] = step > 0 ? span.start : length - 1 - span.start;
  if (count != 0 && count != 1 && stride != kFar) region_.steps[axis_] = step;
  region_.shape[axis_++] = count;
  add_axis(count);
}

void Selection::take_tensor(const Tensor& tensor) {
  const int first = static_cast<int>(view_shape_.size());
  if (!is_mask(tensor)) {
    if (!is_integer(tensor.dtype())) {
      ir::fail<DTypeError>("an index must hold integers or bools, not {}", ir::describe(tensor));
    }
    picks_.push_back({tensor, first});
    keep_axes(1);
  } else if (tensor.ndim() == 0) {
    picks_.push_back({ravel(tensor), first});
    view_shape_.emplace_back(1);
  } else {
    const Shape covered = ir::part(x_.shape(), axis_, axis_ + tensor.ndim());
    const std::string message = fmt::format("a mask of {} does not fit {} from axis {}",
                                            ir::describe(tensor.shape()), ir::describe(x_), axis_);
    if (std::ranges::mismatch(covered, tensor.shape(), std::not_fn(ir::provably_differ)).in1 !=
        covered.end()) {
      ir::fail<IndexError>("{}", message);
    }
    picks_.push_back({ir::conform(tensor, covered, message), first});
    keep_axes(tensor.ndim());
  }
}

void Selection::keep_axes(int count) {
  for (int i = 0; i < count; ++i) add_axis(x_.shape(axis_++));
}

void Selection::add_axis(const Size& size) {
  view_axes_.push_back(static_cast<int>(view_shape_.size()));
  view_shape_.push_back(size);
}

Tensor Selection::view() const { return ir::reshape(ir::slice(x_, region_), view_shape_); }

Tensor Selection::with_view(const Tensor& values, const ir::ScalarOp* combine) const {
  Tensor part = ir::reshape(values, region_.shape);
  // A choice among all of the tensor is the result already.
  if (has_tensors() && ir::slice(x_, region_).is(x_)) return part;
  return ir::insert(x_, part, region_, combine);
}

Selection::Places Selection::places() const {
  Coordinates in_view = coordinates();
  const Shape shape = ir::joined(in_view[0].shape(), ir::part(view_shape_, in_view.size()));
  if (view_shape_ == x_.shape() && ir::slice(x_, region_).is(x_)) return {in_view, shape};
  // The last axes need no coordinates if they are taken whole.
  const ir::Region all = ir::Region::whole(x_.shape());
  int count = x_.ndim();
  std::size_t spanned = view_shape_.size();
  while (count > 1 && spanned > in_view.size() &&
         view_axes_[count - 1] == static_cast<int>(spanned) - 1 &&
         region_.shape[count - 1] == all.shape[count - 1] && region_.starts[count - 1] == 0 &&
         region_.steps[count - 1] == 1)
    --count, --spanned;
  const int rank = in_view[0].ndim();
  const Shape leading = ir::part(shape, 0, rank + spanned - in_view.size());
  for (Tensor& each : in_view) each = ir::broadcast(each, leading, ir::axis_range(rank));
  for (const int axis : ir::axis_range(rank, static_cast<int>(leading.size())))
    in_view.push_back(ir::iota(leading, axis));
  Coordinates in_tensor;
  for (const int axis : ir::axis_range(count)) {
    Tensor each = view_axes_[axis] < 0 ? ir::zeros_of({int64, leading}) : in_view[view_axes_[axis]];
    if (region_.steps[axis] != 1) each = each * region_.steps[axis];
    in_tensor.push_back(region_.starts[axis] == 0 ? each : each + region_.starts[axis]);
  }
  return {in_tensor, shape};
}

Coordinates Selection::coordinates() const {
  std::vector<int> axes;
  Tensors positions;
  for (const auto& [tensor, first] : picks_) {
    const Tensors covered =
        is_mask(tensor) ? nonzero(tensor) : Tensors{ir::checked_index(tensor, view_shape_[first])};
    for (std::size_t i = 0; i < covered.size(); ++i) axes.push_back(first + static_cast<int>(i));
    positions = ir::joined(std::move(positions), covered);
  }
  positions = broadcast_arrays(positions);

  // The axes that are kept whole before the last picked one are counted out, which costs nothing.
  const Shape& picked = positions[0].shape();
  const int rank = positions[0].ndim();
  const int place = in_place_ ? axes[0] : 0;
  const std::vector<int> kept = ir::other_axes(axes, axes.back() + 1);
  Shape shape = ir::picked(view_shape_, kept);
  shape.insert(shape.begin() + place, picked.begin(), picked.end());

  Coordinates coordinates(axes.back() + 1);
  for (int i = 0; i < std::ssize(kept); ++i) {
    coordinates[kept[i]] = ir::iota(shape, i < place ? i : i + rank);
  }
  for (std::size_t i = 0; i < axes.size(); ++i) {
    coordinates[axes[i]] = ir::broadcast(positions[i], shape, ir::axis_range(place, place + rank));
  }
  return coordinates;
}

Tensor Selection::sole_mask(int trailing) const {
  if (picks_.size() != 1 || !is_mask(picks_[0].tensor)) return {};
  const auto& [mask, first] = picks_[0];
  const int after = static_cast<int>(view_shape_.size()) - first - mask.ndim();
  if (after < trailing) return {};
  return expand_dims(mask, ir::axis_range(mask.ndim(), mask.ndim() + after));
}

}  // namespace croton::functions
