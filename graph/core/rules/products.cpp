#include "rules/products.hpp"

#include <cmath>

#include "croton/elementwise.hpp"
#include "ir/coerce.hpp"

namespace croton::ir {
namespace {

constexpr int kMostLevels = 6;

Signed plainly(const Tensor& x) { return {log(abs(x)), sign(x)}; }

std::optional<Signed> split(const Tensor& x, const TensorSet& opaque, int levels);

std::optional<Signed> split_core(const Node& node, const TensorSet& opaque, int levels) {
  if (node.primitive->signed_logarithm != nullptr) {
    const Tensors parts = node.primitive->signed_logarithm(node);
    return Signed{parts[1], parts[0]};
  }
  if (node.op == Op::reduce && node.attributes.scalar == &kMultiply) {
    const Signed each = split(node.inputs[0], opaque, levels).value_or(plainly(node.inputs[0]));
    return Signed{reduce(kAdd, each.logarithm, axes_of(node)),
                  reduce(kMultiply, each.sign, axes_of(node))};
  }
  if (node.op != Op::map) return {};
  const std::string_view name = node.attributes.scalar->name;
  const bool has_two_factors = name == "multiply" || name == "divide";
  if (!has_two_factors && name != "pow" && name != "sqrt" && name != "abs" && name != "negative")
    return {};
  const std::optional<Signed> first = split(node.inputs[0], opaque, levels);
  if (has_two_factors) {
    const std::optional<Signed> second = split(node.inputs[1], opaque, levels);
    if (!first && !second) return {};
    const Signed a = first.value_or(plainly(node.inputs[0]));
    const Signed b = second.value_or(plainly(node.inputs[1]));
    return Signed{name == "divide" ? a.logarithm - b.logarithm : a.logarithm + b.logarithm,
                  name == "divide" ? where(b.sign < 0, -a.sign, a.sign) : a.sign * b.sign};
  }
  if (!first) return {};
  const auto& [logarithm, sign] = *first;
  if (name == "abs") return Signed{logarithm, abs(sign)};
  if (name == "negative") return Signed{logarithm, -sign};
  if (name == "sqrt") return Signed{0.5 * logarithm, sqrt(sign)};
  // Anything to the power of 0 is 1.
  return Signed{map(kMaskedChain, {node.inputs[1], logarithm}), pow(sign, node.inputs[1])};
}

std::optional<Signed> split(const Tensor& x, const TensorSet& opaque, int levels) {
  const Peeled peeled = peel(x, opaque);
  if (levels == 0 || opaque.contains(peeled.core)) return {};
  const std::optional<Signed> parts = split_core(node_of(peeled.core), opaque, levels - 1);
  if (!parts) return {};
  return Signed{peeled.viewed(parts->logarithm), peeled.viewed(parts->sign)};
}

}  // namespace

std::optional<Signed> signed_logarithm(const Tensor& x, const TensorSet& opaque) {
  return split(x, opaque, kMostLevels);
}

Tensor log_of_products(const Tensor& x, const TensorSet& opaque) {
  const std::optional<Signed> parts = signed_logarithm(x, opaque);
  if (!parts) return {};
  return parts->logarithm + where(parts->sign >= 0, zeros_of(type_of(x)), NAN);
}

}  // namespace croton::ir
