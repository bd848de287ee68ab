#include "rules/singularities.hpp"

#include <array>
#include <cmath>

#include "croton/elementwise.hpp"
#include "ir/coerce.hpp"
#include "primitives/core.hpp"
#include "primitives/norm.hpp"
#include "rules/pattern.hpp"

namespace croton::ir {
namespace {

using Names = std::initializer_list<std::string_view>;

constexpr int kLevelsOfSums = 6;
constexpr int kLevelsOfFactors = 3;

bool is_one_of(const Node& node, Names names) {
  return node.op == Op::map && contains(names, node.attributes.scalar->name);
}

/// Looks through views and size checks, but not through a variable.
const Node& source_of(const Tensor& x) {
  const Node* node = &node_of(x);
  while (is_view(node->op) || node->primitive == &kAfter) node = &node_of(node->inputs[0]);
  return *node;
}

bool is_constant(const Tensor& x) { return source_of(x).op == Op::constant; }

bool is_finite_constant(const Tensor& x) {
  if (!is_constant(x)) return false;
  const Array& values = array_of(source_of(x));
  for (std::int64_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(runtime::load(values, i).real)) return false;
  }
  return true;
}

bool is_square_root(const Node& node) {
  return is_map(node, "sqrt") || (is_map(node, "pow") && is_filled_with(node.inputs[1], 0.5));
}

bool is_sum_of_squares(const Tensor& x, int levels) {
  const Node& node = source_of(x);
  if (levels == 0 || node.inputs.empty()) return false;
  const auto holds = [&](int input) { return is_sum_of_squares(node.inputs[input], levels - 1); };
  const auto is_square = [&] { return equivalent(node.inputs[0], node.inputs[1], {}); };
  if (node.op == Op::reduce) return node.attributes.scalar == &kAdd && holds(0);
  if (node.op == Op::contract) return labels_of(node).a == labels_of(node).b && is_square();
  if (is_map(node, "pow")) return is_filled_with(node.inputs[1], 2);
  if (is_map(node, "add")) return holds(1) && holds(0);
  if (is_map(node, "divide")) return holds(0);
  if (!is_map(node, "multiply")) return false;
  return is_square() || (is_constant(node.inputs[0]) && holds(1)) ||
         (is_constant(node.inputs[1]) && holds(0));
}

/// A constant, or the first choice of a `where`, as in `where(needs_it, epsilon, 0)`. Otherwise 0.
double floor_of(const Tensor& x) {
  const Node& node = source_of(x);
  const std::optional<runtime::Number> floor =
      uniform_value(is_map(node, "where") ? node.inputs[1] : x);
  return floor ? floor->real : 0;
}

/// Such as a variance plus an epsilon. Nobody adds so small a number to what may be negative.
bool is_kept_positive(const Tensor& x) {
  constexpr double kLargestEpsilon = 1e-3;
  const Node& node = source_of(x);
  return is_map(node, "add") && std::ranges::any_of(std::array{0, 1}, [&](int index) {
           const double floor = floor_of(node.inputs[index]);
           return floor > 0 && (floor <= kLargestEpsilon ||
                                (uniform_value(node.inputs[index]) &&
                                 is_sum_of_squares(node.inputs[1 - index], kLevelsOfSums)));
         });
}

/// Of what may be 0.
bool is_root(const Node& node) {
  if (node.op != Op::map || is_kept_positive(node.inputs[0])) return false;
  if (!is_map(node, "pow")) return is_one_of(node, {"sqrt", "cbrt"});
  const std::optional<runtime::Number> exponent = uniform_value(node.inputs[1]);
  return is_floating(node.types[0].dtype) &&
         (!exponent || (exponent->real > 0 && exponent->real < 1));
}

/// Whether it is an input or a constant, shifted or not, that may be infinite: a bound or a score.
bool may_be_infinite_data(const Tensor& x, int levels) {
  const Node& node = source_of(x);
  if (node.op == Op::constant) return !is_finite_constant(x);
  if (node.op == Op::input || node.op == Op::shared) return true;
  const bool passes_on = is_one_of(node, {"add", "subtract", "negative", "where", "log"}) ||
                         node.op == Op::gather || node.op == Op::concatenate ||
                         node.op == Op::after;
  return levels > 0 && passes_on && std::ranges::any_of(node.inputs, [&](const Tensor& input) {
           return is_floating(input.dtype()) && may_be_infinite_data(input, levels - 1);
         });
}

/// A product of such data and a factor that may have a derivative.
bool scales_infinite_data(const Node& node) {
  return is_map(node, "multiply") && std::ranges::any_of(std::array{0, 1}, [&](int index) {
           const Tensor& other = node.inputs[1 - index];
           return !is_constant(other) && !is_one_of(source_of(other), {"sigmoid", "tanh"}) &&
                  may_be_infinite_data(node.inputs[index], kLevelsOfFactors);
         });
}

/// Whether ordinary operands can make the value infinite, by one of `operations`, or with
/// `by_data`, by being infinite themselves.
bool may_blow_up(const Tensor& x, Names operations, bool by_data, int levels = kLevelsOfFactors) {
  const Node& node = source_of(x);
  const bool is_tame =
      (is_map(node, "divide") && is_constant(node.inputs[1])) ||
      (is_map(node, "pow") &&
       uniform_value(node.inputs[1]).value_or(runtime::Number{.real = -1}).real >= 0);
  if ((!is_tame && is_one_of(node, operations)) || (by_data && scales_infinite_data(node)))
    return true;
  return levels > 0 &&
         (is_tame || is_one_of(node, {"add", "subtract", "negative", "multiply", "where", "pow",
                                      "log_ndtr"})) &&
         std::ranges::any_of(node.inputs, [&](const Tensor& input) {
           return may_blow_up(input, operations, by_data, levels - 1);
         });
}

/// Faster than an exponential or a quotient in its operand can grow, but no faster than a
/// logarithm.
bool levels_off(const Node& node) {
  return node.primitive == &kSoftmax || node.primitive == &kLogSoftmax ||
         node.primitive == &kLogSumExp ||
         is_one_of(node, {"exp", "expm1", "tanh", "sigmoid", "softplus", "log1mexp", "logaddexp",
                          "erf", "erfc", "ndtr", "log_ndtr"});
}

/// Finite, with a slope that is a limit, where its operand is infinite: sigmoid(log(x)), atan(1 /
/// x).
bool tames_infinity(const Node& node) {
  if (is_map(node, "atan")) return may_blow_up(node.inputs[0], {"divide"}, false);
  return levels_off(node) && std::ranges::any_of(node.inputs, [](const Tensor& x) {
           return may_blow_up(x, {"log", "log1p"}, false);
         });
}

}  // namespace

