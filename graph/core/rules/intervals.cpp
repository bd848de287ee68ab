#include "rules/intervals.hpp"

#include <numbers>

#include "croton/elementwise.hpp"
#include "ir/coerce.hpp"

namespace croton::ir {
namespace {

/// name(x) is `height * cdf(slope * x)` plus a constant.
struct Family {
  const char* name;
  const char* cdf;
  double slope;
  double height;
  bool is_odd = false;
};

constexpr Family kFamilies[] = {{"ndtr", "ndtr", 1, 1},
                                {"erfc", "ndtr", -std::numbers::sqrt2, 2},
                                {"erf", "ndtr", std::numbers::sqrt2, 2, true},
                                {"sigmoid", "sigmoid", 1, 1},
                                {"tanh", "sigmoid", 2, 2, true}};

struct End {
  const Family* family = nullptr;
  Tensor argument;
  double factor = 1;
};

End end_of(const Tensor& x, const TensorSet& opaque) {
  const Peeled peeled = peel(x, opaque);
  const Node& node = node_of(peeled.core);
  if (node.op != Op::map || opaque.contains(peeled.core)) return {};
  for (const Family& family : kFamilies) {
    if (is_map(node, family.name)) return {&family, peeled.viewed(node.inputs[0])};
  }
  const bool divides = is_map(node, "divide");
  for (int i = divides ? 1 : 0; i < 2 && (divides || is_map(node, "multiply")); ++i) {
    const std::optional<runtime::Number> number = uniform_value(node.inputs[i]);
    if (!number || !(number->real > 0) || uniform_value(node.inputs[1 - i])) continue;
    End end = end_of(node.inputs[1 - i], opaque);
    if (end.family == nullptr) return {};
    return {end.family, peeled.viewed(end.argument),
            divides ? end.factor / number->real : end.factor * number->real};
  }
  return {};
}

bool is_reflected(const End& a, const End& b, const TensorSet& opaque) {
  const Node& first = node_of(peel(a.argument, opaque).core);
  const Node& second = node_of(peel(b.argument, opaque).core);
  return is_map(first, "where") && is_map(second, "where") && first.inputs[0].is(second.inputs[0]);
}

}  // namespace

std::optional<Interval> as_interval(const Node& difference, const TensorSet& opaque) {
  if (!is_map(difference, "subtract") || !is_floating(difference.types[0].dtype)) return {};
  const End upper = end_of(difference.inputs[0], opaque);
  const End lower = upper.family != nullptr ? end_of(difference.inputs[1], opaque) : End();
  if (lower.family == nullptr || lower.family != upper.family || lower.factor != upper.factor ||
      is_reflected(upper, lower, opaque))
    return {};
  const Family& family = *upper.family;
  const Tensor b = family.slope == 1 ? upper.argument : family.slope * upper.argument;
  const Tensor a = family.slope == 1 ? lower.argument : family.slope * lower.argument;
  const Tensor is_above = a > -b;
  Interval interval{elementwise(family.cdf, {where(is_above, -a, b)}),
                    elementwise(family.cdf, {where(is_above, -b, a)}),
                    family.height * upper.factor};
  if (family.is_odd) {
    interval.is_central = (abs(a) < 1) | (abs(b) < 1);
    // As a sum, it is not taken for an interval again.
    interval.central = difference.inputs[0] + -difference.inputs[1];
  }
  return interval;
}

}  // namespace croton::ir
