#include "croton/nn/attention.hpp"

#include <array>
#include <cmath>

#include "croton/activations.hpp"
#include "croton/elementwise.hpp"
#include "croton/manipulation.hpp"
#include "croton/nn/layers.hpp"
#include "croton/products.hpp"
#include "croton/reductions.hpp"
#include "ir/rewrite.hpp"
#include "nn/parts.hpp"

namespace croton::nn {
namespace {

constexpr const char* kTitle = "MultiheadAttention";
constexpr std::array kSeparateWeights{"q_proj_weight", "k_proj_weight", "v_proj_weight"};

/// What a mask adds to scores of that type.
Tensor as_bias(const Tensor& mask, bool true_blocks, DType dtype) {
  if (is_floating(mask.dtype())) return ir::convert(mask, dtype);
  if (mask.dtype() != bool_) {
    ir::fail<DTypeError>("a mask must hold bools or floats, not {}: convert it with astype",
                         name_of(mask.dtype()));
  }
  return where(true_blocks ? mask : ~mask, ir::filled({dtype, {}}, -HUGE_VAL), 0);
}

/// The softmax of [..., queries, keys] under the masks.
Tensor attention_weights(const Tensor& scores, const Tensors& masks, bool true_blocks,
                         bool is_causal) {
  const Tensor values = widened(scores);
  Tensors biases;
  for (const Tensor& mask : masks)
    biases.push_back(atleast_1d(as_bias(mask, true_blocks, values.dtype())));
  if (is_causal) {
    const Shape shape{scores.shape(-2), scores.shape(-1)};
    biases.push_back(as_bias(ir::iota(shape, 1) > ir::iota(shape, 0), true, values.dtype()));
  }
  if (biases.empty()) return softmax(scores);
  Tensor bias = biases[0];
  for (const Tensor& more : ir::part(biases, 1)) bias = bias + more;
  const auto weights = [&](const Tensor& added) {
    // Adding minus infinity would not hide a NaN or an infinity at a masked key.
    return softmax(where(bias == -HUGE_VAL, added, values + ir::stretch(added, values.shape())));
  };
  if (masks.empty()) return ir::cast(weights(bias), scores.dtype());
  const Tensor attends = any(bias != -HUGE_VAL, {.axis = -1, .keepdims = true});
  return ir::cast(weights(where(attends, bias, 0)) * attends, scores.dtype());
}

/// `product`, a contraction of weights and values, in which a masked value has no part even if it
/// is not finite.
Tensor ignoring_masked(const std::function<Tensor()>& product, bool has_masks) {
  const std::uint64_t first_serial = ir::next_serial();
  Tensor plain = product();
  if (!has_masks) return plain;
  const auto mask = [](const ir::NodePtr& node, const ir::NodePtr&) -> Tensors {
    if (node->op != ir::Op::contract) return {};
    return {ir::contract(node->inputs[0], node->inputs[1], ir::labels_of(*node), ir::kMaskedChain)};
  };
  return ir::rewrite({.outputs = {plain}}, mask, first_serial).outputs[0];
}

/// The masks, arranged to broadcast against scores of [batch, heads, queries, keys].
Tensors arranged_masks(const AttentionCall& given, const Shape& scores) {
  const auto shaped = [](const Tensor& mask, const char* name, const Shape& shape) {
    return ir::conform(mask, shape,
                       fmt::format("{} must have shape {}, but is {}", name, ir::describe(shape),
                                   ir::describe(mask)));
  };
  Tensors masks;
  if (const Tensor& mask = given.key_padding_mask; mask.defined()) {
    masks.push_back(expand_dims(shaped(mask, "key_padding_mask", {scores[0], scores[3]}), {1, 2}));
  }
  if (const Tensor& mask = given.attn_mask; mask.defined() && mask.ndim() == 3) {
    masks.push_back(ir::reshape(
        shaped(mask, "attn_mask", {scores[0] * scores[1], scores[2], scores[3]}), scores));
  } else if (mask.defined()) {
    masks.push_back(mask.ndim() == 4 ? mask : shaped(mask, "attn_mask", ir::part(scores, 2)));
  }
  return masks;
}

}  // namespace

Tensor scaled_dot_product_attention(const Operand& query, const Operand& key, const Operand& value,
                                    const DotProductOptions& options) {
  const ir::PublicCall call("scaled_dot_product_attention", query.site());
  for (const Tensor& x : Tensors{query, key, value}) functions::require_rank_at_least(x, 2);
  require_fraction("dropout_p", options.dropout_p);
  const Tensor queries = ir::as_floating(query);
  const Tensor scale = options.scale ? Tensor(Operand(*options.scale))
                                     : rsqrt(ir::cast(ir::size_value(query.shape(-1)), float64));
  const Tensor scores =
      matmul(queries * ir::convert(scale, queries.dtype()), matrix_transpose(key));
  const Tensors masks = options.attn_mask.defined() ? Tensors{options.attn_mask} : Tensors();
  const Tensor weights = attention_weights(scores, masks, false, options.is_causal);
  return ignoring_masked([&] { return matmul(dropped(weights, options.dropout_p), value); },
                         options.is_causal || !masks.empty());
}

MultiheadAttention::MultiheadAttention(std::int64_t embed_dim, std::int64_t num_heads,
                                       const AttentionOptions& options, Site site)
    : MultiheadAttention(embed_dim, num_heads, options, {}, site) {}

MultiheadAttention MultiheadAttention::from_params(const Params& params, std::int64_t num_heads,
                                                   const AttentionOptions& options, Site site) {
  const ir::PublicCall call(kTitle, site);
  Params given = params;
  std::erase_if(given, [](const auto& named) { return !is_given(named.second); });
  AttentionOptions found{.dropout = options.dropout,
                         .bias = given.contains("in_proj_bias"),
                         .batch_first = options.batch_first};
  if (given.contains("q_proj_weight")) {
    found.kdim = shape_of(given, "k_proj_weight", 2)[1];
    found.vdim = shape_of(given, "v_proj_weight", 2)[1];
  }
  return {shape_of(given, "out_proj.weight", 2)[1], num_heads, found, given, site};
}

MultiheadAttention::MultiheadAttention(std::int64_t embed_dim, std::int64_t num_heads,
                                       const AttentionOptions& options, const Params& params,
                                       Site site)
    : Module(kTitle), embed_dim_(embed_dim), heads_(num_heads), options_(options) {
  const ir::PublicCall call(kTitle, site);
  const std::array sizes{embed_dim, options.kdim.value_or(embed_dim),
                         options.vdim.value_or(embed_dim)};
  require_size("embed_dim", sizes[0]);
  require_size("kdim", sizes[1]);
  require_size("vdim", sizes[2]);
  require_size("num_heads", num_heads);
  require_fraction("dropout", options.dropout);
  if (embed_dim % num_heads != 0) {
    ir::fail<ShapeError>("{} heads do not divide {} features", num_heads, embed_dim);
  }
  const bool packed =
      sizes[1] == embed_dim && sizes[2] == embed_dim && !params.contains("q_proj_weight");
  const std::int64_t rows = runtime::element_count(Extents{3, embed_dim});
  Params own = params;
  own.erase("out_proj.weight");
  own.erase("out_proj.bias");
  if (own.empty() && !params.empty()) ir::fail<Error>("'in_proj_weight' is missing");
  Variables variables(*this, own, options.dtype);
  variables.parameter("in_proj_weight", {rows, embed_dim}, init::xavier_uniform(), packed);
  for (const int i : ir::axis_range(3))
    variables.parameter(kSeparateWeights[i], {embed_dim, sizes[i]}, init::xavier_uniform(),
                        !packed);
  variables.parameter("in_proj_bias", {rows}, init::zeros(), options.bias);
  variables.finish();
  const auto bias = params.find("out_proj.bias");
  add_module(
      "out_proj",
      params.empty()
          ? Linear(embed_dim, embed_dim,
                   {.bias = options.bias, .dtype = options.dtype, .bias_init = init::zeros()})
          : Linear::from_params(params.at("out_proj.weight"),
                                bias != params.end() ? bias->second : Param()));
}

/// The queries, keys or values, as [batch, positions, heads, features].
Tensor MultiheadAttention::project(const Tensor& x, int which) const {
  constexpr std::array kRoles{"the query", "the key", "the value"};
  // Slicing the weights rather than the result leaves the gradient only small tensors to assemble.
  const auto third = [&](const Tensor& all) {
    return all.defined() ? functions::slice_axis(all, 0, which * embed_dim_, embed_dim_) : all;
  };
  const Tensor packed = get("in_proj_weight");
  const Tensor weight = packed.defined() ? third(packed) : get(kSeparateWeights[which]);
  const Tensor input =
      with_features(accepted(x, weight.dtype(), kRoles[which]), 2, weight.shape(1), kRoles[which]);
  return ir::reshape(affine(input, weight, third(get("in_proj_bias"))),
                     {x.shape(0), x.shape(1), heads_, embed_dim_ / heads_});
}

AttentionResult MultiheadAttention::attend(Tensors sequences, AttentionCall given) const {
  const bool single = sequences[0].ndim() == 2;
  const bool swaps = !single && !options_.batch_first;
  for (Tensor& x : sequences) x = single ? expand_dims(x, 0) : (swaps ? swapaxes(x, 0, 1) : x);
  if (single && given.key_padding_mask.defined()) {
    given.key_padding_mask = expand_dims(given.key_padding_mask, 0);
  }
  const Size batch = sequences[0].shape(0);
  for (Tensor& x : sequences) x = functions::with_size(x, 0, batch, "the batches differ in size");

  const double scale = 1 / std::sqrt(static_cast<double>(embed_dim_) / static_cast<double>(heads_));
  const Tensor scores =
      einsum("bqhf,bkhf->bhqk", {project(sequences[0], 0) * scale, project(sequences[1], 1)});
  const Tensor weights = dropped(
      attention_weights(scores, arranged_masks(given, scores.shape()), true, given.is_causal),
      training() ? options_.dropout : 0);
  const Tensor values = functions::with_size(project(sequences[2], 2), 1, scores.shape(3),
                                             "there must be as many values as keys");
  const Tensor mixed = ignoring_masked(
      [&] { return einsum("bhqk,bkhf->bqhf", {weights, values}); },
      given.is_causal || given.attn_mask.defined() || given.key_padding_mask.defined());
  const Tensor output = (*Contents::of(*this).children.at(0).second)(
      ir::reshape(mixed, {mixed.shape(0), mixed.shape(1), embed_dim_}));
  const Tensor shown = given.average_attn_weights ? mean(weights, {.axis = 1}) : weights;
  if (single) return {squeeze(output, 0), squeeze(shown, 0)};
  return {swaps ? swapaxes(output, 0, 1) : output, shown};
}

AttentionResult MultiheadAttention::operator()(const Operand& query, const Operand& key,
                                               const Operand& value,
                                               const AttentionCall& given) const {
  const ir::PublicCall origin(kTitle, query.site());
  const int rank = query.ndim();
  if ((rank != 2 && rank != 3) || key.ndim() != rank || value.ndim() != rank) {
    ir::fail<ShapeError>("the query {}, key {} and value {} must all have 3 axes, or all 2",
                         ir::describe(query), ir::describe(key), ir::describe(value));
  }
  const Tensors results = call({given.training}, [&] {
    const auto [output, weights] = attend({query, key, value}, given);
    return Tensors{output, weights};
  });
  return {results[0], results[1]};
}

}  // namespace croton::nn
