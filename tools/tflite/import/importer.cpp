#include "tflite/import/importer.hpp"

#include "host/reading.hpp"
#include "tflite/import/call.hpp"

namespace croton::tflite {
namespace {

using onnx::quote;

constexpr std::int64_t kOperatorsPerStoredOperator = 16;
constexpr int kDeepestNesting = 16;
/// Beyond so many kinds, only the operators' names are told apart.
constexpr std::size_t kMostRefusals = 256;

std::int64_t limit_for(const Model& model, std::int64_t allowance) {
  for (const Subgraph& graph : model.graphs)
    allowance += kOperatorsPerStoredOperator * std::ssize(graph.operators);
  return allowance;
}

/// The operators that the wanted slots depend on.
std::vector<const Operator*> needed_operators(const Subgraph& graph,
                                              const std::vector<int>& wanted) {
  std::vector<bool> is_needed(graph.slots.size());
  for (const int slot : wanted) is_needed[slot] = true;
  std::vector<const Operator*> result;
  for (auto op = graph.operators.rbegin(); op != graph.operators.rend(); ++op) {
    // One without results is there for its effect.
    const auto needed = [&](int slot) -> bool { return is_needed[slot]; };
    if (!op->outputs.empty() && std::ranges::none_of(op->outputs, needed)) continue;
    for (const int slot : op->inputs) {
      if (slot != kAbsent) is_needed[slot] = true;
    }
    result.push_back(&*op);
  }
  std::ranges::reverse(result);
  return result;
}

/// Of a slot that no operator has written.
Tensor initial_value(const Slot& slot) {
  if (!slot.problem.empty()) return {};
  if (slot.data) return ir::constant_node(*slot.data);
  if (slot.is_variable || ir::contains(slot.extents, 0))
    return ir::zeros_of({slot.dtype, {slot.extents.begin(), slot.extents.end()}});
  throw FormatError("the tensor " + quote(slot.name) +
                    " is read, but nothing has given it a value");
}

/// Exporters store masks, starting states and folded scales just as they store weights.
bool looks_like_weight(const Slot& slot) {
  if (!slot.data || !is_floating(slot.dtype) || slot.is_complex || slot.data->size() < 2)
    return false;
  const std::string_view bytes(static_cast<const char*>(slot.data->data()), slot.data->nbytes());
  const std::size_t width = itemsize(slot.dtype);
  return bytes.substr(width) != bytes.substr(0, bytes.size() - width);
}

}  // namespace

Importer::Importer(const Model& model, std::int64_t allowance)
    : model_(model),
      limit_(limit_for(model, allowance)),
      budget_(onnx::Model{.allowance = {.nodes = 8 * limit_}}) {}

void Importer::refuse(const std::string& subject, const std::string& problem,
                      const std::string& place) {
  const auto same = std::ranges::find_if(refusals_, [&](const Refusal& each) {
    return each.subject == subject &&
           (each.problem == problem || refusals_.size() >= kMostRefusals);
  });
  if (same != refusals_.end()) {
    ++same->count;
  } else if (refusals_.size() < 2 * kMostRefusals) {
    refusals_.push_back({subject, problem, place});
  }
}

std::string Importer::list_refusals(const char* separator) const {
  std::string text;
  for (const auto& [subject, problem, place, count] : refusals_) {
    text +=
        fmt::format("{}{}{}{}: {}", separator, subject, place.empty() ? "" : " for " + quote(place),
                    count > 1 ? fmt::format(" and {} more", count - 1) : "", problem);
  }
  return text;
}

Tensor Importer::weight(const Slot& slot) {
  Tensor& made = weights_[&slot];
  if (!made.defined())
    made =
        shared(slot.dtype == float16 ? slot.data->astype(float32) : *slot.data, slot.name, Site{});
  return made;
}

Tensors Importer::translate(const Subgraph& graph, const Operator& op, Tensors inputs) {
  const Translation translation = find_translation(op.name);
  if (translation == nullptr) throw Error("it is not supported");
  for (const int index : ir::joined(op.inputs, op.outputs)) {
    if (index == kAbsent || graph.slots[index].problem.empty()) continue;
    throw Error("one of its tensors " + graph.slots[index].problem);
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (op.inputs[i] == kAbsent) continue;
    if (!inputs[i].defined()) return {};
    const Slot& slot = graph.slots[op.inputs[i]];
    if (looks_like_weight(slot) && (slot.dtype != float16 || op.name == "DEQUANTIZE"))
      inputs[i] = weight(slot);
  }
  if (op.outputs.empty()) throw Error("it has no result");
  const Call call(*this, graph, op, std::move(inputs));
  return call.as_stored(translation(call));
}

Tensors Importer::run(const Subgraph& graph, const Tensors& inputs,
                      const std::vector<int>& wanted) {
  std::unordered_map<int, Tensor> values;
  for (std::size_t i = 0; i < inputs.size(); ++i) values[graph.inputs[i]] = inputs[i];
  const auto values_of = [&](const std::vector<int>& slots) {
    Tensors result;
    for (const int slot : slots) {
      if (slot != kAbsent && !values.contains(slot))
        values[slot] = initial_value(graph.slots[slot]);
      result.push_back(values[slot]);
    }
    return result;
  };
  spent_ += 1 + std::ssize(graph.operators) + std::ssize(graph.slots) / 16;
  if (spent_ > limit_)
    throw FormatError(
        fmt::format("its loops unroll to more than the limit of {} operators", limit_));
  for (const Operator* op : needed_operators(graph, wanted)) {
    Tensors results;
    try {
      results = translate(graph, *op, values_of(op->inputs));
    } catch (const FormatError&) {
      throw;
    } catch (const Error& error) {
      refuse(op->name, cause_of(error),
             op->outputs.empty() ? "" : graph.slots[op->outputs[0]].name);
    }
    results.resize(op->outputs.size());
    for (std::size_t i = 0; i < results.size(); ++i) values[op->outputs[i]] = results[i];
  }
  for (const int slot : wanted) {
    const std::string& problem = graph.slots[slot].problem;
    if (!problem.empty() && !values.contains(slot))
      refuse("the output " + quote(graph.slots[slot].name), "it " + problem);
  }
  return values_of(wanted);
}

Tensors Importer::run_main(const Tensors& inputs, const std::vector<int>& wanted) {
  Tensors outputs = run(model_.graphs[0], inputs, wanted);
  if (!refusals_.empty()) ir::fail<Error>("cannot import the model:{}", list_refusals("\n  "));
  return outputs;
}

Tensors Importer::run_body(std::int64_t graph, const Tensors& inputs) {
  if (graph < 0 || graph >= std::ssize(model_.graphs))
    throw FormatError(
        fmt::format("it refers to graph {}, but has {}", graph, model_.graphs.size()));
  if (depth_ == kDeepestNesting)
    throw FormatError(fmt::format("its graphs nest deeper than the limit of {}", kDeepestNesting));
  const Subgraph& body = model_.graphs[graph];
  if (body.inputs.size() != inputs.size())
    throw Error(
        fmt::format("its body takes {} tensors, not {}", body.inputs.size(), inputs.size()));
  // Loops and branches take their bodies for the user's own code.
  const ir::PublicCall call("tflite.load", {});
  std::vector<Refusal> outer = std::exchange(refusals_, {});
  ++depth_;
  Tensors outputs = run(body, inputs, body.outputs);
  --depth_;
  const std::string problems = list_refusals("\n    ");
  refusals_ = std::move(outer);
  if (!problems.empty()) throw Error("its body has these problems:" + problems);
  return outputs;
}

}  // namespace croton::tflite
