// Convolutions, pooling and products. Each gets its bias and its activation later, in fusing.cpp.

#include "spatial/conv_primitives.hpp"
#include "tflite/export/writer.hpp"

namespace croton::tflite {
namespace {

using spatial::Convolution;
using spatial::Slide;
using spatial::Slides;

/// A line is written as an image with one row.
Layout channels_last(const Slides& slides) {
  if (slides.size() == 1) return {0, kFiller, 2, 1};
  return slides.size() == 2 ? Layout{0, 2, 3, 1} : Layout{0, 2, 3, 4, 1};
}

/// The rule of TFLite's that gives these windows, if one does.
std::optional<PaddingRule> rule_for(const Tensor& x, const Slides& slides) {
  for (const PaddingRule rule : {PaddingRule::valid, PaddingRule::same}) {
    Slides trial = slides;
    for (Slide& slide : trial) slide.before = slide.after = 0;
    try {
      spatial::fit_slides(x, trial, rule == PaddingRule::same ? "same" : "valid");
    } catch (const ShapeError&) {
      continue;
    }
    if (spatial::each(trial, &Slide::before) == spatial::each(slides, &Slide::before) &&
        spatial::each(trial, &Slide::count) == spatial::each(slides, &Slide::count))
      return rule;
  }
  return std::nullopt;
}

/// Sets options such as stride_h and stride_w.
void set_per_axis(Options& options, const std::string& name, Integers values) {
  if (values.size() == 1) values.insert(values.begin(), 1);
  for (const char* axis : {"_w", "_h", "_d"}) {
    if (values.empty()) return;
    options.numbers[name + axis] = static_cast<double>(values.back());
    values.pop_back();
  }
}

Integers each(const Slides& slides, std::int64_t Slide::* field) {
  Integers values(slides.size());
  std::ranges::transform(slides, values.begin(), field);
  return values;
}

bool is_dilated(const Slides& slides) {
  return std::ranges::max(each(slides, &Slide::dilation)) > 1;
}

Options sliding_options(const char* table, const Slides& slides, std::optional<PaddingRule> rule) {
  Options options{table, {{"padding", static_cast<double>(rule.value_or(PaddingRule::valid))}}};
  set_per_axis(options, "stride", each(slides, &Slide::stride));
  return options;
}

/// Some kernels cannot do without one.
int no_bias(Writer& writer, const Size& channels) {
  return writer.plain(ir::zeros_of({float32, {channels}}));
}

std::optional<Written> convolution(Writer& writer, const ir::Node& node) {
  const auto [slides, groups, product] = Convolution::of(node.attributes);
  const Tensor& kernel = node.inputs[1];
  const bool is_volume = slides.size() == 3;
  const bool is_depthwise = groups > 1 && kernel.shape(1) == 1;
  if (is_volume && groups > 1) return std::nullopt;
  const std::optional<PaddingRule> rule = rule_for(node.inputs[0], slides);
  const Tensor x = rule ? node.inputs[0] : spatial::padded(node.inputs[0], slides);
  const Layout layout = channels_last(slides);
  Layout kernel_layout = is_volume ? Layout{2, 3, 4, 1, 0} : layout;
  Options options = sliding_options(is_volume      ? "Conv3D"
                                    : is_depthwise ? "DepthwiseConv2D"
                                                   : "Conv2D",
                                    slides, rule);
  set_per_axis(options, "dilation", each(slides, &Slide::dilation));
  if (is_depthwise) {
    std::swap(kernel_layout.front(), kernel_layout.back());
    options.numbers["depth_multiplier"] = static_cast<double>((kernel.shape(0) / groups).value());
  }
  return Written{writer.add(is_volume      ? "CONV_3D"
                            : is_depthwise ? "DEPTHWISE_CONV_2D"
                                           : "CONV_2D",
                            {writer.plain(x, layout), writer.plain(kernel, kernel_layout),
                             no_bias(writer, kernel.shape(0))},
                            slot_for(node.types[0], layout), options),
                 layout};
}

/// All that the windows reach, as a plain convolution of the input with zeros between its elements.
Tensor by_spreading(Tensor x, const Tensor& kernel, const Convolution& conv) {
  std::vector<std::pair<std::int64_t, std::int64_t>> margins;
  for (int axis = 2; axis < x.ndim(); ++axis) {
    const Slide& slide = conv.slides[axis - 2];
    const Tensor rows = ir::reshape(x, {ir::product(ir::part(x.shape(), 0, axis + 1)), 1,
                                        ir::product(ir::part(x.shape(), axis + 1))});
    Shape shape = x.shape();
    shape[axis] = slide.count * slide.stride;
    x = ir::reshape(pad(rows, {{0, 0}, {0, slide.stride - 1}, {0, 0}}), shape);
    x = ir::slice(x, ir::Region::along(shape, axis, 0, shape[axis] - slide.stride + 1));
    margins.emplace_back(slide.span().value() - 1, slide.span().value() - 1);
  }
  const Shape taps = ir::part(kernel.shape(), 2);
  const Size inputs = kernel.shape(0) / conv.groups;
  const Tensor grouped =
      ir::reshape(kernel, {conv.groups, inputs, kernel.shape(1), ir::product(taps)});
  const Tensor turned = ir::reshape(flip(swapaxes(grouped, 1, 2), {3}),
                                    ir::joined({kernel.shape(1) * conv.groups, inputs}, taps));
  return croton::conv(
      x, turned,
      {.padding = margins, .dilation = each(conv.slides, &Slide::dilation), .groups = conv.groups});
}

Written transposed_convolution(Writer& writer, const ir::Node& node) {
  const Convolution conv = Convolution::of(node.attributes);
  const ir::Type& type = node.types[0];
  const bool has_operator = conv.groups == 1 && conv.slides.size() < 3 && !is_dilated(conv.slides);
  const Layout layout = channels_last(conv.slides);
  const auto with_operator = [&](const ir::Type& result, std::optional<PaddingRule> rule) {
    const Slot slot = slot_for(result, layout);
    const std::vector inputs{writer.sizes(slot.shape),
                             writer.plain(swapaxes(node.inputs[1], 0, 1), layout),
                             writer.plain(node.inputs[0], layout), no_bias(writer, type.shape[1])};
    return Written{writer.add("TRANSPOSE_CONV", inputs, slot,
                              sliding_options("TransposeConv", conv.slides, rule)),
                   layout};
  };
  if (const auto rule = rule_for(ir::placeholder(type), conv.slides); rule && has_operator)
    return with_operator(type, rule);
  ir::Type reached = type;
  PadWidths beyond(2, {0, 0});
  for (const Slide& slide : conv.slides) {
    const Size reach = (slide.count - 1) * slide.stride + slide.span();
    reached.shape[beyond.size()] = reach;
    beyond.emplace_back(0, maximum(slide.before + slide.size - reach, Size(0)));
  }
  const Tensor all = has_operator ? writer.adopt(with_operator(reached, std::nullopt), reached)
                                  : by_spreading(node.inputs[0], node.inputs[1], conv);
  return writer(ir::slice(pad(all, beyond), spatial::interior(type.shape, conv.slides)));
}

/// Quantised values are padded with their lowest integer, in place of minus infinity.
Tensor padded_with_lowest(Writer& writer, const Tensor& x, const Slides& slides) {
  const Layout layout = channels_last(slides);
  const int source = writer.movable(x, layout);
  const Slot own = writer.slot(source);
  std::vector<std::pair<Size, Size>> widths(2, {0, 0});
  for (const Slide& slide : slides) widths.emplace_back(slide.before, slide.after);
  const ir::Type type = ir::type_of(spatial::padded(x, slides));
  const int lowest = writer.constant(Array::scalar(-HUGE_VAL).astype(own.dtype), own.scaling);
  const std::vector inputs{source, writer.margins(arranged(widths, layout, widths[0])), lowest};
  return writer.adopt(
      {writer.add("PADV2", inputs, writer.like(source, slot_for(type, layout).shape)), layout},
      type);
}

std::optional<Written> pooling(Writer& writer, const ir::Node& node) {
  auto [slides, counts_padding] = spatial::pooling_of(node);
  Tensor x = node.inputs[0];
  if (slides.size() > 2 || x.ndim() != std::ssize(slides) + 2 || is_dilated(slides))
    return std::nullopt;
  const bool is_max = node.primitive == &spatial::kMaxPool;
  std::optional<PaddingRule> rule = rule_for(x, slides);
  const bool is_padded = spatial::padded(x, slides).shape() != x.shape();
  if (!rule || (!is_max && counts_padding && is_padded)) {
    for (Slide& slide : slides) {
      // ceil_mode's last window hangs over the padding.
      const Size needed =
          (slide.count - 1) * slide.stride + slide.span() - slide.before - slide.size;
      if (ir::provably_nonnegative(slide.after - needed)) continue;
      if (!is_max) return std::nullopt;
      slide.after = maximum(slide.after, needed);
    }
    if (!is_max && !counts_padding) return std::nullopt;
    x = is_max ? padded_with_lowest(writer, x, slides) : spatial::padded(x, slides);
    rule.reset();
  }
  const Layout layout = channels_last(slides);
  Options options = sliding_options("Pool2D", slides, rule);
  set_per_axis(options, "window", ir::value_of(spatial::each(slides, &Slide::length), {}));
  const int source = is_max ? writer.movable(x, layout) : writer.plain(x, layout);
  return Written{writer.add(is_max ? "MAX_POOL_2D" : "AVERAGE_POOL_2D", {source},
                            writer.like(source, slot_for(node.types[0], layout).shape), options),
                 layout};
}

/// An operand of a contraction.
struct Factor {
  Tensor x;
  std::vector<int> labels;

