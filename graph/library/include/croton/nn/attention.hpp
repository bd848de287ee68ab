#pragma once

// A query that may attend to no key gets weights of 0, not NaN.

#include "croton/nn/module.hpp"

namespace croton::nn {

struct DotProductOptions {
  /// Broadcasts to [..., queries, keys]. Floats are added to the scores; bools are true where a
  /// query may attend.
  Tensor attn_mask;
  double dropout_p = 0;
  /// Query i attends only to keys 0 to i.
  bool is_causal = false;
  /// Defaults to 1 / sqrt(features).
  std::optional<double> scale;
};
/// softmax(query @ key.mT * scale) @ value, for tensors of [..., positions, features].
Tensor scaled_dot_product_attention(const Operand& query, const Operand& key, const Operand& value,
                                    const DotProductOptions& options = {});

struct AttentionOptions {
  /// Applied to the attention weights.
  double dropout = 0;
  bool bias = true;
  /// The features of keys and values, by default those of queries.
  std::optional<std::int64_t> kdim;
  std::optional<std::int64_t> vdim;
  /// Sequences are [batch, positions, features], not [positions, batch, features].
  bool batch_first = false;
  DType dtype = float32;
};

/// Float masks are added to the scores. Bool masks are true where a query may NOT attend, which
/// is the opposite of scaled_dot_product_attention, as it is in PyTorch.
struct AttentionCall {
  /// [batch, keys]
  Tensor key_padding_mask;
  /// [queries, keys], [batch * heads, queries, keys], or four axes that broadcast.
  Tensor attn_mask;
  bool is_causal = false;
  /// Gives the weights as [batch, queries, keys], not [batch, heads, queries, keys].
  bool average_attn_weights = true;
  std::optional<bool> training;
};

struct AttentionResult {
  Tensor output;
  Tensor weights;
};

class MultiheadAttention : public Module {
 public:
  MultiheadAttention(std::int64_t embed_dim, std::int64_t num_heads,
                     const AttentionOptions& options = {}, Site site = Site::here());
  /// From "in_proj_weight", "out_proj.weight" and their siblings.
  static MultiheadAttention from_params(const Params& params, std::int64_t num_heads,
                                        const AttentionOptions& options = {},
                                        Site site = Site::here());

  using Module::operator();
  /// The sequences may lack the batch axis, and then so do the masks and the results.
  AttentionResult operator()(const Operand& query, const Operand& key, const Operand& value,
                             const AttentionCall& given = {}) const;
  /// The output of self-attention.
  Tensor forward(const Operand& x) const override { return (*this)(x, x, x).output; }

 private:
  MultiheadAttention(std::int64_t embed_dim, std::int64_t num_heads,
                     const AttentionOptions& options, const Params& params, Site site);
  Tensor project(const Tensor& x, int which) const;
  AttentionResult attend(Tensors sequences, AttentionCall given) const;

  std::int64_t embed_dim_;
  std::int64_t heads_;
  AttentionOptions options_;
};

}  // namespace croton::nn
