#include "control/updates.hpp"

#include <ranges>

#include "control/control.hpp"
#include "ir/build.hpp"
#include "rules/pattern.hpp"

namespace croton::ir {
namespace {

bool is_state_update(const Node& node) {
  return node.op == Op::update && op_of(node.inputs[0]) == Op::shared &&
         !is_random_state(node.inputs[0]);
}

/// In the order in which they were written, and then the copies that `replace` made, likewise.
/// Copies that compute the same count once.
std::vector<NodePtr> updates_in_turn(const Tensors& roots, std::uint64_t first_serial) {
  if (!has_any({.outputs = roots}, {Op::update})) return {};
  std::map<std::pair<int, std::uint64_t>, NodePtr> by_copy_and_turn;
  for (const NodePtr& update : nodes_since(first_serial, roots)) {
    if (!is_state_update(*update)) continue;
    std::pair key{0, update->origin.turn};
    while (by_copy_and_turn.contains(key) &&
           !built_alike(output_of(by_copy_and_turn[key]), output_of(update)))
      ++key.first;
    by_copy_and_turn.try_emplace(key, update);
  }
  const auto ordered = by_copy_and_turn | std::views::values;
  return {ordered.begin(), ordered.end()};
}

/// The values that one shared value takes in turn.
class History {
 public:
  History() = default;
  explicit History(const Tensor& before) : states_{{0, before}} {}

  const Tensor& latest() const { return states_.back().second; }

  const Tensor& at(std::uint64_t turn) const {
    return std::prev(std::ranges::upper_bound(states_, turn, {}, &State::first))->second;
  }

  void record(const Node& update, Tensor value, std::uint64_t first_serial) {
    // A value that is older than the update before it would undo that one, so it is computed again.
    const std::uint64_t written =
        std::min(node_of(update.inputs[1]).serial, update.origin.turn - 1);
    if (!at(written).is(latest()))
      value = substitute({value}, {{at(written), latest()}}, first_serial)[0];
    states_.emplace_back(std::max(update.origin.turn, states_.back().first), value);
  }

 private:
  using State = std::pair<std::uint64_t, Tensor>;
  std::vector<State> states_;
};

}  // namespace

Tensors updated_by(const Tensors& roots, std::uint64_t first_serial) {
  Tensors targets;
  TensorSet seen;
  for (const NodePtr& update : updates_in_turn(roots, first_serial)) {
    if (seen.insert(update->inputs[0])) targets.push_back(update->inputs[0]);
  }
  return targets;
}

Settled settle(const Tensors& roots, const Tensors& targets, const Tensors& before,
               std::uint64_t first_serial, const TensorSet& overridden) {
  if (targets.empty() && first_serial > 0) return {roots};
  TensorMap<History> histories;
  TensorPairs starts;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    histories[targets[i]] = History(before[i]);
    starts.emplace_back(targets[i], before[i]);
  }
  // As the first roots, the updates are met in turn, and each before the reads that follow it.
  Tensors effects;
  NodeSet counted;
  for (const NodePtr& update : updates_in_turn(roots, first_serial)) {
    effects.push_back(output_of(update));
    if (!overridden.contains(update->inputs[0])) counted.insert(update.get());
  }
  Tensor nothing = filled({bool_, {}}, 1);
  const auto resolve = [&](const Node& node, const Images& images) {
    if (node.op != Op::read && !is_state_update(node)) return Tensor();
    if (op_of(node.inputs[0]) != Op::shared) return images(node.inputs[0]);  // It was replaced.
    History* history = histories.find(node.inputs[0]);
    if (history == nullptr) return Tensor();
    if (node.op == Op::read) return history->at(node.get<Turn>().number);
    if (counted.contains(&node)) history->record(node, images(node.inputs[1]), first_serial);
    return nothing;
  };
  Settled settled{
      part(substitute(joined(effects, roots), starts, first_serial, resolve), effects.size())};
  for (const Tensor& target : targets) settled.values.push_back(histories.at(target).latest());
  return settled;
}

CarriedState::CarriedState(const Tensors& step_outputs, std::uint64_t first_serial)
    : targets(updated_by(step_outputs, first_serial)), parameters(placeholders(types_of(targets))) {
  for (const NodePtr& update : updates_in_turn(step_outputs, first_serial)) {
    if (update->origin.turn >= first_serial) continue;
    fail<Error>(
        "`replace` cannot copy an update of '{}' into a loop: call the layer, or a Function of it, "
        "inside the step",
        update->inputs[0].name());
  }
  step = settle(step_outputs, targets, parameters, first_serial);
}

Tensors updating(Tensors results, const Tensors& targets, const Tensors& values) {
  if (targets.empty()) return results;
  const OriginScope no_further_reads(current_origin());
  Tensors effects;
  for (std::size_t i = 0; i < targets.size(); ++i)
    effects.push_back(default_update(targets[i], values[i]));
  for (Tensor& result : results) result = after(result, effects);
  return results;
}

Tensors with_updates_joined(const Tensors& roots, const TensorSet& overridden) {
  const auto is_read = [](const NodePtr& node) { return node->op == Op::read; };
  const std::vector<NodePtr> order = nodes_above({Op::read}, roots);
  Tensors targets = updated_by(roots);
  const std::size_t updated = targets.size();
  if (updated == 0 && std::ranges::none_of(order, is_read)) return roots;
  // A value that this function reads and does not update has a history without a change.
  TensorSet known = set_of(targets);
  for (const NodePtr& read : order | std::views::filter(is_read)) {
    const Tensor& source = read->inputs[0];
    if (op_of(source) == Op::shared && known.insert(source)) targets.push_back(source);
  }
  const Settled settled = settle(roots, targets, targets, 0, overridden);
  return updating(settled.roots, part(targets, 0, updated), settled.values);
}

}  // namespace croton::ir
