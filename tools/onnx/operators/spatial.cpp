// Convolution and pooling.

#include "operators/common.hpp"
#include "spatial/sliding.hpp"

namespace croton::onnx {
namespace {

Integers per_axis(Call& call, const char* name, std::size_t length, std::int64_t otherwise) {
  Integers values = call.attribute(name, Integers());
  if (values.empty()) values.assign(length, otherwise);
  require_length(values, length, name);
  return values;
}

/// The attributes that say how windows slide.
struct Geometry {
  Geometry(Call& call, std::size_t rank)
      : strides(per_axis(call, "strides", rank, 1)),
        dilations(per_axis(call, "dilations", rank, 1)),
        rule(call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"})) {
    Integers pads = per_axis(call, "pads", 2 * rank, 0);
    if (rule != "NOTSET") pads.assign(2 * rank, 0);
    padding.before = ir::part(pads, 0, rank);
    padding.after = ir::part(pads, rank);
    if (std::ranges::min(ir::joined(strides, dilations)) < 1 || std::ranges::min(pads) < 0)
      ir::fail<ShapeError>("strides and dilations must be positive, and pads not negative");
  }

  /// Splits the padding of one axis. Only SAME_UPPER puts the odd element at the end.
  void share(std::size_t axis, std::int64_t total) {
    padding.before.values[axis] = rule == "SAME_UPPER" ? total / 2 : total - total / 2;
    padding.after.values[axis] = total - padding.before.values[axis];
  }

  Size span(std::size_t axis, const Size& length) const {
    return (length - 1) * dilations[axis] + 1;
  }

