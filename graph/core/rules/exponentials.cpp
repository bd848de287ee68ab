#include "rules/exponentials.hpp"

#include <cmath>

#include "croton/elementwise.hpp"
#include "croton/special.hpp"
#include "croton/type_info.hpp"
#include "ir/coerce.hpp"
#include "primitives/core.hpp"
#include "rules/picking.hpp"
#include "rules/products.hpp"

namespace croton::ir {
namespace {

/// This bounds the work per node, so that the pass stays linear.
constexpr int kMostVisits = 64;
constexpr int kMostTerms = 3;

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
  if (x.is_pure())
    return exponential(make_composite(kLogSumExp, {x.exponent}, {AxisList{axes}})[0]);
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

/// exp(a) - exp(b), whose weight is its sign.
Scaled difference_of(const Tensor& a, const Tensor& b) {
  const Tensor is_negative = a < b;
  const Tensor larger = where(is_negative, b, a);
  const Tensor smaller = where(is_negative, a, b);
  const Tensor gap = where(smaller == -HUGE_VAL, smaller, smaller - larger);
  // Equal terms keep their difference as the weight, so that it has a slope.
  const Tensor vanishes = gap == 0;
  return {larger + log1mexp(where(vanishes, -HUGE_VAL, gap)),
          where(vanishes, 0 - expm1(gap), where(is_negative, -1, filled(type_of(a), 1))), true};
}

/// An exponent that is a sum with logarithms among its terms, as the exponential of the others
/// times those weights. A weight of 0 then has a finite slope, where log(w) has none.
std::optional<Scaled> with_weights(const Tensor& exponent, const TensorSet& opaque,
                                   int levels = kMostTerms) {
  const Peeled peeled = peel(exponent, opaque);
  const Node& node = node_of(peeled.core);
  if (opaque.contains(peeled.core)) return {};
  if (is_map(node, "log") || is_map(node, "log1p")) {
    const Tensor weight = is_map(node, "log") ? node.inputs[0] : 1 + node.inputs[0];
    return Scaled{zeros_of(type_of(exponent)),
                  peeled.viewed(weight + where(weight < 0, NAN, zeros_of(type_of(weight)))), true};
  }
  if (levels > 0 && (node.op == Op::concatenate || is_map(node, "where"))) {
    const int first = node.op == Op::map ? 1 : 0;
    Tensors exponents = node.inputs;
    Tensors weights = node.inputs;
    bool any = false;
    for (const int i : axis_range(first, static_cast<int>(node.inputs.size()))) {
      const std::optional<Scaled> side = with_weights(node.inputs[i], opaque, levels - 1);
      any = any || side;
      if (side) exponents[i] = side->exponent;
      weights[i] = side ? side->weight : filled(type_of(node.inputs[i]), 1);
    }
    const auto rebuilt = [&](const Tensors& inputs) {
      return peeled.viewed(output_of(with_inputs(pointer_of(peeled.core), inputs)));
    };
    return any ? std::optional(Scaled{rebuilt(exponents), rebuilt(weights), true}) : std::nullopt;
  }
  const bool adds = is_map(node, "add");
  if (levels == 0 || (!adds && !is_map(node, "subtract"))) return {};
  for (const int i : axis_range(adds ? 2 : 1)) {
    const std::optional<Scaled> term = with_weights(node.inputs[i], opaque, levels - 1);
    if (!term) continue;
    Tensors inputs = node.inputs;
    inputs[i] = term->exponent;
    return Scaled{peeled.viewed(map(*node.attributes.scalar, inputs)), peeled.viewed(term->weight),
                  true};
  }
  return {};
}

/// Whether `x` is a product or a quotient with one of `functions` among its factors, or a sum of
/// such.
bool has_factor(const Tensor& x, std::initializer_list<std::string_view> functions,
                const TensorSet& opaque, int levels = kMostTerms) {
  const Tensor core = peel(x, opaque).core;
  const Node& node = node_of(core);
  if (node.op != Op::map || opaque.contains(core)) return false;
  const std::string_view name = node.attributes.scalar->name;
  if (contains(functions, name)) return true;
  if (name == "add" && levels > 0) {
    return std::ranges::all_of(node.inputs, [&](const Tensor& term) {
      return has_factor(term, functions, opaque, levels - 1);
    });
  }
  const int factors = name == "multiply" || name == "divide"
                          ? 2
                          : static_cast<int>(name == "pow" || name == "sqrt" || name == "negative");
  return levels > 0 && std::ranges::any_of(part(node.inputs, 0, factors), [&](const Tensor& input) {
           return has_factor(input, functions, opaque, levels - 1);
         });
}

/// Functions that are never negative, and have a row for their logarithm.
constexpr std::array<std::string_view, 7> kWithLogarithms{
    "ndtr", "gammainc", "gammaincc", "betainc", "betaincc", "i0", "kv"};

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
      return pieces.empty() ? Scaled() : exponential(concatenate(pieces, node.get<OneAxis>().axis));
    }
    if (node.op == Op::reduce) {
      const Scaled terms = split(node.inputs[0]);
      const std::vector<int>& axes = axes_of(node);
      if (terms.is_exponential && node.attributes.scalar == &kAdd) return sum_over(terms, axes);
      const bool multiplies = node.attributes.scalar == &kMultiply;
      if (terms.is_exponential && !terms.is_pure() && multiplies)
        return {reduce(kAdd, terms.exponent, axes), reduce(kMultiply, terms.weight, axes), true};
      if (!terms.is_exponential || !terms.is_pure()) return {};
      return exponential(reduce(multiplies ? kAdd : *node.attributes.scalar, terms.exponent, axes));
    }
    const std::optional<runtime::Number> number = uniform_value(x);
    if (!number || !(number->real >= 0)) return {};
    return {filled(type_of(x), std::log(number->real))};
  }

  /// A determinant that divides, as in a normal density, joins the exponent. Where it multiplies it
  /// may be 0, and its logarithm would have no slope.
  Scaled as_divisor(const Scaled& x) const {
    const std::optional<Signed> parts =
        x.exponent.defined() ? std::nullopt : signed_logarithm(x.weight, opaque_);
    return parts ? Scaled{parts->logarithm, parts->sign} : x;
  }

  Scaled as_factor(const Scaled& x) const {
    if (x.exponent.defined()) return x;
    const Node& node = node_of(peel(x.weight, opaque_).core);
    const bool divides =
        is_map(node, "pow") && uniform_value(node.inputs[1]).value_or(runtime::Number{}).real < 0;
    return divides ? as_divisor(x) : x;
  }

  Scaled split_map(const Node& node) {
    const std::string_view name = node.attributes.scalar->name;
    const Tensor& first = node.inputs[0];
    if (name == "exp") return with_weights(first, opaque_).value_or(exponential(first));
    if (name == "expm1") return difference_of(first, zeros_of(type_of(first)));
    if (name == "negative") {
      const Scaled x = split(first);
      return x.is_exponential ? Scaled{x.exponent, -x.weight_or_one(), true} : Scaled();
    }
    if (name == "sigmoid") return exponential(-softplus(-first));
    if (contains(kWithLogarithms, name))
      return exponential(map(scalar_op(fmt::format("log_{}", name)), node.inputs));
    if (name == "add" || name == "multiply" || name == "divide") {
      const Scaled a = split(first);
      const Scaled b = split(node.inputs[1]);
      if (!a.is_exponential && !b.is_exponential) return {};
      if (name == "divide") return product_of(a, as_divisor(b), true);
      if (name == "multiply") return product_of(as_factor(a), as_factor(b), false);
      return a.exponent.defined() && b.exponent.defined() ? sum_of(a, b) : Scaled();
    }
    if (name == "subtract") {
      const Tensors logs = pure_exponents(node.inputs);
      return logs.empty() ? Scaled() : difference_of(logs[0], logs[1]);
    }
    if (name == "where") {
      const Tensors sides = pure_exponents(part(node.inputs, 1));
      if (!sides.empty()) return exponential(where(first, sides[0], sides[1]));
      // An interval has a weight, and one of `erf` or `tanh` is an exponential only in its tails.
      for (const int side : {2, 1}) {
        const Scaled x = split(node.inputs[side]);
        if (!x.is_exponential || x.is_pure()) continue;
        const Tensor is_side = side == 1 ? first : ~first;
        return {where(is_side, x.exponent, 0), where(is_side, x.weight, node.inputs[3 - side]),
                true};
      }
      return {};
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

Tensor stable_log(const Tensor& x, const TensorSet& opaque) {
  if (const Scaled parts = Splitter(opaque).split(picked_first(x, opaque)); parts.is_exponential) {
    if (parts.is_pure()) return parts.exponent;
    // A negative weight times 0 is still 0.
    const Tensor vanishes = parts.exponent == -HUGE_VAL;
    const Tensor weight = parts.weight * where(vanishes, sign(parts.weight), 1);
    const Tensor logarithm = log_of_products(weight, opaque);
    return parts.exponent + (logarithm.defined() ? logarithm : log(weight));
  }
  return log_of_products(x, opaque);
}

Tensor stable_log1p(const Tensor& x, const TensorSet& opaque) {
  const Peeled peeled = peel(x, opaque);
  const Node& node = node_of(peeled.core);
  const bool subtracts = is_map(node, "negative") && !opaque.contains(peeled.core);
  const Tensors logs = Splitter(opaque).pure_exponents({subtracts ? node.inputs[0] : x});
  if (logs.empty()) return {};
  return subtracts ? peeled.viewed(log1mexp(logs[0])) : softplus(logs[0]);
}

/// a * b or a / b. Unless a weight must be guarded, the exponential keeps its own shape.
Tensor joined_value(const Scaled& a, const Scaled& b, bool divides) {
  const Scaled whole = product_of(a, b, divides);
  if (whole.is_pure()) return exp(whole.exponent);
  // In a share of a sum, a term of weight 0 may lie far above all the others.
  if (divides && !b.is_pure()) return shifted(whole, zeros_of(type_of(whole.exponent)));
  // Each weight takes half, since their product alone might overflow.
  const Tensor half = exp(0.5 * whole.exponent);
  const auto scaled = [&](const Scaled& x) {
    return x.is_pure() ? half : map(kChain, {x.weight, half});
  };
  return map(kChain, {scaled(a), scaled(b)});
}

/// Joins the exponents of a product or a quotient, each side of which may overflow or vanish alone.
Tensor stable_product(const Node& node, const TensorSet& opaque) {
  const bool divides = is_map(node, "divide");
  const auto grows = [&](const Tensor& x) { return has_factor(x, {"exp"}, opaque); };
  const auto is_exponential = [&](const Tensor& x) {
    return has_factor(x, {"exp", "sigmoid", "ndtr"}, opaque);
  };
  // Bounded factors, such as a network's gates, are best multiplied as they are.
  if (!divides && !(std::ranges::any_of(node.inputs, grows) &&
                    std::ranges::all_of(node.inputs, is_exponential)))
    return {};
  if (!divides && equivalent(node.inputs[0], node.inputs[1], opaque)) return {};
  Splitter splitter(opaque);
  const Scaled second = splitter.split(node.inputs[1]);
  if (!second.is_exponential) return {};
  const Scaled first = splitter.split(node.inputs[0]);
  return first.is_exponential ? joined_value(first, second, divides) : Tensor();
}

}  // namespace

Tensor on_exponents(const Node& node, const TensorSet& opaque) {
  if (is_map(node, "log")) return stable_log(node.inputs[0], opaque);
  if (is_map(node, "log2") || is_map(node, "log10")) {
    const Tensor natural = stable_log(node.inputs[0], opaque);
    return natural.defined() ? natural / std::log(is_map(node, "log2") ? 2 : 10) : natural;
  }
  if (is_map(node, "log1p")) return stable_log1p(node.inputs[0], opaque);
  return is_map(node, "divide") || is_map(node, "multiply") ? stable_product(node, opaque)
                                                            : Tensor();
}

Tensor with_plain_weights(const Node& node, const TensorSet& opaque) {
  const bool is_pair = is_map(node, "logaddexp");
  if (!is_pair && node.primitive != &kLogSumExp && node.primitive != &kSoftmax) return {};
  std::vector<Scaled> terms;
  for (const Tensor& x : node.inputs)
    terms.push_back(with_weights(x, opaque).value_or(exponential(x)));
  if (std::ranges::all_of(terms, &Scaled::is_pure)) return {};
  const std::vector<int> axes = is_pair ? std::vector<int>() : axes_of(node);
  const Scaled total = is_pair ? sum_of(terms[0], terms[1]) : sum_over(terms[0], axes);
  if (node.primitive != &kSoftmax) return total.exponent + log(total.weight);
  const Shape& shape = node.types[0].shape;
  return shifted(terms[0], spread(total.exponent, shape, axes)) / spread(total.weight, shape, axes);
}

}  // namespace croton::ir
