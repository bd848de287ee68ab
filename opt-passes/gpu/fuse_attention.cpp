#include "gpu/fuse_attention.hpp"

#include <bit>
#include <cmath>

#include "croton/elementwise.hpp"
#include "croton/operators.hpp"
#include "gpu/attention_parts.hpp"
#include "gpu/select_library_calls.hpp"
#include "ir/coerce.hpp"
#include "rules/pattern.hpp"
#include "rules/rewrite_log.hpp"

namespace croton::passes {

using namespace ir;

namespace {

#include "gpu/c/calls.inc"

const Primitive kAttention{"attention", Op::library};

/// A thread of the generated kernels keeps four rows of so many features over sixteen.
constexpr std::int64_t kMostFeatures = 256;
constexpr std::int64_t kFewestQueries = 16;
/// float32 has no tensor cores here, and until the weights grow large cuBLAS is the faster.
constexpr std::int64_t kFewestFloatKeys = 2048;

bool is_worth_fusing(const Factors& factors, const Tensor& values) {
  const auto are_few = [](const Size& size, std::int64_t most) {
    return size.is_static() && size.value() <= most;
  };
  const auto fits = [&](const Tensor& x) {
    return x.dtype() == values.dtype() && x.size() != 0 && are_few(x.shape(-1), kMostFeatures);
  };
  const bool is_long =
      values.dtype() == float32 && !are_few(values.shape(-2), kFewestFloatKeys - 1);
  return fits(factors.rows) && fits(factors.columns) && fits(values) &&
         !are_few(factors.rows.shape(-2), kFewestQueries - 1) &&
         (runtime::is_half(values.dtype()) || is_long);
}

/// As [batch, heads, rows, columns].
Tensor in_heads(const Tensor& x) {
  const Shape shape = joined({1}, x.shape());
  const std::size_t heads = shape.size() - 3;
  return reshape(x, joined({product(part(shape, 0, heads))}, part(shape, heads)));
}

/// The queries without a constant factor, which then costs no pass of its own.
Scaled unscaled(const Tensor& queries) {
  const std::optional<Scaled> scaled = as_scaled(before_casts(queries));
  // Without it they might overflow float16.
  if (!scaled || (queries.dtype() == float16 && scaled->tensor.dtype() != float16))
    return {queries};
  return {cast(scaled->tensor, queries.dtype()), scaled->factor};
}

/// The two operands of ct_lib_attention that stand for the masks.
Tensors mask_operands(const Scores& scores) {
  constexpr double kNegligible = -1e4;
  if (!scores.bias.defined()) return Tensors(2, in_heads(scores.factors.columns));  // Unread.
  Shape shape = without_repeats(scores.bias).shape();
  const int last = scores.bias.ndim() - 1;
  shape[last] = scores.bias.shape(last);
  // Several axes of a batch become one.
  for (int axis = 0; last > 3 && axis < last - 2; ++axis) shape[axis] = scores.bias.shape(axis);
  const auto compact = [&](const Tensor& x) { return in_heads(slice(x, Region::whole(shape))); };
  const Tensor bias = compact(scores.bias);
  // Beside a vast bias, the logarithm of a row's total would be lost to rounding.
  const Tensor fill = bias - spread(reduce(kMaximum, bias, {3}), bias.shape(), {3});
  if (!scores.hidden.defined()) return {fill, fill};
  const Tensor mark = where(fill < kNegligible, -HUGE_VAL, filled(type_of(fill), NAN));
  return {where(compact(scores.hidden), mark, fill), fill};
}

class Fuser {
 public:
  explicit Fuser(bool deterministic) : deterministic_(deterministic) {}

  Graph run(const Graph& given) {
    const auto each_product = [&](const Graph& graph, auto fuse) {
      return rewrite(graph, [&](const NodePtr& node, const NodePtr& original) -> Tensors {
        if (node->op == Op::map) return with_factor_restored(original);
        for (int wide = 0; node->op == Op::contract && wide < 2; ++wide) {
          const std::optional<Mixing> mixing = as_mixing(*node, wide);
          const Scaled result = mixing ? (this->*fuse)(node->inputs[wide], *mixing) : Scaled();
          if (result.tensor.defined()) return {arranged(result, *mixing, *original)};
        }
        return {};
      });
    };
    const Graph graph = each_product(given, &Fuser::fuse_output);
    // The values' gradient does not show which values it is for.
    for (const NodePtr& node : topological_order(graph)) {
      for (const Tensor& input : node->op == Op::contract ? node->inputs : Tensors()) {
        if (const std::optional<Slopes> slopes = as_slopes(input))
          values_.emplace(slopes->weights.softmax, slopes->factors.columns);
      }
    }
    return values_.empty() ? graph : each_product(graph, &Fuser::fuse_gradient);
  }

 private:
  Scaled fuse_output(const Tensor& wide, const Mixing& mixing) {
    const std::optional<Weights> weights = as_weights(wide);
    if (!weights || !mixing.sums_over_keys ||
        !is_worth_fusing(weights->scores.factors, mixing.narrow))
      return {};
    const Tensor output = attend(weights->scores, mixing.narrow)[CT_LIB_OUTPUT];
    return {weighted(shaped(output, wide), weights->per_row)};
  }