bool is_length(const Node& map) {
  return is_square_root(map) && is_sum_of_squares(map.inputs[0], kLevelsOfSums);
}

bool needs_guard(const Reverse& reverse, int index) {
  const ScalarOp& op = *reverse.node.attributes.scalar;
  if (op.selects != Zeros::none) return true;
  if (reverse.zeros != Zeros::unused) return reverse.zeros == Zeros::masked;
  // Forward mode and Hessians consist of chain products, which must stay cheap.
  if (&op != &kMultiply) return &op != &kChain;
  // A product's derivative is its other factor. Data may have gaps, where they are not used.
  const Tensor& other = reverse.input(1 - index);
  return (!reverse.wanted[1 - index] && !is_finite_constant(other)) ||
         (reverse.is_flattened && may_be_infinite_data(other, kLevelsOfFactors)) ||
         may_blow_up(other, {"log", "log1p", "exp", "divide", "pow"}, reverse.is_flattened);
}

bool flattens_singularity(const Reverse& reverse) {
  const Node& node = reverse.node;
  if (levels_off(node)) {
    return std::ranges::any_of(
        node.inputs, [](const Tensor& x) { return may_blow_up(x, {"exp", "divide"}, true); });
  }
  if (is_map(node, "atan")) return may_blow_up(node.inputs[0], {"exp"}, true);
  return weighs_root(reverse);
}

bool weighs_root(const Reverse& reverse) {
  const Node& node = reverse.node;
  // A root is finite where its slope is not, so a weight of 0 or its own radicand flattens it.
  return is_map(node, "multiply") && std::ranges::any_of(std::array{0, 1}, [&](int index) {
           const Node& root = source_of(node.inputs[index]);
           const Tensor& other = node.inputs[1 - index];
           return is_root(root) && !is_length(root) &&
                  (reverse.wanted[1 - index] ? equivalent(other, root.inputs[0], {})
                                             : !uniform_value(other));
         });
}

