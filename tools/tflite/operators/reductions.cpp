// Operators that combine the elements along some axes.

#include "tflite/import/call.hpp"

namespace croton::tflite {
namespace {

template <class Options, Tensor (*kFunction)(const Operand&, const Options&)>
Tensors reduced(const Call& call) {
  const Tensor x = call[0];
  const Options options{.axis = call.axes(1, x.ndim()), .keepdims = call.flag("keep_dims")};
  return {kFunction(x, options).astype(x.dtype())};
}

template <Tensor (*kFunction)(const Operand&, ArgExtremeOptions)>
Tensors position(const Call& call) {
  return {kFunction(call.stored(0), {.axis = call.axis(1)}).astype(call.result().dtype)};
}

Tensors largest(const Call& call) {
  const auto [values, indices] = top_k(call[0], call.size(1));
  return {values, indices.astype(call.result(call.output_count() - 1).dtype)};
}

/// A negative number drops its row, and a segment without rows is the operation's finite identity.
template <Tensor (IndexedTensor::*kCombine)(const Operand&) const, int kSignOfIdentity>
Tensors by_segment(const Call& call) {
  const Tensor x = call[0];
  const Tensor& segments = call.stored(1);
  const Size count = call.size(2);
  if (x.dtype() != float32 && x.dtype() != int32) throw Error("it takes float32 or int32");
  const double identity = kSignOfIdentity * (x.dtype() == float32 ? finfo(float32).max : 0x1p31);
  const Shape shape =
      ir::joined({count + 1}, ir::part(x.shape(), std::min(segments.ndim(), x.ndim())));
  const Tensor start = full(shape, Array::scalar(identity).astype(x.dtype()));
  return {(start.at(where(segments < 0, count, segments)).*kCombine)(x)[Slice{.stop = count}]};
}

Tensors running_sum(const Call& call) {
  const int axis = call.axis(1);
  const auto turned = [&](const Tensor& x) { return call.flag("reverse") ? flip(x, {axis}) : x; };
  const Tensor x = turned(call[0]);
  const Tensor sums = cumulative_sum(
      x, {.axis = axis, .dtype = x.dtype(), .include_initial = call.flag("exclusive")});
  return {turned(ir::slice(sums, ir::Region::whole(x.shape())))};
}

Tensors probabilities(const Call& call) {
  const double beta = call.number("beta");
  return {softmax(beta == 1 ? call[0] : call[0] * beta)};
}

Tensors log_probabilities(const Call& call) { return {log_softmax(call[0])}; }

Tensors l2_normalization(const Call& call) {
  constexpr double kLeastNorm = 1e-6;
  const Tensor x = call[0];
  return {
      call.activated(x / maximum(sqrt(sum(x * x, {.axis = -1, .keepdims = true})), kLeastNorm))};
}

Tensors local_response_normalization(const Call& call) {
  const Tensor x = call.of_rank(0, 4);
  const Size radius = minimum(x.shape(3), Size(call.integer("radius")));
  const Tensor squares = pad(x * x, {{0, 0}, {0, 0}, {0, 0}, {radius, radius}});
  const Tensor sums = sum(sliding_window_view(squares, {radius * 2 + 1}, {3}), {.axis = -1});
  return {x * pow(call.number("bias") + call.number("alpha") * sums, -call.number("beta"))};
}

constexpr Row kRows[] = {
    {"ARG_MAX", position<argmax>},
    {"ARG_MIN", position<argmin>},
    {"CUMSUM", running_sum},
    {"L2_NORMALIZATION", l2_normalization},
    {"LOCAL_RESPONSE_NORMALIZATION", local_response_normalization},
    {"LOG_SOFTMAX", log_probabilities},
    {"MEAN", reduced<ReduceOptions, mean>},
    {"REDUCE_ALL", reduced<ReduceOptions, all>},
    {"REDUCE_ANY", reduced<ReduceOptions, any>},
    {"REDUCE_MAX", reduced<ReduceOptions, max>},
    {"REDUCE_MIN", reduced<ReduceOptions, min>},
    {"REDUCE_PROD", reduced<SumOptions, prod>},
    {"SOFTMAX", probabilities},
    {"SUM", reduced<SumOptions, sum>},
    {"TOPK_V2", largest},
    {"UNSORTED_SEGMENT_MAX", by_segment<&IndexedTensor::max, -1>},
    {"UNSORTED_SEGMENT_MIN", by_segment<&IndexedTensor::min, 1>},
    {"UNSORTED_SEGMENT_SUM", by_segment<&IndexedTensor::add, 0>},
};

}  // namespace

std::span<const Row> reduction_rows() { return kRows; }

}  // namespace croton::tflite
