// Operators on quantised tensors, each as quantize(operation(dequantize(x))). The graph keeps that
// form, so it can be exported again, and quantization::in_integers computes it on the integers.

#include "operators/quantized.hpp"

namespace croton::onnx {
namespace {

/// An input that its scale and its zero point follow.
Tensor operand(Call& call, int input, std::int64_t axis = -1) {
  return dequantized(call, input, input + 1, input + 2, axis);
}

/// The zero point follows the scale. Without it, the result has the type of input 0.
Values result(Call& call, const Tensor& reals, int scale) {
  return {quantized(reals, call[scale], zero_point(call, scale + 1, integers(call, 0).dtype()))};
}

/// A bias counts in the steps of the sums, which are the product of two scales.
Tensor bias_of(const Tensor& steps, const Tensor& scale, const Tensor& other_scale) {
  return dequantized(steps, scale * other_scale, ir::zeros_of({steps.dtype(), {}}), -1);
}

Values convolution(Call& call) {
  Tensor y = convolve(call, operand(call, 0, 1), operand(call, 3, 0));
  if (call.has(8))
    y = y + per_channel(bias_of(call.with_rank(8, 1), call.wide(1), call.wide(4)), y);
  return result(call, y, 6);
}

Values general_product(Call& call) {
  const int a_depth = call.flag("transA") ? 0 : 1;
  const int b_depth = call.flag("transB") ? 1 : 0;
  const double alpha = call.real("alpha", 1);
  const Tensor a = call.with_rank(0, 2);
  const Tensor scale = alpha == 1 ? call.scalar(1) : call.scalar(1) * alpha;
  call.with_rank(3, 2);
  Tensor y = tensordot(dequantized(a, scale, zero_point(call, 2, a.dtype()), 0),
                       operand(call, 3, 1 - b_depth), {a_depth}, {b_depth});
  if (call.has(6)) {
    const Tensor steps = broadcast_to(call[6], call[6].ndim() > 1 ? y.shape() : Shape{y.shape(1)});
    y = y + bias_of(steps, scale, call[4]);
  }
  return call.has(7) ? result(call, y, 7) : Values{y};
}

Tensor with_bias(Call& call, const Tensor& y, int input) {
  return call.has(input) ? y + broadcast_to(call.wide(input), y.shape()) : y;
}

Values dynamic_product(Call& call) {
  const Tensor y = matmul(rounded_by_range(call.wide(0)), operand(call, 1));
  return {call.narrowed(with_bias(call, y, 4))};
}

Values product_to_float(Call& call) {
  const Tensor y = matmul(dequantized(call, 0, 2, 4, -2), dequantized(call, 1, 3, 5));
  return {ir::cast(with_bias(call, y, 6), call[2].dtype())};
}

/// The float operator has the same name, without this prefix, and the same attributes.
Tensor in_floats(Call& call, const Values& inputs) {
  return call.translate_as(call.op().substr(std::string_view("QLinear").size()), inputs)[0].tensor;
}

Values unary(Call& call) { return result(call, in_floats(call, {operand(call, 0)}), 3); }

Values binary(Call& call) {
  return result(call, in_floats(call, {operand(call, 0), operand(call, 3)}), 6);
}

Values pool(Call& call) {
  if (!call.flag("channels_last")) return unary(call);
  const int last = call.with_rank_at_least(0, 3).ndim() - 1;
  const Tensor y = in_floats(call, {ir::move_axis(operand(call, 0), last, 1)});
  return result(call, ir::move_axis(y, 1, last), 3);
}

Values soft_maximum(Call& call) {
  const Tensor x = operand(call, 0);
  const int axis = call.axis(-1, x.ndim());
  const int end = call.integer("opset") >= 13 ? axis + 1 : x.ndim();
  return result(call, softmax(x, {ir::axis_range(axis, end)}), 3);
}

Values concatenation(Call& call) {
  Values parts{operand(call, 2)};
  for (int input = 5; input < call.input_count(); input += 3)
    parts.emplace_back(operand(call, input));
  return {quantized(in_floats(call, parts), call[0], call[1])};
}

Values selection(Call& call) {
  return {quantized(where(call[0], operand(call, 1), operand(call, 4)), call[7], call[8])};
}

/// Whether each key counts, from the lengths of the sequences or from a mask of two or three axes.
Tensor counted_keys(const Tensor& mask, const Shape& scores) {
  const char* message = "the mask must match the batch, the queries and the keys";
  if (mask.ndim() == 1)
    return ir::iota({scores[3]}) < along(ir::conform(mask, {scores[0]}, message), 0, 4);
  const Shape shape =
      mask.ndim() == 2 ? Shape{scores[0], scores[3]} : Shape{scores[0], scores[2], scores[3]};
  return ir::broadcast(ir::conform(mask, shape, message) > 0, scores,
                       mask.ndim() == 2 ? std::vector{0, 3} : std::vector{0, 2, 3});
}

Values self_attention(Call& call) {
  const Shape shape = call.with_rank(0, 3).shape();
  const Tensor projected =
      with_bias(call, matmul(dequantized(call, 0, 3, 6), dequantized(call, 1, 4, 7)), 2);
  const std::int64_t heads = call.positive("num_heads");
  const Size width = projected.shape(-1) / 3 / heads;
  Tensors parts = unstack(
      ir::permute(reshape(projected, {shape[0], shape[1], 3, heads, width}), {2, 0, 3, 1, 4}));
  for (int i = 1; i < 3 && call.has(8); ++i)
    parts[i] = concat({call.with_rank(8, 5)[Size(i - 1)], parts[i]}, {2});
  const double stated = call.real("scale", 0);
  Tensor scores = matmul(parts[0], matrix_transpose(parts[1]));
  scores = stated != 0 ? scores * stated : scores / sqrt(ir::cast(ir::size_value(width), float32));
  const double penalty = call.real("mask_filter_value", -10000);
  if (call.has(5)) scores = where(counted_keys(call[5], scores.shape()), scores, scores + penalty);
  if (call.flag("unidirectional")) {
    const Shape matrix = ir::part(scores.shape(), 2);
    const Tensor ahead = ir::iota(matrix, 1) - ir::iota(matrix, 0);
    scores = where(ahead <= matrix[1] - matrix[0], scores, -HUGE_VAL);
  }
  const Tensor y = swapaxes(matmul(softmax(scores), parts[2]), 1, 2);
  const DType dtype = call[3].dtype();
  return {ir::cast(ir::reshape(y, {shape[0], shape[1], width * heads}), dtype),
          ir::cast(stack({parts[1], parts[2]}), dtype)};
}

Values normalized_embedding(Call& call) {
  // The five tables are followed by the mask, by their scales and by their zero points.
  const auto table = [&](int input) { return dequantized(call, input, input + 6, input + 11); };
  const Tensor words = call.with_rank(0, 2);
  Tensor sum_of_rows = take(table(2), words, {0}) + take(table(3), ir::iota({words.shape(1)}), {0});
  if (call.has(1)) sum_of_rows = sum_of_rows + take(table(4), call[1], {0});
  const ReduceOptions each_row{.axis = -1, .keepdims = true};
  const Tensor centred = sum_of_rows - mean(sum_of_rows, each_row);
  const Tensor deviation = sqrt(mean(square(centred), each_row) + call.real("epsilon", 1e-12F));
  const Tensor mask = call.has(7) ? call.with_rank(7, 2) : zeros_like(words);
  return {centred / deviation * table(5) + table(6), ir::cast(sum(mask == 1, {.axis = 1}), int32)};
}

constexpr Operator kOperators[] = {
    {"QLinearConv", 10, convolution},
    {"QLinearMatMul", 10,
     [](Call& call) { return result(call, matmul(operand(call, 0, -2), operand(call, 3)), 6); }},
    {"com.microsoft.DynamicQuantizeMatMul", 1, dynamic_product},
    {"com.microsoft.MatMulIntegerToFloat", 1, product_to_float},
    {"com.microsoft.QAttention", 1, self_attention,
     "No rotary embedding, and no shared buffer for the past. A mask of one axis holds lengths."},
    {"com.microsoft.QEmbedLayerNormalization", 1, normalized_embedding},
    {"com.microsoft.QGemm", 1, general_product},
    {"com.microsoft.QLinearAdd", 1, binary},
    {"com.microsoft.QLinearAveragePool", 1, pool},
    {"com.microsoft.QLinearConcat", 1, concatenation},
    {"com.microsoft.QLinearGlobalAveragePool", 1, pool},
    {"com.microsoft.QLinearLeakyRelu", 1, unary},
    {"com.microsoft.QLinearMul", 1, binary},
    {"com.microsoft.QLinearSigmoid", 1, unary},
    {"com.microsoft.QLinearSoftmax", 1, soft_maximum},
    {"com.microsoft.QLinearWhere", 1, selection},
};

}  // namespace

Operators quantized_layer_operators() { return kOperators; }

}  // namespace croton::onnx
