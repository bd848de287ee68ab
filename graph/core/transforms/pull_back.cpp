#include "transforms/pull_back.hpp"

#include "ir/build.hpp"
#include "ir/rewrite.hpp"
#include "primitives/printing.hpp"
#include "rules/singularities.hpp"

namespace croton::ir {
namespace {

/// For how many operations a cotangent counts as steep or as flattened.
constexpr int kReach = 6;

bool has_derivative(const Node& node) {
  if (node.op == Op::map) return node.attributes.scalar->partials != nullptr;
  return node.primitive->reverse != nullptr || node.primitive->decompose != nullptr;
}

/// The float tensors that vary with `wrt`.
TensorSet varying(const std::vector<NodePtr>& order, const Tensors& wrt) {
  TensorSet found = set_of(wrt);
  const auto varies = [&](const Tensor& tensor) { return found.contains(tensor); };
  for (const NodePtr& node : order) {
    if (!has_derivative(*node) || std::ranges::none_of(node->inputs, varies)) continue;
    if (node->op == Op::after && !varies(node->inputs[0])) continue;
    for (int i = 0; i < std::ssize(node->types); ++i) {
      if (is_floating(node->types[i].dtype)) found.insert({*node, i});
    }
  }
  return found;
}

void accumulate(Cotangent& sum, const Cotangent& term) {
  if (!term.value.defined()) return;
  if (!sum.value.defined()) {
    sum = term;
    return;
  }
  // An element that any dense path uses is no hard zero.
  const auto [low, high] = std::minmax(sum.zeros, term.zeros);
  const auto add = [](const Tensor& a, const Tensor& b) {
    const DType dtype = sum_type(a).dtype;
    return map(kAdd, {cast(a, dtype), cast(b, dtype)});
  };
  const auto usage_of = [](const Cotangent& x) { return x.usage.defined() ? x.usage : x.value; };
  const bool has_usage = low != Zeros::none && (sum.usage.defined() || term.usage.defined());
  sum = {add(sum.value, term.value), low == Zeros::none ? low : high,
         has_usage ? add(usage_of(sum), usage_of(term)) : Tensor(),
         std::max(sum.steep_for, term.steep_for), std::max(sum.flattened_for, term.flattened_for)};
}

Tensor rounded(const Tensor& sum, const Tensor& primal) {
  return sum.defined() ? cast(sum, primal.dtype()) : sum;
}

/// Among several outputs, one without hard zeros must not lose that to another that has some.
Tensor usage_given(const Node& node, const Cotangent& sum, const Tensor& output) {
  return node.types.size() > 1 && sum.value.defined() ? sum.usage_as(type_of(output))
                                                      : rounded(sum.usage, output);
}

Tensors apply_rule(Reverse& reverse) {
  const Node& node = reverse.node;
  if (node.primitive->reverse != nullptr) {
    Tensors cotangents = node.primitive->reverse(reverse);
    if (flattens_singularity(reverse)) reverse.raise_zeros(Zeros::unused);
    return cotangents;
  }
  return reverse_of_call(
      [&](const Tensors& inputs) { return node.primitive->decompose(inputs, node.attributes); },
      node.inputs, reverse);
}

}  // namespace

Tensor Cotangent::usage_as(const Type& type) const {
  if (!value.defined() || zeros == Zeros::none) return filled(type, value.defined() ? 1 : 0);
  return cast(usage.defined() ? usage : value, type.dtype);
}

std::vector<Part> tracked_parts(const Reverse& reverse) {
  if (reverse.usages.empty()) return {&Cotangent::value};
  return {&Cotangent::value, &Cotangent::usage};
}

Tensor part_as(const Cotangent& cotangent, Part which, const Type& type) {
  return which == &Cotangent::usage ? cotangent.usage_as(type)
                                    : cast(or_zeros(cotangent.value, type), type.dtype);
}

Cotangent seed_of(const Reverse& reverse, int index) {
  if (!reverse.cotangents[index].defined()) return {};
  return {reverse.cotangents[index], reverse.zeros,
          reverse.usages.empty() ? Tensor() : reverse.usage(index), reverse.is_steep ? kReach : 0};
}

Type sum_type(const Tensor& x) {
  return {runtime::is_half(x.dtype()) ? float32 : x.dtype(), x.shape()};
}

Cotangents pull_back(const Tensors& outputs, const Cotangents& seeds, const Tensors& wrt) {
  Cotangents results = pull_back_unrounded(outputs, seeds, wrt);
  for (std::size_t i = 0; i < wrt.size(); ++i) results[i].value = rounded(results[i].value, wrt[i]);
  return results;
}

Cotangents pull_back_unrounded(const Tensors& outputs, const Cotangents& seeds,
                               const Tensors& wrt) {
  const std::vector<NodePtr> order = nodes_since(oldest_serial(wrt), outputs);
  const TensorSet active = varying(order, wrt);
  const bool tracks_usage =
      std::ranges::any_of(seeds, [](const Cotangent& seed) { return seed.usage.defined(); }) ||
      std::ranges::any_of(order, [&](const NodePtr& node) {
        const auto is_active = [&](const Tensor& input) { return active.contains(input); };
        return std::ranges::any_of(node->inputs, is_active) && has_singularity(*node);
      });
  TensorMap<Cotangent> sums;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (active.contains(outputs[i])) accumulate(sums[outputs[i]], seeds[i]);
  }
  for (std::size_t position = order.size(); position-- > 0;) {
    const NodePtr& node = order[position];
    // A derivative runs a loop or a branch again, which must not print again.
    const NodePtr silent = without_effects(node, {Op::print});
    Reverse reverse{*silent, outputs_of(node)};
    int steep_for = 0;
    int flattened_for = 0;
    for (const Tensor& output : reverse.outputs) {
      const Cotangent& sum = sums[output];
      reverse.cotangents.push_back(rounded(sum.value, output));
      reverse.raise_zeros(sum.zeros);
      if (tracks_usage) reverse.usages.push_back(usage_given(*node, sum, output));
      steep_for = std::max(steep_for, sum.steep_for);
      flattened_for = std::max(flattened_for, sum.flattened_for);
    }
    reverse.is_steep = steep_for > 0;
    reverse.is_flattened = flattened_for > 0;
    for (const Tensor& input : node->inputs) reverse.wanted.push_back(active.contains(input));
    if (!has_derivative(*node) || !contains(reverse.wanted, true) ||
        std::ranges::none_of(reverse.cotangents, &Tensor::defined)) {
      continue;
    }
    Origin origin = node->origin.operation != nullptr ? node->origin : current_origin();
    origin.derivative = true;
    const OriginScope scope(origin);
    const Reverse given = tracks_usage ? reverse : Reverse{*silent};
    const Tensors cotangents = apply_rule(reverse);
    Tensors usages = reverse.input_usages;
    if (tracks_usage && usages.empty() && reverse.zeros != Zeros::none)
      usages = usage_of_inputs(given);
    usages.resize(cotangents.size());
    const int spent = is_view(node->op) || node->op == Op::after ? 0 : 1;
    steep_for = is_steep(*node) || reverse.leaves_steep ? kReach : steep_for - spent;
    flattened_for = flattens_singularity(reverse) ? kReach : flattened_for - spent;
    for (std::size_t i = 0; i < cotangents.size(); ++i) {
      if (reverse.wanted[i])
        accumulate(sums[node->inputs[i]],
                   {cotangents[i], reverse.zeros, usages[i], steep_for, flattened_for});
    }
  }
  Cotangents results;
  for (const Tensor& tensor : wrt) results.push_back(sums[tensor]);
  return results;
}