bool is_steep(const Node& node) {
  return (is_root(node) && !is_length(node)) ||
         is_one_of(node, {"asin", "acos", "acosh", "kink"}) || tames_infinity(node);
}

bool has_kink(const Node& node) { return is_length(node) || is_one_of(node, {"abs", "hypot"}); }

Tensor marked_steep(const Tensor& x) { return elementwise("kink", {x, filled(type_of(x), 1)}); }

bool may_lose_limit(const Reverse& reverse, int index) {
  const Node& node = reverse.node;
  if (is_map(node, "pow") && index == 1) return false;  // 0^p is flat.
  // In forward mode, the guard was for the mask of the reverse pass, not for this factor.
  if (node.attributes.scalar == &kMaskedChain)
    return reverse.is_steep && index == 0 && !reverse.wanted[1];
  return (reverse.is_steep || is_steep(node)) && node.attributes.scalar->selects == Zeros::none;
}

bool has_singularity(const Node& node) {
  const auto holds_one = [](const Graph& body) {
    return std::ranges::any_of(topological_order(body),
                               [](const NodePtr& inner) { return has_singularity(*inner); });
  };
  return is_steep(node) || has_kink(node) || node.primitive == &kNorm ||
         std::ranges::any_of(node.attributes.bodies, holds_one);
}

bool is_scaled_by_data(const Reverse& reverse, int index) {
  const Node& node = reverse.node;
  const bool scales = (node.attributes.scalar == &kMultiply && node.op != Op::reduce) ||
                      (is_map(node, "divide") && index == 1);
  return scales && !reverse.wanted[1 - index] && !uniform_value(node.inputs[1 - index]);
}

Tensors usage_of_inputs(const Reverse& reverse) {
  const Node& node = reverse.node;
  const bool moves = is_view(node.op) || node.op == Op::after || node.op == Op::gather ||
                     node.op == Op::insert || node.op == Op::concatenate ||
                     (node.op == Op::reduce && node.attributes.scalar != &kMultiply);
  // What levels off makes zeros that only their values show.
  // The zeros of data count as masks.
  const bool multiplies = node.op == Op::contract && (node.attributes.scalar != &kMultiply ||
                                                      !contains(reverse.wanted, false));
  if ((node.op != Op::map && !moves && !multiplies) || flattens_singularity(reverse)) return {};
  const Tensor usage = reverse.usage();
  if (multiplies) {
    const auto [a, b, result] = labels_of(node);
    return {contract(usage, filled(type_of(node.inputs[1]), 1), {result, b, a}, kChain),
            contract(filled(type_of(node.inputs[0]), 1), usage, {a, result, b}, kChain)};
  }
  // So does the mask of a product that was guarded before.
  if (node.attributes.scalar == &kMaskedChain) return {usage, {}};
  if (moves || node.attributes.scalar->selects != Zeros::none) {
    Reverse again{node, reverse.outputs, {usage}, reverse.wanted};
    return node.primitive->reverse(again);
  }
  Tensors usages(node.inputs.size(), usage);
  for (const int i : axis_range(static_cast<int>(usages.size()))) {
    if (reverse.is_steep && is_scaled_by_data(reverse, i)) usages[i] = {};
  }
  return usages;
}

Tensor times_kinked(const Reverse& reverse, int index, const Tensor& cotangent, const Tensor& usage,
                    const Tensor& slope, const Tensor& at_kink) {
  const bool is_guarded = reverse.zeros != Zeros::none;
  const Tensor counts = is_guarded ? at_kink & (usage != 0) : at_kink;
  // A guarded product would let a cotangent that is 0 by chance hide the kink.
  const Tensor safe = is_guarded ? where((cotangent == 0) & ~isfinite(slope), 0, slope) : slope;
  const Tensor place = reverse.input(index) + where(counts, zeros_of(type_of(slope)), NAN);
  return marked_steep(map(kChain, {cotangent, elementwise("kink", {safe, place})}));
}

}  // namespace croton::ir
