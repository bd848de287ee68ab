#include "rules/exponentials.hpp"

#include <cmath>

#include "croton/elementwise.hpp"
#include "croton/linalg.hpp"
#include "croton/special.hpp"
#include "croton/type_info.hpp"
#include "ir/coerce.hpp"
#include "primitives/core.hpp"

namespace croton::ir {
namespace {

/// This bounds the work per node, so that the pass stays linear.
constexpr int kMostVisits = 64;

/// The value `exp(exponent) * weight`. Either may be undefined, for a factor of 1.
struct Scaled {
  Tensor exponent;
  Tensor weight;
  /// False for a constant, a mask or a plain weight, none of which can overflow.
  bool is_exponential = false;

  /// Then the exponent is the whole logarithm.
  bool is_pure() const { return !weight.defined(); }
  Tensor weight_or_one() const { return is_pure() ? filled(type_of(exponent), 1) : weight; }
};

Scaled exponential(Tensor exponent) { return {std::move(exponent), {}, true}; }

/// The exponents that count towards a sum's largest.
Tensor weighted_exponents(const Scaled& x) {
  return x.is_pure() ? x.exponent : where(x.weight == 0, -HUGE_VAL, x.exponent);
}

Tensor shift_for(const Tensor& largest) {
  return elementwise("stop_gradient", {where(isinf(largest), 0, largest)});
}

/// x / exp(shift). A term of weight 0 may lie far above the shift, and must stay 0.
Tensor shifted(const Scaled& x, const Tensor& shift) {
  const Tensor rest = x.exponent - shift;
  const Tensor weight = x.weight_or_one();
  const double highest = std::log(finfo(rest.dtype()).max) - 1;
  // As a chain product, it is not taken for a weighted exponential again.
  return map(kChain, {weight, exp(where((weight == 0) & (rest > highest), highest, rest))});
}

Scaled sum_of(const Scaled& a, const Scaled& b) {
  if (a.is_pure() && b.is_pure()) return exponential(logaddexp(a.exponent, b.exponent));
  const Tensor shift = shift_for(maximum(weighted_exponents(a), weighted_exponents(b)));
  return {shift, shifted(a, shift) + shifted(b, shift), true};
}

Scaled sum_over(const Scaled& x, const std::vector<int>& axes) {
  if (x.is_pure()) return exponential(make_composite(kLogSumExp, {x.exponent}, {.axes = axes})[0]);
  const Tensor shift = shift_for(reduce(kMaximum, weighted_exponents(x), axes));
  return {shift, reduce(kAdd, shifted(x, spread(shift, x.exponent.shape(), axes)), axes), true};
}

Scaled product_of(const Scaled& a, const Scaled& b, bool divides) {
  Scaled result{a.exponent, a.weight, true};
  if (b.exponent.defined()) {
    const Tensor term = divides ? -b.exponent : b.exponent;
    result.exponent = a.exponent.defined() ? a.exponent + term : term;
  }
  if (b.is_pure()) return result;
  const Tensor weight = result.weight_or_one();
  result.weight = divides ? weight / b.weight : weight * b.weight;
  return result;
}

class Splitter {
 public:
  explicit Splitter(const TensorSet& opaque) : opaque_(opaque) {}

  Scaled split(const Tensor& x) {
    if (++visits_ > kMostVisits) return {{}, x};
    const Peeled peeled = peel(x, opaque_);
    Scaled parts = opaque_.contains(peeled.core) ? Scaled() : split_core(peeled.core);
    if (!parts.exponent.defined()) return {{}, x};
    parts.exponent = peeled.viewed(parts.exponent);
    if (!parts.is_pure()) parts.weight = peeled.viewed(parts.weight);
    return parts;
  }

  /// The exponents of tensors that have no weights, if one at least is an exponential. Else none.
  Tensors pure_exponents(const Tensors& tensors) {
    Tensors exponents;
    bool any = false;
    for (const Tensor& tensor : tensors) {
      const Scaled parts = split(tensor);
      if (!parts.is_pure()) return {};
      any = any || parts.is_exponential;
      exponents.push_back(parts.exponent);
    }
    return any ? exponents : Tensors();
  }

 private:
  Scaled split_core(const Tensor& x) {
    const Node& node = node_of(x);
    if (node.op == Op::map) return split_map(node);
    if (node.primitive == &kSoftmax)
      return exponential(make_composite(kLogSoftmax, node.inputs, node.attributes)[0]);
    if (node.op == Op::concatenate) {
      const Tensors pieces = pure_exponents(node.inputs);
      return pieces.empty() ? Scaled() : exponential(concatenate(pieces, node.attributes.axes[0]));
    }
    if (node.op == Op::reduce) {
      const Scaled terms = split(node.inputs[0]);
      const std::vector<int>& axes = node.attributes.axes;
      if (terms.is_exponential && node.attributes.scalar == &kAdd) return sum_over(terms, axes);
      const bool multiplies = node.attributes.scalar == &kMultiply;
      if (!terms.is_exponential || !terms.is_pure()) return {};
      return exponential(reduce(multiplies ? kAdd : *node.attributes.scalar, terms.exponent, axes));
    }
    const std::optional<runtime::Number> number = uniform_value(x);
    if (!number || !(number->real >= 0)) return {};
    return {filled(type_of(x), std::log(number->real))};
  }

