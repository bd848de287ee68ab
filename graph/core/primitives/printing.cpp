#include "primitives/printing.hpp"

#include <atomic>
#include <cstdio>
#include <map>
#include <utility>

#include "ir/build.hpp"
#include "ir/rewrite.hpp"
#include "values/extents.hpp"
#include "values/text.hpp"

namespace croton::ir {
namespace {

constinit thread_local PrintedOnce* printed = nullptr;

Arrays evaluate_print(const Evaluation& evaluation) {
  write_printed(evaluation.node, evaluation.inputs[0].shape(), evaluation.inputs[0].data());
  return {Array::scalar(true)};
}

Tensors batch_print(const Batch& batch) {
  return {make_node(kPrint, {batch.batched()}, batch.node.attributes, {bool_, {}})};
}

constexpr std::int64_t kNever = INT64_MAX;

std::int64_t first_turn(const Node& node) {
  if (!node.below.meets({Op::print})) return kNever;
  if (!is_control_flow(node.op)) return node.op == Op::print ? node.get<Printing>().turn : kNever;
  std::int64_t turn = kNever;
  for (const Graph& body : node.attributes.bodies) {
    for (const NodePtr& inner : topological_order(body)) turn = std::min(turn, first_turn(*inner));
  }
  return turn;
}

}  // namespace

const Primitive kPrint{.name = "print",
                       .op = Op::print,
                       .evaluate = evaluate_print,
                       .batch = batch_print,
                       .read = Typed::read<Printing>};
const Savable kSavable{&kPrint};

Tensor print(const Tensor& x, std::string label) {
  static constinit std::atomic<std::int64_t> turns = 0;
  return make_node(kPrint, {x}, {Printing{std::move(label), turns++}}, {bool_, {}});
}

PrintedOnce::PrintedOnce() : outer_(std::exchange(printed, this)) {}

PrintedOnce::~PrintedOnce() { printed = outer_; }

bool PrintedOnce::is_new() {
  if (++next_ <= written_) return false;
  written_ = next_;
  return true;
}

void write_printed(const Node& print, std::span<const std::int64_t> shape, const void* values) {
  if (printed != nullptr && !printed->is_new()) return;
  const ArrayView view{print.inputs[0].dtype(), shape, values};
  const std::string line = print.get<Printing>().label + runtime::describe(shape) +
                           runtime::first_values(view, kMostPrinted) + "\n";
  std::fwrite(line.data(), 1, line.size(), stderr);
}

bool prints(const Node& node) { return first_turn(node) != kNever; }

Tensors prints_in_order(const Tensors& roots) {
  std::multimap<std::int64_t, Tensor> by_turn;
  for (const NodePtr& node : nodes_above({Op::print}, roots)) {
    if (prints(*node)) by_turn.emplace(first_turn(*node), output_of(node));
  }
  Tensors ordered;
  for (const auto& [turn, tensor] : by_turn) ordered.push_back(tensor);
  return ordered;
}

Graph without_effects(const Graph& graph, OpSet kinds) {
  return rewrite_above(kinds, graph, [&](const NodePtr& node, const NodePtr&) -> Tensors {
    if (kinds.meets({node->op})) return {filled(node->types[0], 1)};
    return is_control_flow(node->op) ? outputs_of(without_effects(node, kinds)) : Tensors();
  });
}

NodePtr without_effects(const NodePtr& node, OpSet kinds) {
  if (!is_control_flow(node->op)) return node;
  std::vector<Graph> bodies;
  for (const Graph& body : node->attributes.bodies) bodies.push_back(without_effects(body, kinds));
  return with_bodies(node, std::move(bodies));
}

}  // namespace croton::ir
