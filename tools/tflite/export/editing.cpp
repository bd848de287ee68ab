// Finding and changing what gives a slot.

#include "tflite/export/fusing.hpp"

namespace croton::tflite {
namespace {

std::vector<int> producers_in(const Subgraph& graph) {
  std::vector<int> producers(graph.slots.size(), kAbsent);
  for (int i = static_cast<int>(graph.operators.size()); i-- > 0;) {
    for (const int slot : graph.operators[i].outputs) producers[slot] = i;
  }
  return producers;
}

}  // namespace

Subgraph pruned(const Subgraph& graph) {
  const std::vector<int> producers = producers_in(graph);
  Subgraph result;
  std::vector<int> places(graph.slots.size(), kAbsent);
  const auto kept = [&](std::vector<int> slots) {
    for (int& slot : slots) {
      if (slot == kAbsent) continue;
      if (places[slot] == kAbsent) {
        places[slot] = static_cast<int>(result.slots.size());
        result.slots.push_back(graph.slots[slot]);
      }
      slot = places[slot];
    }
    return slots;
  };
  const auto is_pending = [&](int slot) {
    return slot != kAbsent && places[slot] == kAbsent && producers[slot] != kAbsent;
  };
  result.inputs = kept(graph.inputs);
  for (std::vector<int> stack(graph.outputs.rbegin(), graph.outputs.rend()); !stack.empty();) {
    if (!is_pending(stack.back())) {
      stack.pop_back();
      continue;
    }
    const Operator& op = graph.operators[producers[stack.back()]];
    if (const auto input = std::ranges::find_if(op.inputs, is_pending); input != op.inputs.end()) {
      stack.push_back(*input);
    } else {
      result.operators.push_back({op.name, kept(op.inputs), kept(op.outputs), op.options});
    }
  }
  result.outputs = kept(graph.outputs);
  return result;
}

Editor::Editor(Subgraph graph)
    : graph_(std::move(graph)), producers_(producers_in(graph_)), uses_(graph_.slots.size()) {
  for (const int slot : graph_.outputs) ++uses_[slot];
  for (const Operator& op : graph_.operators) {
    for (const int slot : op.inputs) {
      if (slot != kAbsent) ++uses_[slot];
    }
  }
}

int Editor::add(Slot slot) {
  graph_.slots.push_back(std::move(slot));
  producers_.push_back(kAbsent);
  uses_.push_back(1);
  return static_cast<int>(graph_.slots.size()) - 1;
}

int Editor::add(Operator op, Slot result) {
  op.outputs = {add(std::move(result))};
  producers_.back() = static_cast<int>(graph_.operators.size());
  return graph_.operators.emplace_back(std::move(op)).outputs[0];
}

Operator* Editor::producer(int slot) {
  return producers_[slot] != kAbsent ? &graph_.operators[producers_[slot]] : nullptr;
}

void Editor::redirect(int from, int to) {
  producer(to)->outputs.clear();
  producer(from)->outputs = {to};
  producers_[to] = std::exchange(producers_[from], kAbsent);
}

}  // namespace croton::tflite