  Scaled fuse_gradient(const Tensor& wide, const Mixing& mixing) {
    if (const std::optional<Weights> weights = as_weights(wide)) {
      const auto values = values_.find(weights->softmax);
      if (mixing.sums_over_keys || values == values_.end() ||
          values->second.shape(-1) != mixing.narrow.shape(-1))
        return {};
      return gradient({*weights, {mixing.narrow, values->second}}, CT_LIB_VALUE_GRADIENT, wide);
    }
    const std::optional<Slopes> slopes = as_slopes(wide);
    if (!slopes) return {};
    const Factors& factors = slopes->weights.scores.factors;
    if (!equivalent(mixing.narrow, mixing.sums_over_keys ? factors.columns : factors.rows, {}))
      return {};
    return gradient(*slopes, mixing.sums_over_keys ? CT_LIB_QUERY_GRADIENT : CT_LIB_KEY_GRADIENT,
                    wide);
  }

  /// Equal nodes are merged later.
  Scaled gradient(const Slopes& slopes, int which, const Tensor& wide) {
    const Scores& scores = slopes.weights.scores;
    const auto& [seed, values] = slopes.factors;
    if (!is_worth_fusing(scores.factors, values)) return {};
    Tensors operands = attend(scores, values);
    operands.push_back(in_heads(weighted(seed, slopes.weights.per_row)));
    std::vector<Type> types;
    for (const Tensor& x : part(operands, 0, 3)) types.push_back(type_of(x));
    const Tensor result = call(CT_LIB_ATTENTION_GRADIENT, scores, operands, types)[which];
    return {shaped(result, wide),
            which == CT_LIB_QUERY_GRADIENT ? 1 / unscaled(scores.factors.rows).factor : 1};
  }

  Tensors attend(const Scores& scores, const Tensor& values) {
    const Tensors operands = joined({in_heads(unscaled(scores.factors.rows).tensor),
                                     in_heads(scores.factors.columns), in_heads(values)},
                                    mask_operands(scores));
    const Shape rows = part(operands[0].shape(), 0, 3);
    return call(CT_LIB_ATTENTION, scores, operands,
                {{values.dtype(), joined(rows, {values.shape(-1)})}, {float32, rows}});
  }

  /// Gives the operands and then the results. Those lie position by position, as layers want them.
  Tensors call(int kind, const Scores& scores, Tensors operands, std::vector<Type> types) const {
    const std::vector<int> swap{0, 2, 1, 3};
    for (Type& type : types) {
      if (type.shape.size() == swap.size()) type.shape = picked(type.shape, swap);
    }
    const Tensor& queries = operands[CT_LIB_QUERIES];
    const Tensor& values = operands[CT_LIB_VALUES];
    const auto scale = static_cast<float>(scores.scale * unscaled(scores.factors.rows).factor);
    const Shape arguments{kind,
                          static_cast<int>(values.dtype()),
                          queries.shape(0),
                          queries.shape(1),
                          queries.shape(2),
                          values.shape(2),
                          queries.shape(3),
                          values.shape(3),
                          scores.is_causal ? 1 : 0,
                          scores.bias.defined() ? 1 : 0,
                          deterministic_ ? 1 : 0,
                          std::bit_cast<std::int32_t>(scale)};
    const std::string choice = fmt::format(
        "{}attention{}{}: {}", scores.is_causal ? "causal " : "",
        scores.bias.defined() ? " with a mask" : "", kind == CT_LIB_ATTENTION ? "" : ", backward",
        runtime::is_half(values.dtype()) ? "cuDNN, or else generated kernels"
                                         : "generated kernels");
    const NodePtr node = new_node(kAttention, operands,
                                  {LibraryCall{arguments, choice, Doubt::nan}}, std::move(types));
    for (const Tensor& x : outputs_of(node))
      operands.push_back(x.ndim() == 4 ? permute(x, swap) : x);
    return operands;
  }

  /// With the leading axes of `wide`.
  static Tensor shaped(const Tensor& x, const Tensor& wide) {
    return reshape(x, joined(part(wide.shape(), 0, wide.ndim() - 2), part(x.shape(), 2)));
  }

  static Tensor weighted(const Tensor& x, const Tensor& per_row) {
    if (!per_row.defined()) return x;
    return map(kMaskedChain, {x, stretch(cast(without_repeats(per_row), x.dtype()), x.shape())});
  }

  Tensor arranged(const Scaled& result, const Mixing& mixing, const Node& product) {
    const int rank = result.tensor.ndim();
    const std::vector<int> summed = other_axes(mixing.axes, rank);
    const Tensor total = summed.empty() ? result.tensor : reduce(kAdd, result.tensor, summed);
    Tensor x = noted("fuse-attention",
                     permute(total, positions_in(other_axes(summed, rank), mixing.axes)));
    if (result.factor == 1) return x;
    unscaled_[&product] = {x, result.factor};
    return cast(cast(x, float32) * result.factor, x.dtype());
  }

  /// The chain rule multiplies the queries' gradient by the factor that it has just lost.
  Tensors with_factor_restored(const NodePtr& map) const {
    const std::optional<Scaled> scaled =
        unscaled_.empty() ? std::nullopt : as_scaled(output_of(map));
    const auto found =
        scaled ? unscaled_.find(&node_of(before_casts(scaled->tensor))) : unscaled_.end();
    if (found == unscaled_.end() || std::abs(scaled->factor * found->second.factor - 1) > 1e-6)
      return {};
    return {cast(found->second.tensor, map->types[0].dtype)};
  }

  bool deterministic_;
  /// By the softmax whose weights mix them.
  std::unordered_map<const Node*, Tensor> values_;
  /// By the product that each replaces.
  std::unordered_map<const Node*, Scaled> unscaled_;
};

}  // namespace

Graph fuse_attention(const Graph& graph, bool deterministic) {
  return apply_where({Op::contract}, graph,
                     [&](const Graph& body) { return Fuser(deterministic).run(body); });
}

bool is_attention(const Node& node) { return node.primitive == &kAttention; }

}  // namespace croton::passes
