#include "rules/lengths.hpp"

#include <cmath>

#include "croton/elementwise.hpp"
#include "ir/coerce.hpp"
#include "primitives/norm.hpp"
#include "rules/singularities.hpp"

namespace croton::ir {
namespace {

constexpr int kMostFactors = 3;

/// The value `factor * length`. Without a factor it is the length alone.
struct Multiple {
  Tensor length;
  Tensor square;
  Tensor factor;

  Tensor times(const Tensor& x) const { return factor.defined() ? map(kChain, {factor, x}) : x; }
};

Tensor square_of(const Node& node) {
  const auto squared = [&](int input) { return node.inputs[input] * node.inputs[input]; };
  if (node.primitive == &kNorm && node.get<Norm>().order == 2)
    return reduce(kAdd, squared(0), node.get<Norm>().axes);
  if (is_map(node, "abs")) return squared(0);
  if (is_map(node, "hypot")) return squared(0) + squared(1);
  return is_length(node) ? node.inputs[0] : Tensor();
}

std::optional<Multiple> as_multiple(const Tensor& x, const TensorSet& opaque, int levels) {
  const Peeled peeled = peel(x, opaque);
  const Node& node = node_of(peeled.core);
  if (opaque.contains(peeled.core)) return {};
  if (const Tensor square = square_of(node); square.defined())
    return Multiple{x, peeled.viewed(square)};
  const bool multiplies = is_map(node, "multiply");
  if (levels == 0 || !(multiplies || is_map(node, "divide") || is_map(node, "negative"))) return {};
  for (const int i : axis_range(multiplies ? 2 : 1)) {
    const std::optional<Multiple> inner = as_multiple(node.inputs[i], opaque, levels - 1);
    if (!inner) continue;
    Tensors inputs = node.inputs;
    inputs[i] = inner->factor.defined() ? inner->factor : filled(node.types[0], 1);
    return Multiple{peeled.viewed(inner->length), peeled.viewed(inner->square),
                    peeled.viewed(map(*node.attributes.scalar, inputs))};
  }
  return {};
}

}  // namespace

Tensor smooth_square(const Node& node, const TensorSet& opaque) {
  const bool is_square = is_map(node, "pow") && is_filled_with(node.inputs[1], 2);
  if ((!is_square && !is_map(node, "multiply")) || !is_floating(node.types[0].dtype)) return {};
  const Tensor& other = node.inputs[is_square ? 0 : 1];
  const std::optional<Multiple> a = as_multiple(node.inputs[0], opaque, kMostFactors);
  const std::optional<Multiple> b = a ? as_multiple(other, opaque, kMostFactors) : std::nullopt;
  if (!b || !equivalent(a->length, b->length, opaque)) return {};
  Tensor smooth = a->times(b->times(a->square));
  if (!a->factor.defined() && !b->factor.defined()) return smooth;
  // The square alone may overflow where its multiple does not. A chain product is not matched
  // again.
  return where(a->length == 0, smooth, map(kChain, {node.inputs[0], other}));
}

}  // namespace croton::ir
