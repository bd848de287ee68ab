// Attention and losses.

#include "operators/common.hpp"

namespace croton::onnx {
namespace {

/// [batch, heads, positions, features], from that or from [batch, positions, heads * features].
Tensor with_heads(Call& call, const Tensor& x, const char* attribute) {
  if (x.ndim() == 4) {
    call.ignore({attribute});
    return x;
  }
  if (x.ndim() != 3) ir::fail<ShapeError>("needs 3 or 4 axes, not {}", ir::describe(x));
  const std::int64_t heads = call.positive(attribute);
  return swapaxes(reshape(x, {x.shape(0), x.shape(1), heads, x.shape(2) / heads}), 1, 2);
}

/// The reverse, if input 0 has its heads joined.
Tensor like_input(Call& call, const Tensor& y) {
  if (call[0].ndim() == 4) return call.narrowed(y);
  return call.narrowed(
      ir::reshape(swapaxes(y, 1, 2), {y.shape(0), y.shape(2), y.shape(1) * y.shape(3)}));
}

/// What the mask adds to the scores, and which keys each query may see. Either may be undefined.
struct Mask {
  Mask(Call& call, const Tensor& scores, const Size& past) {
    const Shape matrix = ir::part(scores.shape(), 2);
    if (call.has(3)) {
      Tensor given = call.with_rank_at_least(3, 1);
      const bool adds = given.dtype() != bool_;
      given = ir::cast(adds ? given : where(given, 0.0, -HUGE_VAL), scores.dtype());
      if (given.shape(-1) != matrix[1] && (call.opset() >= 24 || given.shape(-1) != 1)) {
        PadWidths widths(given.ndim(), {0, 0});
        widths.back().second = matrix[1] - given.shape(-1);
        given = pad(given, widths, {.constant_values = -HUGE_VAL});
      }
      given = broadcast_to(given, scores.shape());
      if (adds) bias = given;
      restrict_to(given != -HUGE_VAL);
    }
    if (call.has(6)) restrict_to(ir::iota({matrix[1]}) < along(call[6], 0, 4));
    if (!call.flag("is_causal")) return;
    // With a cache, the queries come after the keys that it already held.
    const Tensor ahead = ir::iota(matrix, 1) - ir::iota(matrix, 0);
    restrict_to(call.has(6) && !call.has(4) ? ahead <= along(call[6], 0, 4) - matrix[0]
                                            : ahead <= past);
  }

  void restrict_to(const Tensor& keys) { visible = visible.defined() ? visible & keys : keys; }
  /// Selects, since adding minus infinity would let a hidden NaN through.
  Tensor hiding(const Tensor& x, double fill) const {
    return visible.defined() ? where(visible, x, fill) : x;
  }

