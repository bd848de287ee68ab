#include "layouts/convolutions.hpp"

#include "algebra/narrow_products.hpp"
#include "croton/elementwise.hpp"
#include "ir/coerce.hpp"
#include "plan/matrix_units.hpp"
#include "rules/rewrite_log.hpp"
#include "weights/weights.hpp"

namespace croton::passes {

using namespace ir;
using spatial::Convolution;
using spatial::Slide;

namespace {

/// More taps than this stay a loop.
constexpr std::int64_t kMostUnrolledTaps = 49;
/// In a longer sum, the additions would wait for each other.
constexpr std::int64_t kTapsPerSum = 9;
/// Fewer channels would leave most of a vector idle.
constexpr std::int64_t kFewestChannels = 8;

int rank_of(const Convolution& conv) { return static_cast<int>(conv.slides.size()); }
Shape lengths_of(const Convolution& conv) { return spatial::each(conv.slides, &Slide::length); }
bool is_at_least(const Size& size, std::int64_t least) {
  return size.is_static() && size.value() >= least;
}

/// With one channel per group there is nothing for a matrix unit, so each tap is elementwise work
/// on a shifted view. That fuses with its neighbours, in whichever layout they have.
Tensor depthwise_by_taps(const Node& node, const Convolution& conv) {
  const Shape lengths = lengths_of(conv);
  const bool is_for_kernel = node.primitive == &spatial::kConvKernelGradient;
  const Shape& kernel = is_for_kernel ? node.types[0].shape : node.inputs[1].shape();
  if (conv.groups == 1 || kernel[0] != conv.groups || kernel[1] != 1 || !is_static(lengths) ||
      product(lengths).value() > kMostUnrolledTaps)
    return {};
  const std::int64_t taps = product(lengths).value();
  const bool is_flipped = node.primitive == &spatial::kConvInputGradient;
  const std::optional<spatial::Slides> found = is_flipped ? reversed(conv.slides) : conv.slides;
  if (!found) return {};
  const spatial::Slides& slides = *found;

  // Narrow operands are widened as they are read.
  const DType dtype = working_type(node.types[0].dtype);
  const auto narrow = [&](const Tensor& x) {
    const Tensor bytes = dtype == int32 ? before_cast(x) : Tensor();
    return bytes.defined() && itemsize(bytes.dtype()) == 1 ? bytes : x;
  };
  const Tensor source = spatial::padded(narrow(node.inputs[0]), slides);
  const auto shifted = [&](std::int64_t tap) {
    return cast(slice(source, spatial::tap_region(source.shape(), slides, tap)), dtype);
  };
  const Size& channels = kernel[0];
  Tensors sums;
  if (is_for_kernel) {
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      const Tensor terms = map(*conv.product, {shifted(tap), cast(node.inputs[1], dtype)});
      sums.push_back(reshape(reduce(kAdd, terms, other_axes({1}, terms.ndim())), {channels, 1}));
    }
    return cast(reshape(concatenate(sums, 1), kernel), node.types[0].dtype);
  }
  // One table, in which each tap's weights are consecutive, takes only one register to reach.
  const Tensor table =
      reshape(move_axis(narrow(node.inputs[1]), 0, rank_of(conv) + 1), {taps * channels});
  for (std::int64_t tap = 0; tap < taps; ++tap) {
    const Size first = (is_flipped ? taps - 1 - tap : tap) * channels;
    const Tensor weights = slice(table, Region::along(table.shape(), 0, first, channels));
    const Tensor values = shifted(tap);
    const Tensor term =
        map(*conv.product, {values, cast(broadcast(weights, values.shape(), {1}), dtype)});
    if (tap % kTapsPerSum == 0) {
      sums.push_back(term);
    } else {
      sums.back() = map(kAdd, {sums.back(), term});
    }
  }
  Tensor total = sums[0];
  for (const Tensor& sum : part(sums, 1)) total = map(kAdd, {total, sum});
  return cast(total, node.types[0].dtype);
}

/// A strided input gradient is a product for each phase of the stride, and phases with equally many
/// taps share one. With few channels only all of them together fill a vector, so the kernel is
/// padded to whole strides. The product is a masked one, since those zeros must not meet an
/// infinity.
Tensor with_equal_phases(const Node& node, Convolution conv) {
  const Tensor& kernel = node.inputs[1];
  if (node.primitive != &spatial::kConvInputGradient || !is_floating(kernel.dtype()) ||
      !is_static(kernel.shape()) || is_at_least(kernel.shape(1), kFewestChannels))
    return {};
  Shape shape = part(kernel.shape(), 0, 2);
  for (Slide& slide : conv.slides) {
    const Size more = slide.dilation == 1 && is_at_least(slide.length, slide.stride)
                          ? -slide.length % slide.stride
                          : 0;
    slide.after = slide.after + more;
    shape.push_back(slide.length = slide.length + more);
  }
  if (shape == kernel.shape()) return {};
  conv.product = &kMaskedChain;
  return conv.input_gradient(node.inputs[0], insert(zeros_of({kernel.dtype(), shape}), kernel,
                                                    Region::whole(kernel.shape())));
}

/// The same convolution with as many groups made one as fit a panel. Zeros keep them apart, so the
/// product is a masked one.
Tensor with_wide_groups(const Node& node, Convolution conv) {
  const bool is_of_bytes = multiplies_bytes(node);
  const Tensor kernel = is_of_bytes ? before_cast(node.inputs[1]) : node.inputs[1];
  if (!kernel.shape(0).is_static()) return conv.output(node.inputs[0], node.inputs[1]);
  const std::int64_t outputs = kernel.shape(0).value();
  const std::int64_t each = outputs / conv.groups;
  // A group of one output needs no matrix unit.
  std::int64_t merged = each > 1 ? panel_width(kernel.dtype()) / each : 1;
  while (merged > 1 && conv.groups % merged != 0) --merged;
  if (merged <= 1) return conv.output(node.inputs[0], node.inputs[1]);
  const Array places = Array::empty(int64, {outputs});
  for (std::int64_t i = 0; i < outputs; ++i)
    static_cast<std::int64_t*>(places.data())[i] = i / each % merged;
  Tensors blocks;
  for (std::int64_t i = 0; i < merged; ++i)
    blocks.push_back(where(broadcast(constant_node(places) == i, kernel.shape(), {0}), kernel, 0));
  conv.groups /= merged;
  if (is_floating(kernel.dtype())) conv.product = &kMaskedChain;
  return conv.output(node.inputs[0], cast(concatenate(blocks, 1), node.types[0].dtype));
}

Tensor with_channels_last(const Node& node, const Convolution& conv) {
  const Shape& shape = node.types[0].shape;
  if (!is_at_least(shape[1], kFewestChannels) && !multiplies_bytes(node)) return {};
  const Tensor widened = with_wide_groups(node, conv);
  const Node& wide = node_of(widened);
  const Tensor plain = wide.primitive->decompose(wide.inputs, wide.attributes)[0];

  const Node& product = node_of(op_of(plain) == Op::reshape ? node_of(plain).inputs[0] : plain);
  Labels labels = labels_of(product);
  std::rotate(labels.result.begin() + 1, labels.result.end() - rank_of(conv), labels.result.end());
  const Tensor result =
      contract(product.inputs[0], product.inputs[1], labels, *product.attributes.scalar);
  return channels_first(reshape(result, joined(joined({shape[0]}, part(shape, 2)), {shape[1]})));
}

/// What the processor and the caller allow.
struct Freedom {
  bool saves_memory = false;
  bool has_bfloat16_unit = false;
};

Tensor scheduled(const Node& node, bool has_fixed_kernel, const Freedom& freedom) {
  const Convolution conv = Convolution::of(node.attributes);
  const Type& type = node.types[0];
  Tensor result = noted("taps-as-maps", depthwise_by_taps(node, conv));
  if (result.defined()) return result;
  if (type.dtype == bfloat16 && !freedom.has_bfloat16_unit) {
    // Only weights that are stored as halves gain by staying so, and less than by Winograd's
    // method.
    const NodePtr wide =
        new_node(*node.primitive, {cast(node.inputs[0], float32), cast(node.inputs[1], float32)},
                 node.attributes, {{float32, type.shape}});
    if (!has_fixed_kernel || is_rounded_from_floats(node.inputs[1])) {
      result = scheduled(*wide, has_fixed_kernel, freedom);
      return cast(result.defined() ? result : output_of(wide), bfloat16);
    }
    if (!freedom.saves_memory) result = noted("winograd", by_winograd(*wide, true));
    if (result.defined()) return cast(result, bfloat16);
  }
  if (!freedom.saves_memory && (type.dtype == float32 || type.dtype == float64))
    result = noted("winograd", by_winograd(node, has_fixed_kernel));
  if (!result.defined()) result = noted("equal-phases", with_equal_phases(node, conv));
  const bool prefers_channels =
      has_fixed_kernel || (node.primitive == &spatial::kConv && multiplies_bytes(node));
  return result.defined() || !prefers_channels
             ? result
             : noted("channels-last", with_channels_last(node, conv));
}

}  // namespace