  Scaled split_map(const Node& node) {
    const std::string_view name = node.attributes.scalar->name;
    const Tensor& first = node.inputs[0];
    if (name == "exp") return exponential(first);
    if (name == "sigmoid") return exponential(-softplus(-first));
    if (name == "ndtr") return exponential(log_ndtr(first));
    if (name == "add" || name == "multiply" || name == "divide") {
      const Scaled a = split(first);
      const Scaled b = split(node.inputs[1]);
      if (!a.is_exponential && !b.is_exponential) return {};
      if (name != "add") return product_of(a, b, name == "divide");
      return a.exponent.defined() && b.exponent.defined() ? sum_of(a, b) : Scaled();
    }
    if (name == "where") {
      const Tensors sides = pure_exponents(part(node.inputs, 1));
      return sides.empty() ? Scaled() : exponential(where(first, sides[0], sides[1]));
    }
    const DType dtype = node.types[0].dtype;
    if (name == "cast" && first.dtype() == bool_)
      return {where(first, 0, filled({dtype, {}}, -HUGE_VAL))};
    if (!is_floating(first.dtype()) || (name != "cast" && name != "sqrt" && name != "pow"))
      return {};
    const Tensors base = pure_exponents({first});
    if (base.empty()) return {};
    if (name == "pow") return exponential(map(kMaskedChain, {node.inputs[1], base[0]}));
    return exponential(name == "cast" ? cast(base[0], dtype) : 0.5 * base[0]);
  }

  const TensorSet& opaque_;
  int visits_ = 0;
};

/// log(a - b), for exponentials.
Tensor log_of_difference(const Node& difference, const TensorSet& opaque) {
  const Tensors logs = Splitter(opaque).pure_exponents(difference.inputs);
  if (logs.empty()) return {};
  return logs[0] + log1mexp(where(logs[1] == -HUGE_VAL, logs[1], logs[1] - logs[0]));
}

/// The logarithm of a determinant or of a product along axes, or else of its magnitude.
Tensor log_of_product(const Tensor& x, bool of_magnitude, const TensorSet& opaque) {
  const Peeled peeled = peel(x, opaque);
  const Node& node = node_of(peeled.core);
  if (opaque.contains(peeled.core)) return {};
  Tensor signs;
  Tensor total;
  if (node.primitive->name == "det") {
    const auto [sign, logarithm] = linalg::slogdet(node.inputs[0]);
    signs = sign;
    total = logarithm;
  } else if (node.op == Op::reduce && node.attributes.scalar == &kMultiply) {
    signs = reduce(kMultiply, sign(node.inputs[0]), node.attributes.axes);
    total = reduce(kAdd, log(abs(node.inputs[0])), node.attributes.axes);
  } else {
    return {};
  }
  return peeled.viewed(of_magnitude ? total
                                    : total + where(signs < 0, NAN, zeros_of(type_of(total))));
}

Tensor stable_log(const Tensor& x, const TensorSet& opaque) {
  if (const Scaled parts = Splitter(opaque).split(x); parts.is_exponential) {
    if (parts.is_pure()) return parts.exponent;
    // A negative weight times 0 is still 0.
    const Tensor vanishes = parts.exponent == -HUGE_VAL;
    return parts.exponent + log(parts.weight * where(vanishes, sign(parts.weight), 1));
  }
  const Peeled peeled = peel(x, opaque);
  const Node& node = node_of(peeled.core);
  if (opaque.contains(peeled.core)) return {};
  Tensor result;
  if (is_map(node, "subtract")) {
    result = log_of_difference(node, opaque);
  } else {
    const bool of_magnitude = is_map(node, "abs");
    result = log_of_product(of_magnitude ? node.inputs[0] : peeled.core, of_magnitude, opaque);
  }
  return result.defined() ? peeled.viewed(result) : result;
}

Tensor stable_log1p(const Tensor& x, const TensorSet& opaque) {
  const Peeled peeled = peel(x, opaque);
  const Node& node = node_of(peeled.core);
  const bool subtracts = is_map(node, "negative") && !opaque.contains(peeled.core);
  const Tensors logs = Splitter(opaque).pure_exponents({subtracts ? node.inputs[0] : x});
  if (logs.empty()) return {};
  return subtracts ? peeled.viewed(log1mexp(logs[0])) : softplus(logs[0]);
}

Tensor stable_quotient(const Node& node, const TensorSet& opaque) {
  Splitter splitter(opaque);
  const Tensors below = splitter.pure_exponents({node.inputs[1]});
  const Tensors above = below.empty() ? below : splitter.pure_exponents({node.inputs[0]});
  return above.empty() ? Tensor() : exp(above[0] - below[0]);
}

}  // namespace

Tensor on_exponents(const Node& node, const TensorSet& opaque) {
  if (is_map(node, "log")) return stable_log(node.inputs[0], opaque);
  if (is_map(node, "log1p")) return stable_log1p(node.inputs[0], opaque);
  return is_map(node, "divide") ? stable_quotient(node, opaque) : Tensor();
}

}  // namespace croton::ir
