#include "rules/pattern.hpp"

#include <cmath>
#include <set>

#include "control/checkpoint.hpp"
#include "ir/build.hpp"
#include "rules/rewrite_log.hpp"

namespace croton::ir {
namespace {

constexpr int kVariables = 3;
/// These bound the work per node, so that a pass stays linear.
constexpr int kComparedLevels = 6;
constexpr std::size_t kMostPeeled = 8;

bool equivalent(const Tensor& a, const Tensor& b, const TensorSet& opaque, int levels) {
  if (a.is(b)) return true;
  const Node& first = node_of(a);
  const Node& second = node_of(b);
  if (levels == 0 || index_of(a) != index_of(b) || opaque.contains(a) || opaque.contains(b))
    return false;
  return first.attributes.bodies.empty() && same_operation(first, second) &&
         std::ranges::equal(first.inputs, second.inputs, [&](const Tensor& x, const Tensor& y) {
           return equivalent(x, y, opaque, levels - 1);
         });
}

bool is_number(const Tensor& tensor, double number, const TensorSet& opaque) {
  const Tensor core = peel(tensor, opaque).core;
  return !opaque.contains(core) && is_filled_with(core, number);
}

/// Matches `tensor`, which the root sees through `above`.
bool match(const Pattern& pattern, const Tensor& tensor, const Peeled& above, Tensors& bound,
           const TensorSet& opaque) {
  if (pattern.slot >= 0) {
    const Tensor seen = above.viewed(tensor);
    if (!bound[pattern.slot].defined()) bound[pattern.slot] = seen;
    return equivalent(bound[pattern.slot], seen, opaque);
  }
  if (pattern.op == nullptr) return is_number(tensor, pattern.number, opaque);
  Peeled peeled = peel(tensor, opaque);
  const Node& node = node_of(peeled.core);
  if (node.op != Op::map || node.attributes.scalar != pattern.op || opaque.contains(peeled.core))
    return false;
  peeled.views = joined(above.views, peeled.views);
  for (std::size_t swap = 0; swap < (pattern.op->commutes ? 2 : 1); ++swap) {
    Tensors trial = bound;
    bool matches = true;
    for (std::size_t i = 0; matches && i < node.inputs.size(); ++i) {
      matches = match(pattern.operands[i], node.inputs[i ^ swap], peeled, trial, opaque);
    }
    if (matches) {
      bound = std::move(trial);
      return true;
    }
  }
  return false;
}

/// A quick test that allocates nothing, and that most rules fail.
bool may_match(const Pattern& pattern, const Node& node) {
  return std::ranges::all_of(pattern.operands, [&](const Pattern& operand) {
    return operand.slot >= 0 || std::ranges::any_of(node.inputs, [&](const Tensor& input) {
             const Node& source = node_of(input);
             if (source.op == Op::map) return source.attributes.scalar == operand.op;
             return source.op == Op::constant ? operand.op == nullptr : !source.inputs.empty();
           });
  });
}

}  // namespace

Pattern Pattern::variable(int slot) {
  Pattern pattern = 0.0;
  pattern.slot = slot;
  return pattern;
}

Tensor Peeled::viewed(Tensor tensor) const {
  for (auto view = views.rbegin(); view != views.rend(); ++view) {
    Tensors inputs = (*view)->inputs;
    inputs[0] = tensor;
    tensor = output_of(new_node(*(*view)->primitive, inputs, (*view)->attributes,
                                {{tensor.dtype(), (*view)->types[0].shape}}));
  }
  return tensor;
}

Peeled peel(const Tensor& tensor, const TensorSet& opaque) {
  Peeled peeled{tensor, {}};
  while (peeled.views.size() < kMostPeeled && !opaque.contains(peeled.core)) {
    const Node& node = node_of(peeled.core);
    if (node.primitive == &kCheckpoint) {
      peeled.core = node.inputs[index_of(peeled.core)];
      continue;
    }
    if (!is_view(node.op) && node.op != Op::gather && node.op != Op::after) break;
    peeled.views.push_back(pointer_of(peeled.core));
    peeled.core = peeled.views.back()->inputs[0];
  }
  return peeled;
}

bool same_operation(const Node& a, const Node& b) {
  if (&a == &b) return true;
  if (a.primitive != b.primitive || a.op == Op::input || a.op == Op::shared || a.op == Op::salt)
    return false;
  return a.attributes.scalar == b.attributes.scalar && a.types == b.types &&
         a.attributes.typed == b.attributes.typed;
}

bool equivalent(const Tensor& a, const Tensor& b, const TensorSet& opaque) {
  return equivalent(a, b, opaque, kComparedLevels);
}

bool built_alike(const Tensor& a, const Tensor& b) {
  std::set<std::pair<const Node*, const Node*>> seen;
  for (TensorPairs pending{{a, b}}; !pending.empty();) {
    const auto [x, y] = pending.back();
    pending.pop_back();
    const Node& first = node_of(x);
    const Node& second = node_of(y);
    if (index_of(x) != index_of(y)) return false;
    if (&first == &second || !seen.emplace(&first, &second).second) continue;
    const auto same_body = [](const Graph& one, const Graph& other) {
      return same_tensors(one.outputs, other.outputs);
    };
    if (!same_operation(first, second) || first.inputs.size() != second.inputs.size() ||
        !std::ranges::equal(first.attributes.bodies, second.attributes.bodies, same_body))
      return false;
    for (std::size_t i = 0; i < first.inputs.size(); ++i)
      pending.emplace_back(first.inputs[i], second.inputs[i]);
  }
  return true;
}

RuleSet::RuleSet(std::span<const Rule> rules) {
  for (const Rule& rule : rules) by_root_[rule.before.op].push_back(&rule);
}

Tensor RuleSet::apply(const NodePtr& node, const TensorSet& opaque) const {
  const auto candidates = by_root_.find(node->attributes.scalar);
  if (node->op != Op::map || candidates == by_root_.end()) return {};
  const Type& type = node->types[0];
  for (const Rule* rule : candidates->second) {
    if (!(is_floating(type.dtype) || rule->for_integers_too) || !may_match(rule->before, *node))
      continue;
    Tensors bound(kVariables);
    if (match(rule->before, output_of(node), {}, bound, opaque)) {
      note_rewrite(rule->name);
      return build(rule->after, bound, type, opaque);
    }
  }
  return {};
}

Tensor RuleSet::build(const Pattern& pattern, const Tensors& bound, const Type& type,
                      const TensorSet& opaque) const {
  if (pattern.slot >= 0) return bound[pattern.slot];
  if (pattern.op == nullptr) return filled(type, pattern.number);
  Tensors operands;
  for (const Pattern& operand : pattern.operands)
    operands.push_back(build(operand, bound, type, opaque));
  const Tensor built = map(*pattern.op, std::move(operands));
  const Tensor better = apply(pointer_of(built), opaque);
  return better.defined() ? better : built;
}

}  // namespace croton::ir
