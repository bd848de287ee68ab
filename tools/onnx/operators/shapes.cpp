// Operators that make tensors, or rearrange them by their shapes alone.

#include "operators/common.hpp"

namespace croton::onnx {
namespace {

Values constant_of(Call& call) {
  const auto of = [](const Array& array) { return Values{ir::constant_node(array)}; };
  if (call.has_attribute("value_int")) return of(Array::scalar(call.integer("value_int")));
  if (call.has_attribute("value_ints"))
    return of(Array::from(call.attribute<Integers>("value_ints")));
  if (call.has_attribute("value_float"))
    return of(Array::scalar(call.real("value_float", 0)).astype(float32));
  if (call.has_attribute("value_floats"))
    return of(Array::from(call.attribute<Reals>("value_floats")).astype(float32));
  if (call.has_attribute("value_string") || call.has_attribute("value_strings"))
    ir::fail<Error>("the type string is not supported");
  return {constant_value(
      call.attribute<Data>(call.has_attribute("sparse_value") ? "sparse_value" : "value"))};
}

Values constant_of_shape(Call& call) {
  const Shape shape = call.sizes(0);
  if (!call.has_attribute("value")) return {zeros(shape, float32)};
  const Value value = constant_value(call.attribute<Data>("value"));
  return {Value(broadcast_to(reshape(value.tensor, {}), shape), value.bits)};
}

Values shape_of(Call& call) {
  const Shape shape = call[0].shape();
  const auto rank = std::ssize(shape);
  const auto position = [&](const char* name, std::int64_t otherwise) {
    const std::int64_t given = call.integer(name, otherwise);
    return std::clamp<std::int64_t>(given < 0 ? given + rank : given, 0, rank);
  };
  const std::int64_t start = position("start", 0);
  return {sizes_as_tensor(ir::part(shape, start, std::max(start, position("end", rank))))};
}

Values range(Call& call) {
  DType dtype = ir::working_type(call.alike(0, 3)[0].dtype());
  const DType stash = call.dtype("stash_type", float32);
  if (dtype != call[0].dtype()) dtype = promote_types(dtype, stash);
  const auto scalar = [&](int input) { return ir::cast(call.scalar(input), dtype); };
  const auto whole = [&](int input) { return ir::cast(scalar(input), int64); };
  const Tensor moves = scalar(2) != 0;
  if (known_truth(call, moves) == false) ir::fail<Error>("the step must not be 0");
  if (!known_truth(call, moves)) call.require(ir::check(moves, "the step must not be 0"));
  Tensor steps;
  if (is_floating(dtype)) {
    steps = ir::cast(ceil((scalar(1) - scalar(0)) / scalar(2)), int64);
  } else if (call.known_size(whole(0)) == Size(0) && call.known_size(whole(2)) == Size(1)) {
    steps = whole(1);  // Other operators may have measured this very value.
  } else {
    steps = -floor_divide(whole(0) - whole(1), whole(2));
  }
  const Tensor index = ir::iota({call.at_least_zero(steps)});
  return {call.narrowed(scalar(0) + ir::cast(index, dtype) * scalar(2))};
}

/// The size for `wanted[axis]`, which comes from data and may be -1. The other entries of `shape`
/// are -1 if they are not known either.
Size reshaped_size(Call& call, const Tensors& wanted, const Shape& shape, int axis) {
  const Size total = call[0].size();
  const std::vector<int> others = ir::other_axes({axis}, static_cast<int>(shape.size()));
  if (const Shape rest = ir::picked(shape, others); !ir::contains(rest, Size(-1))) {
    // Only one size can fit, so it needs no measuring.
    const Size divisor = ir::product(rest);
    const Size left = total / divisor;
    if (divisor != 0 && (divisor.is_static() || left * divisor == total)) {
      call.require(ir::check((wanted[axis] == left) | (wanted[axis] == -1),
                             "the shape does not fit the number of elements"));
      return left;
    }
  }
  Tensor divisor = ir::size_value(1);
  for (const int other : others) divisor = divisor * wanted[other];
  // With a second -1 the divisor is negative, and this one stays to be refused.
  const Tensor size =
      where((wanted[axis] == -1) & (divisor > 0), floor_divide(total, divisor), wanted[axis]);
  // Otherwise room would be made for a size before it is found not to fit.
  const Tensor fits = ir::check((size <= total) | (ir::size_value(total) == 0),
                                "the shape does not fit the number of elements");
  call.require(fits);
  return call.size(where(ir::size_value(total) == 0, size, minimum(size, total)));
}

Values reshaped(Call& call) {
  const Tensor x = call[0];
  const bool zero_copies = !call.flag("allowzero");
  Tensors wanted = call.scalars(1);
  Shape shape;
  std::vector<int> from_data;
  for (const int axis : ir::axis_range(static_cast<int>(wanted.size()))) {
    const std::optional<Size> known = call.known_size(wanted[axis]);
    shape.push_back(zero_copies && known == Size(0) ? x.shape(axis) : known.value_or(-1));
    if (known) {
      wanted[axis] = ir::size_value(shape[axis]);
      continue;
    }
    from_data.push_back(axis);
    if (zero_copies && axis < x.ndim())
      wanted[axis] = where(wanted[axis] == 0, x.shape(axis), wanted[axis]);
  }
  Shape result = shape;
  for (const int axis : from_data) result[axis] = reshaped_size(call, wanted, shape, axis);
  return {reshape(functions::guarded(x, call.effects()), result)};
}

Values expanded(Call& call) {
  const Shape wanted = call.sizes(1);
  Broadcaster& broadcaster = call.broadcaster();
  const Shape shape = broadcaster.common({wanted, call[0].shape()});
  const std::string message =
      fmt::format("cannot expand {} to {}", ir::describe(call[0]), ir::describe(wanted));
  for (const Tensor& effect : ir::require_valid(wanted)) call.require(effect);
  for (std::size_t i = 0; i < wanted.size(); ++i)
    call.require(
        broadcaster.require_fit(wanted[i], shape[shape.size() - wanted.size() + i], message));
  return {broadcast_to(broadcaster.stretched(call[0], shape), shape)};
}

Values flattened(Call& call) {
  const Tensor x = call[0];
  const std::int64_t given = call.integer("axis", 1);
  const int axis = given == x.ndim() ? x.ndim() : checked_axis(given, x.ndim());
  return {ir::reshape(
      x, {ir::product(ir::part(x.shape(), 0, axis)), ir::product(ir::part(x.shape(), axis))})};
}

Values squeezed(Call& call) {
  const Tensor x = call[0];
  const std::optional<Shape> axes = call.list("axes", 1);
  if (axes && !(axes->empty() && call.has_attribute("axes")))
    return {squeeze(x, fixed_axes(call, *axes, x.ndim()))};
  std::vector<int> dropped;
  for (const int axis : ir::axis_range(x.ndim())) {
    const Size& size = x.shape()[axis];
    if (ir::provably_differ(size, 1)) continue;
    if (size == 1 || call.guesses_contrary(axis)) {
      dropped.push_back(axis);
      continue;
    }
    call.require(ir::check(
        ir::size_value(size) != 1,
        fmt::format(
            "axis {} of {} was imported as one that stays, but has size 1: fix it with shapes=",
            axis, ir::describe(x))));
  }
  return {squeeze(x, dropped)};
}

Shape required_list(Call& call, const char* name, int input) {
  std::optional<Shape> list = call.list(name, input);
  if (!list) call.damaged(fmt::format("lacks its {}", name));
  return *list;
}

Values unsqueezed(Call& call) {
  const Shape axes = required_list(call, "axes", 1);
  return {expand_dims(call[0], fixed_axes(call, axes, call[0].ndim() + std::ssize(axes)))};
}

Values transposed(Call& call) {
  const Value& input = call.value(0);
  const Tensor x = input.bits > 0 ? input.tensor : call[0];
  Axes axes;
  if (call.has_attribute("perm")) axes = checked_axes(call.attribute<Integers>("perm"), x.ndim());
  return {Value(permute_dims(x, axes), input.bits)};
}

Values split_up(Call& call) {
  const Tensor x = call[0];
  const int axis = call.axis(0, x.ndim());
  const Size& length = x.shape(axis);
  const int parts = call.output_count();
  if (parts == 0 || call.integer("num_outputs", parts) != parts)
    call.damaged("has the wrong number of outputs");
  Shape sizes;
  for (const Tensor& size : call.scalars("split", 1, parts))
    sizes.push_back(call.size(size, length));
  if (sizes.empty()) {
    sizes.assign(parts - 1, (length + (parts - 1)) / parts);
    sizes.push_back(length - (length + (parts - 1)) / parts * (parts - 1));
  }
  require_length(sizes, parts, "the split");
  Tensors effects = ir::require_valid(sizes);
  Size total = 0;
  for (const Size& size : sizes) total = total + size;
  effects.push_back(
      ir::require(total, ir::Relation::equal, length, "the parts must fill the axis"));
  const Tensor source = functions::guarded(x, effects);
  Values results;
  Size start = 0;
  for (const Size& size : sizes) {
    results.emplace_back(slice_axis(source, axis, start, size));
    start = start + size;
  }
  return results;
}

/// A negative width cuts elements off, before any are added.
Tensor crop_and_pad(const Tensor& input, PadWidths widths, const PadOptions& options) {
  ir::Region kept = ir::Region::whole(input.shape());
  for (int axis = 0; axis < input.ndim(); ++axis) {
    auto& [before, after] = widths[axis];
    kept.starts[axis] = maximum(-before, Size(0));
    kept.shape[axis] = kept.shape[axis] - kept.starts[axis] - maximum(-after, Size(0));
    widths[axis] = {maximum(before, Size(0)), maximum(after, Size(0))};
  }
  const Tensor x = ir::slice(functions::guarded(input, ir::require_valid(kept.shape)), kept);
  return x.ndim() == 0 ? x : pad(x, widths, options);
}

/// The same along one axis, by widths from data. Only the result's length is measured.
Tensor pad_by_data(Call& call, const Tensor& x, int axis, const Tensor& before, const Tensor& after,
                   const PadOptions& options) {
  const Size& length = x.shape(axis);
  const Tensor first = maximum(-before, 0);
  const Tensor kept = length - first - maximum(-after, 0);
  call.require(ir::check((before >= -length) & (after >= -length) & (kept >= 0),
                         "the pads cut off more than the axis has"));
  const Size count = call.size(before + after + length);
  Tensor place = ir::iota({count}) - maximum(before, 0);
  if (options.mode == "constant") {
    PadWidths spare(x.ndim(), {0, 0});
    spare[axis].second = 1;
    return take(pad(x, spare, options), where((place >= 0) & (place < kept), first + place, length),
                {axis});
  }
  call.require(ir::check((kept > 0) | (ir::size_value(count) == 0),
                         "only a constant can pad an empty axis"));
  if (options.mode == "edge") place = clip(place, 0, kept - 1);
  if (options.mode == "wrap") place = place % kept;
  if (options.mode == "reflect") {
    const Tensor period = maximum(2 * kept - 2, 1);
    place = minimum(place % period, period - place % period);
  }
  return take(x, first + place, {axis});
}

Values padded(Call& call) {
  Tensor x = call[0];
  const std::vector<int> axes =
      call.has(3) ? checked_axes(call.fixed_integers(3), x.ndim()) : ir::axis_range(x.ndim());
  if (!call.has_attribute("pads") && !call.has(1)) call.damaged("lacks its pads");
  const Tensors pads = call.scalars("pads", 1, 2 * axes.size());
  require_length(pads, 2 * axes.size(), "the pads");
  PadOptions options{.mode = call.choice("mode", {"constant", "edge", "reflect", "wrap"})};
  const Tensor value =
      call.has(2) ? call.scalar(2) : ir::filled({x.dtype(), {}}, call.real("value", 0));
  if (options.mode == "constant") options.constant_values = value;
  PadWidths widths(x.ndim(), {0, 0});
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::optional<Size> before = call.known_size(pads[i]);
    const std::optional<Size> after = call.known_size(pads[axes.size() + i]);
    if (before && after) {
      widths[axes[i]] = {*before, *after};
    } else {
      x = pad_by_data(call, x, axes[i], pads[i], pads[axes.size() + i], options);
    }
  }
  return {crop_and_pad(x, widths, options)};
}

Values centred(Call& call) {
  const Tensor x = call[0];
  const std::vector<int> axes = call.has_attribute("axes")
                                    ? checked_axes(call.attribute<Integers>("axes"), x.ndim())
                                    : ir::axis_range(x.ndim());
  const Shape target = call.sizes(1, axes.size());
  require_length(target, axes.size(), "the shape");
  PadWidths widths(x.ndim(), {0, 0});
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Size change = target[i] - x.shape(axes[i]);
    const Size before = maximum(change, Size(0)) / 2 - maximum(-change, Size(0)) / 2;
    widths[axes[i]] = {before, change - before};
  }
  return {crop_and_pad(x, widths, {})};
}