  Shape sizes(const std::vector<int>& some) const {
    return ir::picked(x.shape(), ir::positions_in(labels, some));
  }
  /// With the axes of `outer` first, and then one axis for each of the other lists.
  Tensor merged(std::vector<int> outer, const std::vector<std::vector<int>>& groups) const {
    Shape shape = sizes(outer);
    for (const std::vector<int>& group : groups) {
      shape.push_back(ir::product(sizes(group)));
      outer = ir::joined(outer, group);
    }
    return ir::reshape(ir::permute(x, ir::positions_in(labels, outer)), shape);
  }
};

/// Images are flattened in the order that they are written in, and the weights follow.
void follow_flattening(Writer& writer, Tensor& rows, Tensor& weights) {
  if (ir::op_of(rows) != ir::Op::reshape || rows.ndim() != 2) return;
  const Tensor images = ir::node_of(rows).inputs[0];
  Layout order = writer.layout_of(images);
  std::erase(order, kFiller);
  if (images.ndim() < 3 || order[0] != 0 || images.shape(0) != rows.shape(0)) return;
  rows = ir::reshape(ir::permute(images, order), rows.shape());
  const Tensor split =
      ir::reshape(weights, ir::joined({weights.shape(0)}, ir::part(images.shape(), 1)));
  weights = ir::reshape(ir::permute(split, order), weights.shape());
}

}  // namespace

std::optional<Written> write_spatial(Writer& writer, const ir::Node& node) {
  if (node.primitive == &spatial::kConv) return convolution(writer, node);
  if (node.primitive == &spatial::kConvInputGradient) return transposed_convolution(writer, node);
  const bool pools = node.primitive == &spatial::kMaxPool || node.primitive == &spatial::kAvgPool;
  return pools ? pooling(writer, node) : std::nullopt;
}

Written write_contraction(Writer& writer, const ir::Node& node) {
  const ir::Labels labels = ir::labels_of(node);
  Factor a{node.inputs[0], labels.a};
  Factor b{node.inputs[1], labels.b};
  if (writer.is_constant(a.x)) std::swap(a, b);
  const auto chosen = [&](std::vector<int> all, const std::vector<int>& other, bool in_other,
                          bool in_result) {
    std::erase_if(all, [&](int label) {
      return ir::contains(other, label) != in_other ||
             ir::contains(labels.result, label) != in_result;
    });
    return all;
  };
  const std::vector<int> batch = chosen(a.labels, b.labels, true, true);
  const std::vector<int> rows = chosen(a.labels, b.labels, false, true);
  const std::vector<int> summed = chosen(a.labels, b.labels, true, false);
  const std::vector<int> columns = chosen(b.labels, a.labels, false, true);

  const bool is_dense = batch.empty() && writer.is_constant(b.x);
  const bool merges_batch = batch.size() > 2;
  Tensor left = is_dense && !rows.empty() ? a.merged(rows, {summed})
                : merges_batch            ? a.merged({}, {batch, rows, summed})
                                          : a.merged(batch, {rows, summed});
  Tensor right =
      merges_batch ? b.merged({}, {batch, columns, summed}) : b.merged(batch, {columns, summed});
  if (is_dense) follow_flattening(writer, left, right);
  ir::Type type = ir::type_of(left);
  type.shape.back() = right.shape(-2);
  int product = kAbsent;
  if (is_dense) {
    product = writer.add("FULLY_CONNECTED",
                         {writer.plain(left), writer.plain(right), no_bias(writer, right.shape(0))},
                         slot_for(type), {"FullyConnected", {{"keep_dims", left.ndim() != 2}}});
  } else {
    const bool is_turned = writer.layout_of(right).back() == right.ndim() - 1;
    product =
        writer.add("BATCH_MATMUL",
                   {writer.plain(left), writer.plain(is_turned ? right : matrix_transpose(right))},
                   slot_for(type), {"BatchMatMul", {{"transpose_b", is_turned}}});
  }
  const std::vector<int> order = ir::joined(ir::joined(batch, rows), columns);
  const Tensor sums =
      ir::reshape(writer.adopt({product, ir::axis_range(left.ndim())}, type),
                  ir::picked(node.types[0].shape, ir::positions_in(labels.result, order)));
  return writer(ir::permute(sums, ir::positions_in(order, labels.result)));
}

}  // namespace croton::tflite
