// Normalisation, attention and losses.

#include "operators/common.hpp"

namespace croton::onnx {
namespace {

struct Standardized {
  Tensor values;
  Tensor mean;
  Tensor variance;
  Tensor inverse_deviation;
};

/// Centres before it squares, so that a large mean does not cancel the variance.
Standardized standardize(Call& call, const Tensor& x, const std::vector<int>& axes) {
  const ReduceOptions over{.axis = axes, .keepdims = true};
  const Tensor centre = mean(x, over);
  const Tensor centred = x - centre;
  const Tensor variance = mean(centred * centred, over);
  const Tensor inverse = 1 / sqrt(variance + call.real("epsilon", 1e-5F));
  return {centred * inverse, centre, variance, inverse};
}

/// Input 0 in the type of the statistics, or in its own if that is wider.
Tensor stashed(Call& call) {
  return ir::cast(call[0], promote_types(call.wide(0).dtype(), call.dtype("stash_type", float32)));
}

Tensor scaled_per_channel(Call& call, const Tensor& x) {
  return call.narrowed(x * per_channel(call.wide(1), x) + per_channel(call.wide(2), x));
}

Values batch_normalization(Call& call) {
  const Tensor x = call.wide(0);
  const double momentum = call.real("momentum", 0.9F);
  if (!call.flag("spatial", true)) ir::fail<Error>("spatial=0 is not supported");
  if (!call.flag("training_mode")) {
    // The factor depends on weights alone, which leaves one multiply-add per element.
    const Tensor factor = call.wide(1) / sqrt(call.wide(4) + call.real("epsilon", 1e-5F));
    if (x.ndim() == 1) return {call.narrowed((x - call.wide(3)) * factor + call.wide(2))};
    return {call.narrowed((x - per_channel(call.wide(3), x)) * per_channel(factor, x) +
                          per_channel(call.wide(2), x))};
  }
  const Standardized found = standardize(call, x, ir::other_axes({1}, x.ndim()));
  const auto running = [&](int input, const Tensor& statistic) {
    return ir::cast(call.wide(input) * momentum + ravel(statistic) * (1 - momentum),
                    call[input].dtype());
  };
  return {scaled_per_channel(call, found.values), running(3, found.mean),
          running(4, found.variance)};
}

Values instance_normalization(Call& call) {
  const std::vector<int> axes = ir::axis_range(2, call.with_rank_at_least(0, 2).ndim());
  return {scaled_per_channel(call, standardize(call, call.wide(0), axes).values)};
}

Values group_normalization(Call& call) {
  const Shape shape = call.with_rank_at_least(0, 2).shape();
  const std::int64_t groups = call.positive("num_groups");
  const Tensor x = reshape(stashed(call),
                           {shape[0], groups, shape[1] / groups * ir::product(ir::part(shape, 2))});
  const Tensor values = standardize(call, x, {2}).values;
  // Before opset 21 the scale and the bias are per group.
  if (call.opset() < 21) return {ir::reshape(scaled_per_channel(call, values), shape)};
  return {scaled_per_channel(call, reshape(values, shape))};
}

std::vector<int> last_axes(Call& call) {
  return ir::axis_range(call.axis(-1, call[0].ndim()), call[0].ndim());
}

Values layer_normalization(Call& call) {
  const Standardized found = standardize(call, stashed(call), last_axes(call));
  const Tensor scaled = found.values * call.wide(1);
  const DType stash = call.dtype("stash_type", float32);
  return {call.narrowed(call.has(2) ? scaled + call.wide(2) : scaled), ir::cast(found.mean, stash),
          ir::cast(found.inverse_deviation, stash)};
}

Values rms_normalization(Call& call) {
  const Tensor x = stashed(call);
  const Tensor power = mean(x * x, {.axis = last_axes(call), .keepdims = true});
  const Tensor inverse = 1 / sqrt(power + call.real("epsilon", 1e-5F));
  return {ir::cast(x * inverse * call.wide(1), call[1].dtype())};
}

Values mean_variance_normalization(Call& call) {
  const Tensor x = call.wide(0);
  std::vector<int> axes = checked_axes(call.attribute("axes", Integers{0, 2, 3}), x.ndim());
  if (axes.empty()) axes = ir::axis_range(x.ndim());
  return {call.narrowed((x - mean(x, {axes, true})) /
                        (sqrt(var(x, {axes, true})) + call.real("epsilon", 1e-9F)))};
}

Values lp_normalization(Call& call) {
  const Tensor x = call.wide(0);
  const std::int64_t p = call.integer("p", 2);
  if (p != 1 && p != 2) ir::fail<Error>("p must be 1 or 2, not {}", p);
  const SumOptions over{.axis = call.axis(-1, x.ndim()), .keepdims = true};
  const Tensor length = p == 1 ? sum(abs(x), over) : sqrt(sum(x * x, over));
  return {call.narrowed(where(length == 0, 0, x / length))};
}

Values local_response(Call& call) {
  functions::require_rank_at_least(call[0], 2);
  const Tensor x = call.wide(0);
  const std::int64_t size = call.positive("size");
  PadWidths widths(x.ndim(), {0, 0});
  widths[1] = {(size - 1) / 2, size / 2};
  const Tensor nearby = mean(sliding_window_view(pad(x * x, widths), {size}, {1}), {.axis = -1});
  const Tensor base = call.real("bias", 1) + call.real("alpha", 1e-4F) * nearby;
  return {call.narrowed(x * pow(base, -call.real("beta", 0.75F)))};
}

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

/// The scores, with minus infinity for the keys that a query may not see.
Tensor masked_scores(Call& call, Tensor scores, const Size& past) {
  const Shape matrix = ir::part(scores.shape(), 2);
  if (call.has(3)) {
    Tensor bias = call.with_rank_at_least(3, 1);
    bias = ir::cast(bias.dtype() == bool_ ? where(bias, 0.0, -HUGE_VAL) : bias, scores.dtype());
    if (bias.shape(-1) != matrix[1] && (call.opset() >= 24 || bias.shape(-1) != 1)) {
      PadWidths widths(bias.ndim(), {0, 0});
      widths.back().second = matrix[1] - bias.shape(-1);
      bias = pad(bias, widths, {.constant_values = -HUGE_VAL});
    }
    scores = scores + broadcast_to(bias, scores.shape());
  }
  if (call.flag("is_causal"))
    scores = where(ir::iota(matrix, 1) <= ir::iota(matrix, 0) + past, scores, -HUGE_VAL);
  if (call.has(6)) scores = where(ir::iota({matrix[1]}) < along(call[6], 0, 4), scores, -HUGE_VAL);
  return scores;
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
  stages.push_back(masked_scores(call, stages[0], call.has(4) ? call[4].shape(2) : Size(0)));
  const double cap = call.real("softcap", 0);
  stages.push_back(cap > 0 ? cap * tanh(stages[1] / cap) : stages[1]);
  const DType precision = promote_types(dtype, call.dtype("softmax_precision", dtype));
  stages.push_back(ir::cast(softmax(ir::cast(stages[2], precision)), dtype));
  const Tensor y = ungrouped(matmul(grouped(stages[3]), ir::cast(values, dtype)));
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
    {"BatchNormalization", 7, batch_normalization, "Training needs opset 14."},
    {"GroupNormalization", 18, group_normalization},
    {"InstanceNormalization", 6, instance_normalization},
    {"LRN", 1, local_response},
    {"LayerNormalization", 17, layer_normalization},
    {"LpNormalization", 1, lp_normalization},
    {"MeanVarianceNormalization", 9, mean_variance_normalization},
    {"NegativeLogLikelihoodLoss", 12,
     [](Call& call) -> Values { return {likelihood_loss(call, call.wide(0))}; }},
    {"RMSNormalization", 23, rms_normalization},
    {"RotaryEmbedding", 23, rotary_embedding},
    {"SoftmaxCrossEntropyLoss", 12, cross_entropy_loss},
};

}  // namespace

Operators network_operators() { return kOperators; }

}  // namespace croton::onnx
