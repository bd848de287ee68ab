// Convolutions, pooling and products. TFLite has the channels last, and Croton's functions second.

#include "ir/coerce.hpp"
#include "tflite/import/call.hpp"

namespace croton::tflite {
namespace {

/// A transposed convolution is built from a product for each phase of its strides.
constexpr std::int64_t kMostPhases = 1024;

Tensor channels_first(const Tensor& x) { return ir::move_axis(x, x.ndim() - 1, 1); }
Tensor channels_last(const Tensor& x) { return ir::move_axis(x, 1, x.ndim() - 1); }

/// Options such as stride_h and stride_w.
PerAxis per_axis(const Call& call, const std::string& option, int rank, int otherwise = 0) {
  Integers values;
  for (const char* axis : {"_d", "_h", "_w"})
    values.push_back(call.integer(option + axis, otherwise));
  return ir::part(values, 3 - rank);
}

Padding padding_of(const Call& call) { return call.flag("padding") ? "valid" : "same"; }

/// Kernels ignore the scale that an int32 bias states, and take it for that of their sums.
Tensor bias_of(const Call& call, std::size_t data, std::size_t bias) {
  const Tensor& stored = call.stored(bias);
  const Slot& weights = call.slot(1);
  if (stored.dtype() != int32 || call.slot(data).scaling.scales.size() != 1 ||
      !weights.is_quantized())
    return ravel(call.weight(bias, stored.ndim()));
  std::vector<double> scales = weights.scaling.scales;
  if (scales.size() > 1 && stored.size() != scales.size())
    throw Error("its weights need one scale, or one for each output");
  for (double& scale : scales) scale *= call.slot(data).scaling.scales[0];
  return quantization::Grid::of(scales, {0}, int32, 0).dequantize(ravel(stored));
}

/// For sums with the channels last.
Tensors finished(const Call& call, const Tensor& sums, std::size_t data = 0, std::size_t bias = 2) {
  if (!call.has(bias)) return {call.activated(sums)};
  const Tensor offsets = ir::conform(bias_of(call, data, bias), {sums.shape(-1)},
                                     "its bias needs one value per output");
  return {call.activated(sums + offsets)};
}

Tensors convolved(const Call& call, const Tensor& x, const Tensor& kernel) {
  const int rank = x.ndim() - 2;
  if (!x.shape(-1).is_static() || !kernel.shape(1).is_static() || kernel.shape(1) == 0)
    throw Error("it needs a fixed number of channels");
  return finished(call, channels_last(conv(channels_first(x), kernel,
                                           {.stride = per_axis(call, "stride", rank),
                                            .padding = padding_of(call),
                                            .dilation = per_axis(call, "dilation", rank, 1),
                                            .groups = (x.shape(-1) / kernel.shape(1)).value()})));
}

Tensors conv_2d(const Call& call) {
  return convolved(call, call.of_rank(0, 4), channels_first(call.weight(1, 4)));
}

Tensors conv_3d(const Call& call) {
  return convolved(call, call.of_rank(0, 5), ir::permute(call.weight(1, 5), {4, 3, 0, 1, 2}));
}

Tensors depthwise_conv_2d(const Call& call) {
  return convolved(call, call.of_rank(0, 4), ir::permute(call.weight(1, 4), {3, 0, 1, 2}));
}

/// Its padding is that of the convolution from the result's size back to the input's.
Tensors transpose_conv(const Call& call) {
  const Shape wanted = call.sizes(0);
  const Tensor x = channels_first(call.of_rank(2, 4));
  const Tensor kernel = ir::permute(call.weight(1, 4), {3, 0, 1, 2});
  const PerAxis stride = per_axis(call, "stride", 2);
  if (wanted.size() != 4) throw Error("its result must have 4 axes");
  if (std::ranges::min(stride.values) < 1 || stride.values[0] * stride.values[1] > kMostPhases)
    throw Error(
        fmt::format("its strides must be positive, with a product of at most {}", kMostPhases));
  std::vector<std::pair<std::int64_t, std::int64_t>> cuts;
  Integers extra;
  for (const int axis : {0, 1}) {
    const Size reach = (x.shape(2 + axis) - 1) * stride.values[axis] + kernel.shape(2 + axis);
    const Size excess = reach - wanted[1 + axis];
    if (!excess.is_static()) throw Error("the size of its result must follow that of its input");
    const std::int64_t cut = std::max<std::int64_t>(excess.value(), 0);
    const std::int64_t before = call.flag("padding") ? 0 : cut / 2;
    cuts.emplace_back(before, cut - before);
    extra.push_back(cut - excess.value());
  }
  const Tensor sums =
      conv_transpose(x, kernel, {.stride = stride, .padding = cuts, .output_padding = extra});
  return finished(call, channels_last(sums), 2, 3);
}

Tensor averaged(const Call& call, const Tensor& x) {
  return channels_last(avg_pool(channels_first(x), per_axis(call, "window", 2),
                                {.stride = per_axis(call, "stride", 2),
                                 .padding = padding_of(call),
                                 .count_include_pad = false}));
}

Tensors average_pool_2d(const Call& call) {
  return {call.activated(averaged(call, call.of_rank(0, 4)))};
}

Tensors l2_pool_2d(const Call& call) {
  return {call.activated(sqrt(averaged(call, square(call.of_rank(0, 4)))))};
}

Tensors max_pool_2d(const Call& call) {
  const Tensor largest =
      max_pool(channels_first(call.of_rank(0, 4)), per_axis(call, "window", 2),
               {.stride = per_axis(call, "stride", 2), .padding = padding_of(call)});
  return {call.activated(channels_last(largest))};
}

Tensors fully_connected(const Call& call) {
  if (call.flag("weights_format")) throw Error("shuffled weights are not supported");
  const Tensor weights = call.weight(1, 2);
  Tensor x = call[0];
  if (!call.flag("keep_dims") && (x.ndim() != 2 || x.shape(1) != weights.shape(1)))
    x = reshape(x, {-1, weights.shape(1)});
  return finished(call, tensordot(x, weights, {-1}, {1}));
}

/// With an axis for the batch in both operands, which tells its rounding from FULLY_CONNECTED's.
Tensors batch_matmul(const Call& call) {
  const Tensor a = call.flag("transpose_a") ? matrix_transpose(call[0]) : call[0];
  const Tensor b = call.flag("transpose_b") ? matrix_transpose(call[1]) : call[1];
  if (a.ndim() < 2 || b.ndim() < 2) throw Error("its operands must have at least 2 axes");
  if (!call.result().is_quantized()) return {matmul(a, b)};
  const auto leading = [](const Tensor& x) { return ir::part(x.shape(), 0, x.ndim() - 2); };
  const Shape batch = broadcast_shapes({leading(a), leading(b)});
  const auto stacked = [&](const Tensor& x) {
    const Shape matrix = ir::part(x.shape(), x.ndim() - 2);
    return ir::reshape(broadcast_to(x, ir::joined(batch, matrix)),
                       ir::joined({ir::product(batch)}, matrix));
  };
  return {reshape(einsum("bik,bkj->bij", {stacked(a), stacked(b)}),
                  ir::joined(batch, {a.shape(-2), b.shape(-1)}))};
}

constexpr Row kRows[] = {
    {"AVERAGE_POOL_2D", average_pool_2d},
    {"BATCH_MATMUL", batch_matmul},
    {"CONV_2D", conv_2d},
    {"CONV_3D", conv_3d},
    {"DEPTHWISE_CONV_2D", depthwise_conv_2d},
    {"FULLY_CONNECTED", fully_connected},
    {"L2_POOL_2D", l2_pool_2d},
    {"MAX_POOL_2D", max_pool_2d},
    {"TRANSPOSE_CONV", transpose_conv},
};

}  // namespace

std::span<const Row> layer_rows() { return kRows; }

}  // namespace croton::tflite