Values depth_to_space(Call& call) {
  const Tensor x = call.with_rank(0, 4);
  const Size block = call.positive("blocksize");
  const Shape& in = x.shape();
  const Size depth = in[1] / (block * block);
  const Tensor blocks =
      call.choice("mode", {"DCR", "CRD"}) == "DCR"
          ? ir::permute(reshape(x, {in[0], block, block, depth, in[2], in[3]}), {0, 3, 4, 1, 5, 2})
          : ir::permute(reshape(x, {in[0], depth, block, block, in[2], in[3]}), {0, 1, 4, 2, 5, 3});
  return {ir::reshape(blocks, {in[0], depth, in[2] * block, in[3] * block})};
}

Values space_to_depth(Call& call) {
  const Tensor x = call.with_rank(0, 4);
  const Size block = call.positive("blocksize");
  const Shape& in = x.shape();
  const Tensor blocks = reshape(x, {in[0], in[1], in[2] / block, block, in[3] / block, block});
  const std::vector<int> order = call.choice("mode", {"DCR", "CRD"}) == "DCR"
                                     ? std::vector{0, 3, 5, 1, 2, 4}
                                     : std::vector{0, 1, 3, 5, 2, 4};
  return {ir::reshape(ir::permute(blocks, order),
                      {in[0], in[1] * block * block, in[2] / block, in[3] / block})};
}