// The reverse map is linear in its cotangents, so reversing it again gives the forward one.
Cotangents push_through(const Tensors& outputs, const Cotangents& tangents, const Tensors& wrt) {
  Tensors probes;
  Cotangents seeds;
  for (const Tensor& y : outputs)
    seeds.push_back({probes.emplace_back(variable(zeros_of(type_of(y))))});
  const Cotangents found = pull_back(outputs, seeds, wrt);
  Tensors reversed;
  for (std::size_t i = 0; i < wrt.size(); ++i)
    reversed.push_back(or_zeros(found[i].value, type_of(wrt[i])));
  return pull_back(reversed, tangents, probes);
}

Cotangents pull_back_call(const TensorFunction& equivalent, const Tensors& inputs,
                          const Reverse& reverse) {
  // Each gets a node of its own, since one input may be another, or come from it.
  Tensors arguments = inputs;
  Tensors wrt;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (reverse.wanted[i]) wrt.push_back(arguments[i] = variable(inputs[i]));
  }
  Cotangents seeds;
  for (const int i : axis_range(static_cast<int>(reverse.cotangents.size())))
    seeds.push_back(seed_of(reverse, i));
  const Cotangents found = pull_back(equivalent(arguments), seeds, wrt);
  Cotangents cotangents(inputs.size());
  auto next = found.begin();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (reverse.wanted[i]) cotangents[i] = *next++;
  }
  return cotangents;
}

Tensors as_rule_gives(const Cotangents& cotangents, Reverse& reverse) {
  Tensors values;
  for (const Cotangent& cotangent : cotangents) {
    const Tensor& value = values.emplace_back(cotangent.value);
    reverse.raise_zeros(cotangent.zeros);
    reverse.leaves_steep = reverse.leaves_steep || cotangent.steep_for > 0;
    if (!reverse.usages.empty())
      reverse.input_usages.push_back(value.defined() ? cotangent.usage_as(type_of(value))
                                                     : Tensor());
  }
  return values;
}

Tensors reverse_of_call(const TensorFunction& equivalent, const Tensors& inputs, Reverse& reverse) {
  return as_rule_gives(pull_back_call(equivalent, inputs, reverse), reverse);
}

Tensor or_zeros(const Tensor& cotangent, const Type& type) {
  return cotangent.defined() ? cotangent : zeros_of(type);
}

}  // namespace croton::ir