  Tensor bias;
  Tensor visible;
};

/// The product of [batch, heads, queries, keys] and [batch, heads, keys, features], in which a
/// weight of 0 leaves its value unread.
Tensor weighted_sum(const Tensor& weights, const Tensor& values) {
  const Tensor fitting =
      ir::conform(values, {weights.shape(0), weights.shape(1), weights.shape(3), values.shape(3)},
                  "the values must match the keys");
  const Tensor y =
      ir::contract(weights, fitting, {{0, 1, 2, 3}, {0, 1, 3, 4}, {0, 1, 2, 4}}, ir::kMaskedChain);
  // In that product a value of 0 would also hide a weight that is NaN.
  return where(any(isnan(weights), {.axis = -1, .keepdims = true}), NAN, y);
}

Values attention(Call& call) {
  const Tensor queries = with_heads(call, call.wide(0), "q_num_heads");
  const auto with_past = [&](int input) {
    const Tensor now = with_heads(call, call[input], "kv_num_heads");
    return call.has(input + 3) ? concat({call[input + 3], now}, {2}) : now;
  };
  const Tensor keys = with_past(1);
  const Tensor values = with_past(2);
  const DType dtype = queries.dtype();
  const Shape& shape = queries.shape();
  // Queries that share keys form a group, so that the keys need no copies.
  const auto grouped = [&](const Tensor& x) {
    return reshape(x, {shape[0], keys.shape(1), shape[1] / keys.shape(1) * shape[2], x.shape(3)});
  };
  const auto ungrouped = [&](const Tensor& x) {
    return reshape(x, {shape[0], shape[1], shape[2], x.shape(3)});
  };
  const Tensor scale = call.has_attribute("scale")
                           ? Tensor(Operand(call.real("scale", 1)))
                           : 1 / sqrt(ir::cast(ir::size_value(shape[3]), dtype));
  Tensors stages{ungrouped(matmul(grouped(queries), matrix_transpose(ir::cast(keys, dtype)))) *
                 scale};
  const Mask mask(call, stages[0], call.has(4) ? call[4].shape(2) : Size(0));
  stages.push_back(mask.hiding(mask.bias.defined() ? stages[0] + mask.bias : stages[0], -HUGE_VAL));
  const double cap = call.real("softcap", 0);
  stages.push_back(cap > 0 ? mask.hiding(cap * tanh(stages[1] / cap), -HUGE_VAL) : stages[1]);
  const DType precision = promote_types(dtype, call.dtype("softmax_precision", dtype));
  // A query that sees no key gets zeros.
  stages.push_back(mask.hiding(ir::cast(softmax(ir::cast(stages[2], precision)), dtype), 0));
  const Tensor weights = grouped(stages[3]);
  const Tensor y = ungrouped(mask.visible.defined() ? weighted_sum(weights, ir::cast(values, dtype))
                                                    : matmul(weights, ir::cast(values, dtype)));
  const std::int64_t shown = call.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown > 3) ir::fail<Error>("qk_matmul_output_mode {} is not supported", shown);
  return {like_input(call, y), keys, values, call.narrowed(stages[shown])};
}

Values rotary_embedding(Call& call) {
  const Tensor x = with_heads(call, call.wide(0), "num_heads");
  const std::int64_t stated = call.integer("rotary_embedding_dim", 0);
  const Size half = (stated > 0 ? Size(stated) : x.shape(3)) / 2;
  const auto table = [&](int input) {
    const Tensor rows = call.has(3) ? take(call.wide(input), call[3], {0}) : call.wide(input);
    return expand_dims(rows, 1);
  };
  const Tensor source = functions::guarded(
      x, {functions::require_at_most(half * 2, x.shape(3), "rotary_embedding_dim is too large")});
  const bool interleaved = call.flag("interleaved");
  const std::int64_t step = interleaved ? 2 : 1;
  const Tensor first = slice_axis(source, 3, 0, half, step);
  const Tensor second = slice_axis(source, 3, interleaved ? Size(1) : half, half, step);
  const Tensor turned =
      stack({table(1) * first - table(2) * second, table(2) * first + table(1) * second},
            {interleaved ? 4 : 3});
  const Tensor flat = reshape(turned, {x.shape(0), x.shape(1), x.shape(2), half * 2});
  if (x.shape(3) == half * 2) return {like_input(call, flat)};
  return {like_input(call,
                     concat({flat, slice_axis(source, 3, half * 2, x.shape(3) - half * 2)}, {3}))};
}

Tensor likelihood_loss(Call& call, const Tensor& log_probabilities) {
  const Tensor labels = call.with_rank(1, log_probabilities.ndim() - 1);
  const Tensor counts = call.has_attribute("ignore_index")
                            ? ir::cast(labels, int64) != call.integer("ignore_index")
                            : ones_like(labels, bool_);
  const Tensor classes = where(counts, labels, 0);
  const Tensor weights =
      call.has(2) ? take(call.wide(2), classes) : ones_like(labels, log_probabilities.dtype());
  const Tensor chosen =
      squeeze(take_along_axis(log_probabilities, expand_dims(classes, 1), {1}), 1);
  const Tensor losses = where(counts, -chosen * weights, 0);
  const std::string reduction = call.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return call.narrowed(losses);
  return call.narrowed(reduction == "sum" ? sum(losses)
                                          : sum(losses) / sum(where(counts, weights, 0)));
}

Values cross_entropy_loss(Call& call) {
  const Tensor log_probabilities = log_softmax(call.wide(0), {1});
  return {likelihood_loss(call, log_probabilities), call.narrowed(log_probabilities)};
}

constexpr Operator kOperators[] = {
    {"Attention", 23, attention},
    {"NegativeLogLikelihoodLoss", 12,
     [](Call& call) -> Values { return {likelihood_loss(call, call.wide(0))}; }},
    {"RotaryEmbedding", 23, rotary_embedding},
    {"SoftmaxCrossEntropyLoss", 12, cross_entropy_loss},
};

}  // namespace

Operators network_operators() { return kOperators; }

}  // namespace croton::onnx