/// Each element's column less its row.
Tensor diagonal_number(const Tensor& x) {
  const Shape matrix = ir::part(x.shape(), x.ndim() - 2);
  return ir::iota(matrix, 1) - ir::iota(matrix, 0);
}

Values triangle(Call& call) {
  const Tensor x = call.with_rank_at_least(0, 2);
  const Operand k = call.has(1) ? Operand(call.scalar(1)) : Operand(0);
  const Tensor kept = call.flag("upper", true) ? diagonal_number(x) >= k : diagonal_number(x) <= k;
  return {where(kept, x, zeros({}, x.dtype()))};
}

Values tiled(Call& call) {
  const Shape repeats = call.sizes(1, call[0].ndim());
  require_length(repeats, call[0].ndim(), "the repeats");
  return {tile(call[0], repeats)};
}

constexpr Operator kOperators[] = {
    {"CenterCropPad", 18, centred},
    {"Concat", 4,
     [](Call& call) -> Values {
       return {concat(call.alike(), {checked_axis(call.integer("axis"), call[0].ndim())})};
     }},
    {"Constant", 1, constant_of},
    {"ConstantOfShape", 9, constant_of_shape},
    {"DepthToSpace", 1, depth_to_space},
    {"Expand", 8, expanded},
    {"EyeLike", 9,
     [](Call& call) -> Values {
       return {ir::cast(diagonal_number(call.with_rank(0, 2)) == call.integer("k", 0),
                        call.dtype("dtype", call[0].dtype()))};
     }},
    {"Flatten", 1, flattened},
    {"Identity", 1, [](Call& call) -> Values { return {call.value(0)}; }},
    {"Pad", 2, padded, "Known: `axes`."},
    {"Range", 11, range},
    {"Reshape", 5, reshaped},
    {"Shape", 1, shape_of},
    {"Size", 1, [](Call& call) -> Values { return {ir::size_value(call[0].size())}; }},
    {"SpaceToDepth", 1, space_to_depth},
    {"Split", 2, split_up},
    {"Squeeze", 1, squeezed,
     "Known: `axes`. Without them, see [ranks](#ranks-that-depend-on-sizes)."},
    {"Tile", 6, tiled},
    {"Transpose", 1, transposed},
    {"Trilu", 14, triangle},
    {"Unsqueeze", 1, unsqueezed, "Known: `axes`."},
};

}  // namespace

Operators shape_operators() { return kOperators; }

}  // namespace croton::onnx
