#include "gpu/attention_parts.hpp"

#include <cmath>

#include "ir/verify.hpp"
#include "plan/stages.hpp"
#include "primitives/core.hpp"
#include "rules/pattern.hpp"
#include "views.hpp"

namespace croton::passes {

using namespace ir;

namespace {

using runtime::Number;

constexpr int kMostLevels = 8;
/// A score this low has no weight beside one that is seen.
constexpr double kHidingScore = -1e9;

bool is_product(const Node& node) {
  return node.op == Op::map && ir::is_product(node.attributes.scalar, node.types[0].dtype);
}

/// A tensor's value where a key is at or before the query, and where it is after it.
using Halves = std::array<Number, 2>;

/// Of a tensor that counts along one of its last two axes: which, from the end, and its start.
std::optional<std::pair<int, std::int64_t>> counter_in(const Tensor& x) {
  const Tensor& source = below_views(x);
  const Node& node = node_of(source);
  const Offset place = place_of(x);
  if (x.ndim() < 2 || !place.base.is_static()) return {};
  if (is_map(node, "add") || is_map(node, "subtract")) {
    const std::optional<Number> shift = uniform_value(node.inputs[1]);
    auto counter = source.is(x) && shift ? counter_in(node.inputs[0]) : std::nullopt;
    if (counter) counter->second += is_map(node, "add") ? shift->integer : -shift->integer;
    return counter;
  }
  for (const int axis : {1, 2}) {
    if (node.op == Op::iota && place.strides == Offset::of_axis(x.ndim() - axis).strides)
      return std::pair(axis, place.base.value());
  }
  return {};
}

std::optional<Halves> compare_counters(const Node& node) {
  const auto a = counter_in(node.inputs[0]);
  const auto b = counter_in(node.inputs[1]);
  if (!a || !b || a->first == b->first) return {};
  Halves halves;
  for (const int key : {0, 1}) {
    const std::array counts{Number{.integer = a->second + (a->first == 1 ? key : 0)},
                            Number{.integer = b->second + (b->first == 1 ? key : 0)}};
    halves[key] = evaluate(*node.attributes.scalar, counts, int64, bool_);
  }
  return halves[0].integer != halves[1].integer ? std::optional(halves) : std::nullopt;
}

bool keeps_last_axes(const Node& view) {
  const Shape& shape = view.types[0].shape;
  const int rank = view.inputs[0].ndim();
  const int last = static_cast<int>(shape.size()) - 1;
  if (rank < 2 || last < 1) return false;
  if (view.op == Op::broadcast) return part(axes_of(view), rank - 2) == std::vector{last - 1, last};
  return view.op == Op::reshape && part(view.inputs[0].shape(), rank - 2) == part(shape, last - 1);
}

/// With `may_differ` false, only for a tensor that is the same everywhere.
std::optional<Halves> halves_of(const Tensor& x, bool may_differ = true, int levels = kMostLevels) {
  const Node& node = node_of(x);
  if (const std::optional<Number> value = uniform_value(x)) return Halves{*value, *value};
  if (node.op == Op::size && node.get<OneSize>().size.is_static()) {
    const Number size{.integer = node.get<OneSize>().size.value()};
    return Halves{size, size};
  }
  if (is_view(node.op))
    return halves_of(node.inputs[0], may_differ && keeps_last_axes(node), levels);
  if (node.op != Op::map || levels == 0 || node.attributes.scalar->expand != nullptr) return {};
  const ScalarOp& op = *node.attributes.scalar;
  if (may_differ && node.inputs[0].dtype() == int64 && op.name.starts_with("less"))
    return compare_counters(node);
  std::array<std::vector<Number>, 2> operands;
  for (const Tensor& input : node.inputs) {
    const std::optional<Halves> known = halves_of(input, may_differ, levels - 1);
    if (!known) return {};
    for (const int half : {0, 1}) operands[half].push_back((*known)[half]);
  }
  const DType from = node.inputs.back().dtype();
  return Halves{evaluate(op, operands[0], from, x.dtype()),
                evaluate(op, operands[1], from, x.dtype())};
}

/// Where each of `given` stands in `wanted`, if all do and only batch axes are missing.
std::optional<std::vector<int>> places_in(const std::vector<int>& wanted,
                                          const std::vector<int>& given) {
  const auto is_wanted = [&](int label) { return contains(wanted, label); };
  if (!std::ranges::all_of(given, is_wanted) || !contains(given, wanted.back()) ||
      !contains(given, wanted[wanted.size() - 2]))
    return {};
  return positions_in(wanted, given);
}

/// A product's input with the axes `wanted`. It is repeated for heads that share it.
Tensor arranged(const Node& product, int input, const std::vector<int>& wanted) {
  const Labels labels = labels_of(product);
  const auto places = places_in(wanted, input == 0 ? labels.a : labels.b);
  if (!places) return {};
  std::vector<int> sorted = *places;
  std::ranges::sort(sorted);
  const Shape shape = picked(joined(product.inputs[0].shape(), product.inputs[1].shape()),
                             positions_in(joined(labels.a, labels.b), wanted));
  return broadcast(permute(product.inputs[input], positions_in(*places, sorted)), shape, sorted);
}

std::optional<Factors> factors_of(const Node& product) {
  if (product.op != Op::contract) return {};
  const Labels labels = labels_of(product);
  const int depth = static_cast<int>(labels.result.size());  // The result's labels come first.
  if (depth < 2 || !contains(labels.a, depth)) return {};
  const int rows = contains(labels.a, depth - 2) ? 0 : 1;
  const Factors factors{
      arranged(product, rows, joined(axis_range(depth - 1), {depth})),
      arranged(product, 1 - rows, joined(axis_range(depth - 2), {depth - 1, depth}))};
  return factors.rows.defined() && factors.columns.defined() ? std::optional(factors)
                                                             : std::nullopt;
}

Scores with_bias(Scores scores, const Tensor& bias, bool seeks_causal) {
  const std::optional<Halves> known = halves_of(bias);
  if (seeks_causal && known && (*known)[0].real == 0 && (*known)[1].real <= kHidingScore) {
    scores.is_causal = true;
  } else {
    const Tensor wide = cast(bias, float32);
    scores.bias = scores.bias.defined() ? map(kAdd, {scores.bias, wide}) : wide;
  }
  return scores;
}

Scores with_mask(Scores scores, const Node& where, int scores_input, bool seeks_causal) {
  const Tensor& condition = scores.conditions.emplace_back(where.inputs[0]);
  const Tensor hidden =
      scores_input == 2 ? condition : map(scalar_op("bitwise_invert"), {condition});
  const Tensor fill = cast(where.inputs[3 - scores_input], float32);
  const std::optional<Halves> hides = halves_of(hidden);
  const std::optional<Halves> filled_with = halves_of(fill);
  if (seeks_causal && hides && filled_with && (*hides)[0].integer == 0 &&
      (*hides)[1].integer != 0 && (*filled_with)[1].real <= kHidingScore) {
    scores.is_causal = true;
    return scores;
  }
  scores.bias =
      map(kWhere, {hidden, fill, scores.bias.defined() ? scores.bias : zeros_of(type_of(fill))});
  scores.hidden =
      scores.hidden.defined() ? map(scalar_op("bitwise_or"), {scores.hidden, hidden}) : hidden;
  return scores;
}

std::optional<Scores> as_scores(const Tensor& given, bool seeks_causal, int levels = kMostLevels) {
  const Tensor& x = before_casts(given);
  const Node& node = node_of(x);
  if (const std::optional<Factors> factors = factors_of(node)) return Scores{*factors};
  if (levels == 0) return {};
  if (const std::optional<Scaled> scaled = as_scaled(x)) {
    std::optional<Scores> scores = as_scores(scaled->tensor, seeks_causal, levels - 1);
    if (!scores || scores->bias.defined() || scores->is_causal) return {};
    scores->scale *= scaled->factor;
    return scores;
  }
  const bool selects = is_map(node, "where");
  for (int i = selects ? 1 : 0; (selects || is_map(node, "add")) && i < std::ssize(node.inputs);
       ++i) {
    if (const std::optional<Scores> scores = as_scores(node.inputs[i], seeks_causal, levels - 1)) {
      return selects ? with_mask(*scores, node, i, seeks_causal)
                     : with_bias(*scores, node.inputs[1 - i], seeks_causal);
    }
  }
  return {};
}

bool varies_along(const Tensor& x, int axis, int levels = kMostLevels) {
  const Node& node = node_of(x);
  if (node.op != Op::map || levels == 0) return strides_of(x)[axis] != 0;
  return std::ranges::any_of(
      node.inputs, [&](const Tensor& input) { return varies_along(input, axis, levels - 1); });
}

/// Takes from `x` a factor that is the same all along each row.
std::pair<Tensor, Tensor> split_row_factor(const Tensor& given) {
  const Tensor& x = before_casts(given);
  const Node& node = node_of(x);
  for (int i = 0; is_product(node) && x.ndim() > 0 && i < 2; ++i) {
    if (!varies_along(node.inputs[i], x.ndim() - 1))
      return {before_casts(node.inputs[1 - i]), node.inputs[i]};
  }
  return {x, {}};
}

std::optional<Weights> as_softmax(const Tensor& x) {
  const Node& node = node_of(x);
  if (node.primitive != &kSoftmax || axes_of(node) != std::vector{x.ndim() - 1}) return {};
  std::optional<Scores> scores = as_scores(node.inputs[0], true);
  // Another mask may push all earlier keys as low as the later ones, which then count again.
  if (scores && scores->is_causal && scores->bias.defined())
    scores = as_scores(node.inputs[0], false);
  return scores ? std::optional(Weights{&node, *scores}) : std::nullopt;
}

/// Softmax's reverse rule gives `(seed - sum(seed * weights)) * weights`.
std::optional<Slopes> as_softmax_gradient(const Node& node) {
  if (!is_product(node) || !is_map(node_of(node.inputs[0]), "subtract")) return {};
  const Tensors& terms = node_of(node.inputs[0]).inputs;
  const Node& spread = node_of(terms[1]);
  if (spread.op != Op::broadcast || axes_of(spread) != axis_range(terms[1].ndim() - 1)) return {};
  const Node& sum = node_of(spread.inputs[0]);
  if (sum.op != Op::reduce || sum.attributes.scalar != &kAdd ||
      axes_of(sum) != std::vector{terms[1].ndim() - 1} || !is_product(node_of(sum.inputs[0])) ||
      !same_tensors(node_of(sum.inputs[0]).inputs, {terms[0], node.inputs[1]}))
    return {};
  const auto [seed, per_row] = split_row_factor(terms[0]);
  std::optional<Weights> weights = as_softmax(node.inputs[1]);
  const std::optional<Factors> factors = factors_of(node_of(seed));
  if (!weights || !factors) return {};
  weights->per_row = per_row;
  return Slopes{*weights, *factors};
}

}  // namespace

const Tensor& before_casts(const Tensor& x) {
  const Tensor* source = &x;
  while (node_of(*source).attributes.scalar == &kCast &&
         is_floating(node_of(*source).inputs[0].dtype()))
    source = node_of(*source).inputs.data();
  return *source;
}

Tensor without_repeats(const Tensor& x) {
  Region region = Region::whole(x.shape());
  for (const int axis : axis_range(x.ndim())) {
    if (!varies_along(x, axis)) region.shape[axis] = minimum(region.shape[axis], 1);
  }
  return slice(x, region);
}

std::optional<Scaled> as_scaled(const Tensor& x) {
  const Node& node = node_of(x);
  const bool divides = is_map(node, "divide");
  for (int i = divides ? 1 : 0; (divides || is_product(node)) && i < 2; ++i) {
    const std::optional<Halves> known = halves_of(node.inputs[i], false);
    if (!known) continue;
    const double factor = divides ? 1 / (*known)[0].real : (*known)[0].real;
    if (factor > 0 && std::isnormal(static_cast<float>(factor)))
      return Scaled{node.inputs[1 - i], factor};
  }
  return {};
}

std::optional<Weights> as_weights(const Tensor& x) {
  const auto [softmax, per_row] = split_row_factor(x);
  std::optional<Weights> weights = as_softmax(softmax);
  if (weights) weights->per_row = per_row;
  return weights;
}

std::optional<Slopes> as_slopes(const Tensor& x) {
  Tensor inner = before_casts(x);
  double scale = 1;
  Tensors conditions;
  for (int level = 0; level < kMostLevels; ++level) {
    const Node& node = node_of(inner);
    if (const std::optional<Scaled> scaled = as_scaled(inner)) {
      scale *= scaled->factor;
      inner = before_casts(scaled->tensor);
    } else if (is_map(node, "where") && is_filled_with(node.inputs[2], 0)) {
      conditions.push_back(node.inputs[0]);
      inner = before_casts(node.inputs[1]);
    }
  }
  std::optional<Slopes> slopes = as_softmax_gradient(node_of(inner));
  if (!slopes) return {};
  const Scores& scores = slopes->weights.scores;
  const auto mirrors = [](const Tensor& back, const Tensor& forth) {
    return back.is(forth) ||
           (is_map(node_of(back), "bitwise_invert") && node_of(back).inputs[0].is(forth));
  };
  const bool is_mirror = std::abs(scale / scores.scale - 1) < 1e-6 &&
                         std::ranges::equal(conditions, scores.conditions, mirrors);
  return is_mirror ? slopes : std::nullopt;
}

std::optional<Mixing> as_mixing(const Node& product, int wide_input) {
  const Labels labels = labels_of(product);
  const std::vector<int>& wide = wide_input == 0 ? labels.a : labels.b;
  const std::vector<int>& narrow = wide_input == 0 ? labels.b : labels.a;
  const std::size_t rank = wide.size();
  const auto features = std::ranges::find_if(narrow, [&](int own) { return !contains(wide, own); });
  if (rank < 2 || features == narrow.end()) return {};
  const bool sums_over_keys = !contains(labels.result, wide.back());
  const auto with = [&](bool keys) {
    return joined(part(wide, 0, rank - 2), {wide[keys ? rank - 1 : rank - 2], *features});
  };
  const Tensor operand = arranged(product, 1 - wide_input, with(sums_over_keys));
  const auto axes = places_in(with(!sums_over_keys), labels.result);
  if (!operand.defined() || !axes) return {};
  return Mixing{operand, sums_over_keys, *axes};
}

}  // namespace croton::passes