std::optional<spatial::Slides> reversed(spatial::Slides slides) {
  for (Slide& slide : slides) {
    const Size before = slide.span() - 1 - slide.before;
    const Size after = slide.span() - 1 - slide.after;
    if (slide.stride != 1 || !provably_nonnegative(before) || !provably_nonnegative(after))
      return std::nullopt;
    slide = {slide.count, before, after, slide.size, slide.length, 1, slide.dilation};
  }
  return slides;
}

Graph schedule_convolutions(const Graph& graph, const Tensors& sources, bool saves_memory,
                            bool has_bfloat16_unit) {
  if (!has_any(graph, {Op::composite})) return graph;
  const NodeSet fixed = fixed_nodes(topological_order(graph), sources);
  return rewrite(graph, [&](const NodePtr& node, const NodePtr& original) -> Tensors {
    const bool is_forward = node->primitive == &spatial::kConv;
    const DType dtype = node->types.empty() ? bool_ : node->types[0].dtype;
    if ((!is_forward && node->primitive != &spatial::kConvInputGradient &&
         node->primitive != &spatial::kConvKernelGradient) ||
        (!is_floating(dtype) && dtype != int32) || dtype == float16 ||
        fixed.contains(original.get()))
      return {};
    const bool has_fixed_kernel = is_forward && fixed.contains(&node_of(original->inputs[1]));
    const Tensor result = scheduled(*node, has_fixed_kernel, {saves_memory, has_bfloat16_unit});
    return result.defined() ? Tensors{result} : Tensors();
  });
}

}  // namespace croton::passes
