// Composites and routines under their ONNX names, where the operator means exactly the same.

#include <cmath>

#include "croton/croton.hpp"
#include "export/writer.hpp"
#include "linalg/matrices.hpp"
#include "ordering/sorting.hpp"
#include "primitives/core.hpp"
#include "quantization/grid.hpp"
#include "routines/cumulative.hpp"
#include "routines/routine.hpp"
#include "signal/fourier.hpp"
#include "spatial/conv_primitives.hpp"

namespace croton::onnx {
namespace {

using spatial::Slide;
using spatial::Slides;

Integers each(const Slides& slides, std::int64_t Slide::* field) {
  Integers values;
  for (const Slide& slide : slides) values.push_back(slide.*field);
  return values;
}

Shape pads_of(const Slides& slides) {
  return ir::joined(spatial::each(slides, &Slide::before), spatial::each(slides, &Slide::after));
}

Attributes steps_of(const Slides& slides) {
  Attributes steps{{"strides", each(slides, &Slide::stride)}};
  // ONNX Runtime cannot fuse a quantised mean that names its dilations.
  if (std::ranges::any_of(slides, [](const Slide& slide) { return slide.dilation != 1; }))
    steps.push_back({"dilations", each(slides, &Slide::dilation)});
  return steps;
}

/// Padding that depends on run-time sizes becomes a node of its own.
std::string convolution(Writer& writer, Tensor x, const Tensor& kernel, const Slides& slides,
                        std::int64_t groups, const Tensors& bias = {}) {
  Attributes attributes = ir::joined(steps_of(slides), {{"group", groups}});
  if (ir::is_static(pads_of(slides))) {
    attributes.push_back({"pads", ir::value_of(pads_of(slides), {})});
  } else {
    x = spatial::padded(x, slides);
  }
  return writer.add("Conv", writer(ir::joined({x, kernel}, bias)), attributes);
}

/// Without pads, ConvTranspose gives all that the windows reach.
std::string transposed_convolution(Writer& writer, const ir::Node& node,
                                   const spatial::Convolution& conv) {
  Attributes attributes = ir::joined(steps_of(conv.slides), {{"group", conv.groups}});
  ir::Type reached = node.types[0];
  Slides cuts = conv.slides;
  PadWidths beyond(2, {0, 0});
  ir::Region wanted = ir::Region::whole(reached.shape);
  for (std::size_t i = 0; i < cuts.size(); ++i) {
    Slide& slide = cuts[i];
    reached.shape[2 + i] = (slide.count - 1) * slide.stride + slide.span();
    slide.after = reached.shape[2 + i] - slide.before - slide.size;
    beyond.emplace_back(0, maximum(-slide.after, Size(0)));
    wanted.starts[2 + i] = slide.before;
  }
  const Shape pads = pads_of(cuts);
  if (ir::is_static(pads) && std::ranges::all_of(pads, ir::provably_nonnegative)) {
    attributes.push_back({"pads", ir::value_of(pads, {})});
    return writer.add("ConvTranspose", writer(node.inputs), attributes);
  }
  const Tensor all =
      writer.adopt(writer.add("ConvTranspose", writer(node.inputs), attributes), reached);
  return writer(ir::slice(pad(all, beyond), wanted));
}

/// A convolution too, in which the batch is the channels, and strides and dilations change places.
std::string kernel_gradient(Writer& writer, const ir::Node& node, Slides slides) {
  const Shape& wanted = node.types[0].shape;
  ir::Type type{float32, {wanted[1], wanted[0]}};
  for (Slide& slide : slides) {
    std::swap(slide.stride, slide.dilation);
    slide.length = slide.count;
    type.shape.push_back((slide.before + slide.size + slide.after - slide.span()) / slide.stride +
                         1);
  }
  const std::string name = convolution(writer, swapaxes(node.inputs[0], 0, 1),
                                       swapaxes(node.inputs[1], 0, 1), slides, 1);
  return writer(ir::slice(swapaxes(writer.adopt(name, type), 0, 1), ir::Region::whole(wanted)));
}

Names pool(Writer& writer, const ir::Node& node) {
  const Tensor& x = node.inputs[0];
  const auto [slides, counts_padding] = spatial::pooling_of(node);
  const Shape pads = pads_of(slides);
  // ONNX Runtime miscounts padding that is not the same everywhere.
  if (counts_padding && std::ranges::count(pads, pads[0]) < std::ssize(pads)) {
    return {};
  }
  if (x.ndim() != std::ssize(slides) + 2 || !ir::is_static(pads_of(slides))) return {};
  const auto is_wide = [](const Slide& slide) {
    return std::max(slide.before.value(), slide.after.value()) >= slide.length.value();
  };
  if (std::ranges::any_of(slides, is_wide)) return {};
  for (const bool ceil_mode : {false, true}) {
    Slides trial = slides;
    try {
      spatial::fit_slides(x, trial, {}, ceil_mode);
    } catch (const ShapeError&) {
      continue;
    }
    if (spatial::each(trial, &Slide::count) != spatial::each(slides, &Slide::count)) continue;
    Attributes attributes =
        ir::joined(steps_of(slides),
                   {{"kernel_shape", ir::value_of(spatial::each(slides, &Slide::length), {})},
                    {"pads", ir::value_of(pads_of(slides), {})},
                    {"ceil_mode", std::int64_t{ceil_mode ? 1 : 0}}});
    if (node.primitive == &spatial::kMaxPool)
      return {writer.add("MaxPool", {writer(x)}, attributes)};
    attributes.push_back({"count_include_pad", std::int64_t{counts_padding ? 1 : 0}});
    return {writer.add("AveragePool", {writer(x)}, attributes)};
  }
  return {};
}

/// TopK gives NaN no place, and Croton sorts it after infinity.
std::string sorted_positions(Writer& writer, const ir::Node& node) {
  Tensor x = node.inputs[0];
  if (is_floating(x.dtype())) x = where(isnan(x), HUGE_VAL, minimum(x, finfo(x.dtype()).max));
  const bool is_descending = node.primitive == &routines::kTopK
                                 ? node.get<routines::Selecting>().descending
                                 : node.get<routines::Sorting>().descending;
  return writer.add_many("TopK", {writer(x), writer.sizes({node.types[0].shape.back()})},
                         {{"largest", std::int64_t{is_descending ? 1 : 0}}}, 2)[1];
}

/// The DFT of each row. Runtimes differ on its inverses, so the adjoint is a forward transform too,
/// with the real and imaginary parts swapped on both sides.
Tensors fourier_of_rows(Writer& writer, Tensors parts, const signal::Transform& transform) {
  const bool is_adjoint = transform.is_adjoint;
  if (is_adjoint) std::ranges::reverse(parts);
  const Tensor x = signal::resized(stack(parts, {2}), 1, transform.length);
  const std::string name = writer.add(
      "DFT", {writer(x)}, {{"onesided", std::int64_t{transform.is_real && !is_adjoint ? 1 : 0}}});
  const Tensor y = writer.adopt(
      name, {x.dtype(), {x.shape(0), is_adjoint ? transform.length : transform.bins(), 2}});
  const auto part = [&](int which) { return y[{ellipsis, is_adjoint ? 1 - which : which}]; };
  return is_adjoint && transform.is_real ? Tensors{part(0)} : Tensors{part(0), part(1)};
}

}  // namespace

std::string write_convolution(Writer& writer, const ir::Node& node, const Tensor& bias) {
  const auto conv = spatial::Convolution::of(node.attributes);
  return convolution(writer, node.inputs[0], node.inputs[1], conv.slides, conv.groups, {bias});
}

Names write_composite(Writer& writer, const ir::Node& node) {
  const ir::Primitive* kind = node.primitive;
  const Tensor& x = node.inputs[0];
  const std::vector<int>& axes = node.attributes.typed.fields().axes;
  if ((kind == &ir::kSoftmax || kind == &ir::kLogSoftmax) && axes.size() == 1) {
    return {writer.add(kind == &ir::kSoftmax ? "Softmax" : "LogSoftmax", {writer(x)},
                       {{"axis", std::int64_t{axes[0]}}})};
  }
  if (kind == &ir::kLogSumExp && !axes.empty())
    return {writer.add("ReduceLogSumExp", {writer(x), writer.list(axes)},
                       {{"keepdims", std::int64_t{0}}})};
  if (kind == &routines::kCumsum || kind == &routines::kAccumulate) {
    const bool is_upward = kind == &routines::kCumsum && node.get<routines::Summing>().upward;
    return {writer.add("CumSum", writer({x, ir::size_value(x.ndim() - 2)}),
                       {{"reverse", std::int64_t{is_upward ? 1 : 0}}})};
  }
  if (kind == &routines::kArgsort || kind == &routines::kTopK)
    return {sorted_positions(writer, node)};
  if (kind == &quantization::kQuantize || kind == &quantization::kDequantize)
    return write_on_grid(writer, node);
  if (kind == &signal::kFourier) {
    const auto& options = node.get<signal::Fourier>();
    return writer(signal::fourier_by_rows(node.inputs, options, [&](const Tensors& rows) {
      return fourier_of_rows(writer, rows, options);
    }));
  }
  if (kind == &spatial::kMaxPool && is_floating(x.dtype())) return pool(writer, node);

  // ONNX Runtime has the rest for float32 alone.
  if (x.dtype() != float32) return {};
  if (kind == &linalg::kDet) return {writer.add("Det", {writer(x)})};
  if (kind == &spatial::kAvgPool) return pool(writer, node);
  if (kind != &spatial::kConv && kind != &spatial::kConvInputGradient &&
      kind != &spatial::kConvKernelGradient)
    return {};
  const auto conv = spatial::Convolution::of(node.attributes);
  if (kind == &spatial::kConv)
    return {convolution(writer, x, node.inputs[1], conv.slides, conv.groups)};
  if (kind == &spatial::kConvInputGradient) return {transposed_convolution(writer, node, conv)};
  return conv.groups == 1 ? Names{kernel_gradient(writer, node, conv.slides)} : Names();
}

}  // namespace croton::onnx