  Integers strides;
  Integers dilations;
  std::string rule;
  Padding padding;
};

Geometry sliding_over(Call& call, const Tensor& x, const Shape& lengths) {
  require_length(lengths, spatial::spatial_rank(x), "the kernel's shape");
  Geometry geometry(call, lengths.size());
  if (geometry.rule == "SAME_UPPER") geometry.padding = "same";
  for (std::size_t axis = 0; geometry.rule == "SAME_LOWER" && axis < lengths.size(); ++axis) {
    const std::int64_t stride = geometry.strides[axis];
    const Size& size = x.shape()[2 + axis];
    const Size reach = (size - 1) / stride * stride + geometry.span(axis, lengths[axis]);
    geometry.share(axis, call.fixed(maximum(reach - size, Size(0))));
  }
  return geometry;
}

Shape kernel_lengths(Call& call, const Tensor& kernel) {
  functions::require_rank_at_least(kernel, 3);
  Shape lengths = ir::part(kernel.shape(), 2);
  const Integers stated = call.attribute("kernel_shape", Integers());
  if (!stated.empty() && !std::ranges::equal(stated, lengths, std::not_fn(ir::provably_differ)))
    ir::fail<ShapeError>("kernel_shape does not match the kernel {}", ir::describe(kernel));
  return lengths;
}

Values with_bias(Call& call, const Tensor& y, int input) {
  return {call.has(input) ? y + per_channel(call[input], y) : y};
}

Values convolve_transposed(Call& call) {
  const Tensors in = call.alike(0, 2);
  const Shape lengths = kernel_lengths(call, in[1]);
  const std::size_t rank = spatial::spatial_rank(in[0]);
  require_length(lengths, rank, "the kernel's shape");
  Geometry geometry(call, rank);
  const Integers extra = per_axis(call, "output_padding", rank, 0);
  Integers wanted = call.attribute("output_shape", Integers());
  if (wanted.size() == rank + 2) wanted = ir::part(wanted, 2);
  if (!wanted.empty()) require_length(wanted, rank, "output_shape");
  // A result that must be larger than the windows reach gets zeros at its end.
  PadWidths beyond(rank + 2, {0, 0});
  for (std::size_t axis = 0; axis < rank && (!wanted.empty() || geometry.rule.starts_with("SAME"));
       ++axis) {
    const Size& size = in[0].shape()[2 + axis];
    const std::int64_t stride = geometry.strides[axis];
    const Size reach = (size - 1) * stride + geometry.span(axis, lengths[axis]) + extra[axis];
    const std::int64_t total =
        call.fixed(reach - (wanted.empty() ? size * stride : Size(wanted[axis])));
    geometry.share(axis, std::max<std::int64_t>(total, 0));
    beyond[2 + axis].second = maximum(-Size(total), Size(0));
  }
  Tensor y = conv_transpose(
      in[0], in[1],
      {geometry.strides, geometry.padding, extra, geometry.dilations, call.integer("group", 1)});
  if (std::ranges::any_of(beyond, [](const auto& width) { return width.second != 0; }))
    y = pad(y, beyond);
  return with_bias(call, y, 2);
}

Values convolve_deformed(Call& call) {
  const Geometry geometry = sliding_over(call, call[0], kernel_lengths(call, call[1]));
  return with_bias(
      call,
      deform_conv(call[0], call[1], call[2],
                  {geometry.strides, geometry.padding, geometry.dilations, call.integer("group", 1),
                   call.integer("offset_group", 1), call.has(4) ? call[4] : Tensor()}),
      3);
}

template <class Options>
Options pool_options(Call& call, const Integers& window) {
  const Geometry geometry = sliding_over(call, call[0], {window.begin(), window.end()});
  const bool rounds_up = call.flag("ceil_mode");
  return {geometry.strides, geometry.padding, geometry.dilations,
          rounds_up && geometry.rule == "NOTSET"};
}

/// The windows of a pool's result, over `x` and as far beyond it as any of them reaches.
Tensor windows_of(const Tensor& pooled, const Tensor& x, const Tensor& fill) {
  spatial::Slides slides = spatial::pooling_of(ir::node_of(pooled)).slides;
  for (spatial::Slide& slide : slides) slide.after = slide.after + slide.stride;
  return spatial::windows(spatial::padded(x, slides, fill), slides);
}

Values pool_largest(Call& call) {
  const Tensor x = call[0];
  const auto& window = call.attribute<Integers>("kernel_shape");
  const Tensor y = max_pool(x, window, pool_options<MaxPoolOptions>(call, window));
  const bool by_columns = call.flag("storage_order");
  if (!call.wants(1)) return {y};
  const Tensor last = ir::size_value(x.size() - 1);
  const Tensor values = windows_of(y, x, {});
  const Tensor positions = windows_of(y, ir::reshape(ir::iota({x.size()}), x.shape()), last);
  const std::vector<int> taps = ir::axis_range(x.ndim(), values.ndim());
  const Tensor wins = (values == expand_dims(y, taps)) | (values != values);
  const Tensor first = ir::reduce(ir::kMinimum, where(wins, positions, last), taps);
  if (!by_columns) return {y, first};
  std::vector<int> order = ir::axis_range(x.ndim());
  std::reverse(order.begin() + 2, order.end());
  const Tensor numbers = ir::reshape(ir::iota({x.size()}), ir::picked(x.shape(), order));
  return {y, take(ir::permute(numbers, order), first)};
}

Values pool_mean(Call& call) {
  const auto& window = call.attribute<Integers>("kernel_shape");
  auto options = pool_options<AvgPoolOptions>(call, window);
  options.count_include_pad = call.flag("count_include_pad");
  return {avg_pool(call[0], window, options)};
}

double order_of(Call& call) {
  return call.has_attribute("p") ? static_cast<double>(call.positive("p")) : 2;
}

Values pool_norm(Call& call) {
  const auto& window = call.attribute<Integers>("kernel_shape");
  const Tensor shaped = max_pool(call.wide(0), window, pool_options<MaxPoolOptions>(call, window));
  const Tensor terms = windows_of(shaped, ir::node_of(shaped).inputs[0], {});
  const std::vector<int> taps = ir::axis_range(shaped.ndim(), terms.ndim());
  return {call.narrowed(linalg::vector_norm(terms, {.axis = taps, .ord = order_of(call)}))};
}

ReduceOptions over_space(Call& call) {
  return {.axis = ir::axis_range(2, call.with_rank_at_least(0, 2).ndim()), .keepdims = true};
}

Values global_norm(Call& call) {
  return {call.narrowed(linalg::vector_norm(
      call.wide(0), {.axis = over_space(call).axis, .keepdims = true, .ord = order_of(call)}))};
}

Values unpool(Call& call) {
  const Tensor x = call[0];
  const auto& window = call.attribute<Integers>("kernel_shape");
  require_length(window, spatial::spatial_rank(x), "kernel_shape");
  const Geometry geometry(call, window.size());
  Shape shape = x.shape();
  for (std::size_t axis = 0; axis < window.size(); ++axis) {
    shape[2 + axis] = (shape[2 + axis] - 1) * geometry.strides[axis] + window[axis] -
                      geometry.padding.before.values[axis] - geometry.padding.after.values[axis];
  }
  if (call.has(2)) {
    const Shape wanted = call.sizes(2, shape.size());
    require_length(wanted, shape.size(), "output_shape");
    shape = wanted;
  }
  return {reshape(ravel(zeros(shape, x.dtype())).at(ravel(call[1])).set(ravel(x)), shape)};
}

/// The adjoint of taking the image's windows.
Values columns_to_image(Call& call) {
  const Tensor columns = call.with_rank(0, 3);
  const Shape block = call.sizes(2);
  const Size channels = columns.shape(1) / ir::product(block);
  const Shape shape = ir::joined({columns.shape(0), channels}, call.sizes(1, block.size()));
  const Tensor positions = reshape(ir::iota({ir::product(shape)}), shape);
  const Geometry geometry = sliding_over(call, positions, block);
  spatial::Slides slides =
      spatial::make_slides(block, geometry.strides, geometry.padding, geometry.dilations);
  const Tensor fitted = spatial::fit_slides(positions, slides, geometry.padding);
  // What falls on padding goes to a spare element.
  const Tensor view =
      spatial::windows(spatial::padded(fitted, slides, ir::size_value(positions.size())), slides);
  const int rank = positions.ndim();
  const Tensor targets = ir::permute(
      view,
      ir::joined(ir::joined({0, 1}, ir::axis_range(rank, view.ndim())), ir::axis_range(2, rank)));
  const Tensor totals = ir::scatter(zeros({positions.size() + 1}, columns.dtype()),
                                    reshape(columns, targets.shape()), {targets}, &ir::kAdd);
  return {ir::reshape(slice_axis(totals, 0, 0, positions.size()), shape)};
}

constexpr std::string_view kFewAxes = "One to three spatial axes.";

constexpr Operator kOperators[] = {
    {"AveragePool", 1, pool_mean, kFewAxes},
    {"Col2Im", 18, columns_to_image, kFewAxes},
    {"Conv", 1,
     [](Call& call) {
       const Tensors in = call.alike(0, 2);
       return with_bias(call, convolve(call, in[0], in[1]), 2);
     },
     kFewAxes},
    {"ConvTranspose", 1, convolve_transposed, kFewAxes},
    {"DeformConv", 19, convolve_deformed, kFewAxes},
    {"GlobalAveragePool", 1,
     [](Call& call) -> Values { return {mean(call[0], over_space(call))}; }},
    {"GlobalLpPool", 2, global_norm},
    {"GlobalMaxPool", 1, [](Call& call) -> Values { return {max(call[0], over_space(call))}; }},
    {"LpPool", 2, pool_norm, kFewAxes},
    {"MaxPool", 1, pool_largest, kFewAxes},
    {"MaxUnpool", 9, unpool},
};

}  // namespace

Tensor convolve(Call& call, const Tensor& x, const Tensor& kernel) {
  const Geometry geometry = sliding_over(call, x, kernel_lengths(call, kernel));
  return conv(x, kernel,
              {geometry.strides, geometry.padding, geometry.dilations, call.integer("group", 1)});
}

Operators spatial_operators() { return kOperators; }

}  // namespace croton::onnx
