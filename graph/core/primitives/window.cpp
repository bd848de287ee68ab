// A view of overlapping windows, on which convolution and pooling are built.

#include "croton/operators.hpp"
#include "ir/build.hpp"
#include "primitives/core.hpp"
#include "primitives/elements.hpp"

namespace croton::ir {
namespace {

/// Longer windows are added back by a scatter, which takes less code.
constexpr std::int64_t kLongestUnrolled = 8;

Arrays evaluate_window(const Evaluation& evaluation) {
  const Window window = window_of(evaluation.node);
  runtime::Extents strides = runtime::dense_strides(evaluation.inputs[0].shape());
  strides.push_back(wrapping_product(strides[window.axis], window.dilation));
  strides[window.axis] = wrapping_product(strides[window.axis], window.stride);
  return read_placed(evaluation, {0, strides});
}

Tensors reverse_window(Reverse& reverse) {
  const Window window = window_of(reverse.node);
  const Tensor cotangent = reverse.cotangent();
  const int last = reverse.input().ndim();
  Tensor sum = zeros_of(type_of(reverse.input()));
  reverse.raise_zeros(Zeros::unused);
  if (window.length.is_static() && window.length.value() <= kLongestUnrolled) {
    for (std::int64_t i = 0; i < window.length.value(); ++i) {
      const Region region =
          Region::along(sum.shape(), window.axis, i * window.dilation, window.count, window.stride);
      const Tensor values = slice(cotangent, Region::along(cotangent.shape(), last, i, 1));
      sum = insert(sum, reshape(values, region.shape), region, &kAdd);
    }
    return {sum};
  }
  const Tensor values = move_axis(cotangent, last, window.axis + 1);
  const Shape shape = part(values.shape(), 0, window.axis + 2);
  Tensors indices;
  for (const int axis : axis_range(window.axis)) indices.push_back(iota(shape, axis));
  indices.push_back(iota(shape, window.axis) * window.stride +
                    iota(shape, window.axis + 1) * window.dilation);
  return {scatter(sum, values, indices, &kAdd)};
}

}  // namespace

const Primitive kWindow{.name = "window",
                        .op = Op::window,
                        .evaluate = evaluate_window,
                        .reverse = reverse_window,
                        .batch = batch_by_shifting_axes,
                        .read = Typed::read<Sliding>};
const Savable kSavable{&kWindow};

Window window_of(const Node& node) {
  const auto [axis, stride, dilation] = node.get<Sliding>();
  const Shape& shape = node.types[0].shape;
  return {axis, shape[axis], shape.back(), stride, dilation};
}

Tensor window(const Tensor& x, const Window& window) {
  Shape shape = joined(x.shape(), {window.length});
  shape[window.axis] = window.count;
  return make_node(kWindow, {x}, {Sliding{window.axis, window.stride, window.dilation}},
                   {x.dtype(), std::move(shape)});
}

}  // namespace croton::ir
