#include "control/updates.hpp"

#include <ranges>

#include "ir/build.hpp"
#include "rules/pattern.hpp"

namespace croton::ir {
namespace {

bool is_state_update(const Node& node) {
  return node.op == Op::update && op_of(node.inputs[0]) == Op::shared &&
         !is_random_state(node.inputs[0]);
}

/// The result of an earlier call of a layer, which keeps the value that it had then.
bool carries_update(const Node& node) {
  return node.op == Op::after && std::ranges::any_of(node.inputs, [](const Tensor& input) {
           return is_state_update(node_of(input));
         });
}

/// In the order in which they were written, and then the copies that `replace` made, likewise.
/// Copies that compute the same count once.
std::vector<NodePtr> in_turn(std::vector<NodePtr> updates) {
  std::map<std::pair<int, std::uint64_t>, NodePtr> by_copy_and_turn;
  for (NodePtr& update : updates) {
    std::pair key{0, update->origin.turn};
    while (by_copy_and_turn.contains(key) &&
           !built_alike(output_of(by_copy_and_turn[key]), output_of(update)))
      ++key.first;
    by_copy_and_turn.try_emplace(key, std::move(update));
  }
  const auto ordered = by_copy_and_turn | std::views::values;
  return {ordered.begin(), ordered.end()};
}

/// `values`, reading `state` in place of its shared values.
Tensors reading(const Tensors& values, TensorPairs state, std::uint64_t first_serial) {
  const auto is_settled = [&](const Node& node) {
    return node.serial < first_serial || carries_update(node);
  };
  for (const NodePtr& node : topological_order(values, is_settled)) {
    if (carries_update(*node)) state.emplace_back(output_of(node), output_of(node));
  }
  return substitute(values, state, first_serial);
}

}  // namespace

bool is_random_state(const Tensor& shared) {
  return shared.dtype() == uint64 && shared.name() == "random_state";
}

Updates::Updates(const Tensors& roots, std::uint64_t first_serial) : first_serial_(first_serial) {
  std::vector<NodePtr> found = nodes_since(first_serial, roots);
  std::erase_if(found, [](const NodePtr& node) { return !is_state_update(*node); });
  for (const NodePtr& update : found) effects.push_back(output_of(update));

  // A round ends where a target comes again. So the updates of one call of a layer all read the
  // state that the call before left, as a function's own `updates` all read the old values.
  TensorMap<int> place_of;
  std::vector<std::pair<std::vector<int>, Tensors>> rounds;
  for (const NodePtr& update : in_turn(std::move(found))) {
    const Tensor& target = update->inputs[0];
    const auto [entry, is_new] = place_of.try_emplace(target, static_cast<int>(targets.size()));
    if (is_new) targets.push_back(target);
    if (rounds.empty() || contains(rounds.back().first, entry->second)) rounds.emplace_back();
    rounds.back().first.push_back(entry->second);
    rounds.back().second.push_back(update->inputs[1]);
  }
  values = targets;
  for (const auto& [places, written] : rounds) {
    TensorPairs state;
    for (std::size_t i = 0; i < targets.size(); ++i) {
      if (!values[i].is(targets[i])) state.emplace_back(targets[i], values[i]);
    }
    const Tensors next = state.empty() ? written : reading(written, std::move(state), first_serial);
    for (std::size_t k = 0; k < places.size(); ++k) values[places[k]] = next[k];
  }
}

Tensors Updates::taken_out_of(const Tensors& tensors, TensorPairs replacements) const {
  if (effects.empty() && replacements.empty()) return tensors;
  const Tensor nothing = filled({bool_, {}}, 1);
  for (const Tensor& effect : effects) replacements.emplace_back(effect, nothing);
  return substitute(tensors, replacements, first_serial_);
}

CarriedState::CarriedState(const Tensors& step_outputs, std::uint64_t first_serial) {
  const Updates updates(step_outputs, first_serial);
  for (const Tensor& effect : updates.effects) {
    if (node_of(effect).origin.turn >= first_serial) continue;
    fail<Error>(
        "`replace` cannot copy an update of '{}' into a loop: call the layer, or a Function of it, "
        "inside the step",
        node_of(effect).inputs[0].name());
  }
  targets = updates.targets;
  TensorPairs carried;
  for (const Tensor& target : targets)
    carried.emplace_back(target, parameters.emplace_back(placeholder(type_of(target))));
  const Tensors all = updates.taken_out_of(joined(updates.values, step_outputs), carried);
  values = part(all, 0, targets.size());
  outputs = part(all, targets.size());
}

Tensors updating(Tensors results, const Tensors& targets, const Tensors& values) {
  if (targets.empty()) return results;
  Tensors effects;
  for (std::size_t i = 0; i < targets.size(); ++i)
    effects.push_back(default_update(targets[i], values[i]));
  for (Tensor& result : results) result = after(result, effects);
  return results;
}

Tensors with_updates_joined(const Tensors& roots) {
  const Updates updates(roots);
  if (updates.effects.size() == updates.targets.size()) return roots;
  const Tensors all = updates.taken_out_of(joined(roots, updates.values));
  return updating(part(all, 0, roots.size()), updates.targets, part(all, roots.size()));
}

}  // namespace croton::ir
