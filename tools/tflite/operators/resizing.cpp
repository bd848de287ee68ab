// Resizing images. Positions are rounded as TFLite's kernels round them, since a position that
// lands on the other side of an edge reads another pixel.

#include "ir/coerce.hpp"
#include "tflite/import/call.hpp"

namespace croton::tflite {
namespace {

/// The int8 kernel has positions with so many bits after the point.
constexpr int kFractionBits = 10;

/// One spatial axis.
struct Resize {
  Resize(const Call& call, int which) : axis(which), length(call.of_rank(0, 4).shape(which)) {
    const Shape sizes = call.sizes(1);
    if (sizes.size() != 2) throw Error("it needs a height and a width");
    count = sizes[axis - 1];
    if (ir::provably_nonnegative(-count) || length == 0)
      throw Error("its images must not be empty");
    // Corners are aligned only if there are two of them.
    const Size corner = call.flag("align_corners") ? minimum(count - 1, Size(1)) : Size(0);
    from = length - corner;
    to = count - corner;
  }

  Tensor places(DType dtype) const { return arange(count, dtype); }
  Tensor step() const { return constant(from, float32) / constant(to, float32); }

  /// For a vector of places, which are clamped to the axis.
  Tensor elements(const Tensor& x, const Tensor& at) const {
    const Shape shape = ir::joined(ir::part(x.shape(), 0, axis), {count});
    Tensors coordinates;
    for (const int each : ir::axis_range(axis)) coordinates.push_back(ir::iota(shape, each));
    coordinates.push_back(ir::broadcast(clip(at.astype(int64), 0, length - 1), shape, {axis}));
    return ir::gather(x, coordinates);
  }
  Tensor along(const Tensor& vector) const {
    return expand_dims(vector, ir::axis_range(1, 4 - axis));
  }

  int axis;
  Size length;
  Size count;
  /// `to` results cover as much as `from` inputs.
  Size from;
  Size to;
};

Tensors nearest(const Call& call) {
  Tensor x = call[0];
  for (const int axis : {2, 1}) {
    const Resize resize(call, axis);
    const Tensor at =
        (resize.places(float32) + (call.flag("half_pixel_centers") ? 0.5 : 0)) * resize.step();
    x = resize.elements(x, call.flag("align_corners") ? at + 0.5 : at);
  }
  return {x};
}

Tensor bilinear_in_fixed_point(const Call& call) {
  constexpr int kOne = 1 << kFractionBits;
  const quantization::Grid grid = grid_of(call.slot(0));
  Tensor x = grid.quantize(call[0]).astype(int32);
  for (const int axis : {2, 1}) {
    const Resize resize(call, axis);
    const Size step = (resize.from * kOne + resize.to / 2) / resize.to;
    const Size first = call.flag("half_pixel_centers") ? step / 2 - kOne / 2 : Size(0);
    const Tensor at = maximum(resize.places(int64) * step + first, 0);
    const Tensor below = floor_divide(at, kOne);
    const Tensor share = resize.along((at - below * kOne).astype(int32));
    x = resize.elements(x, below) * (kOne - share) + resize.elements(x, below + 1) * share;
  }
  // Halves go away from 0.
  return grid.dequantize(
      ((x + kOne * kOne / 2 - (x < 0).astype(int32)) >> (2 * kFractionBits)).astype(int8));
}

Tensors bilinear(const Call& call) {
  if (call.stored(0).dtype() == int8 && call.slot(0).is_quantized())
    return {bilinear_in_fixed_point(call)};
  Tensor x = call[0];
  for (const int axis : {2, 1}) {
    const Resize resize(call, axis);
    const double half = call.flag("half_pixel_centers") ? 0.5 : 0;
    const Tensor at = maximum((resize.places(float32) + half) * resize.step() - half, 0);
    const Tensor share = resize.along(at - floor(at));
    x = resize.elements(x, floor(at)) * (1 - share) + resize.elements(x, ceil(at)) * share;
  }
  return {x};
}

constexpr Row kRows[] = {{"RESIZE_BILINEAR", bilinear}, {"RESIZE_NEAREST_NEIGHBOR", nearest}};

}  // namespace

std::span<const Row> resizing_rows() { return kRows; }

}  // namespace croton::tflite
