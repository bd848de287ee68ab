#include "ir/node.hpp"

#include <atomic>

#include "complex/parts.hpp"
#include "host/interrupt.hpp"
#include "ir/build.hpp"

namespace croton::ir {

Node::~Node() {
  // The outermost destructor releases all inputs in a loop, since a chain may be very long.
  thread_local Tensors* pending = nullptr;
  if (pending != nullptr) {
    try {
      std::ranges::move(inputs, std::back_inserter(*pending));
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the rest go by recursion.
    }
    return;
  }
  pending = &inputs;
  while (!inputs.empty()) {
    const Tensor released = std::move(inputs.back());
    inputs.pop_back();
  }
  pending = nullptr;
}

void fail_undefined() { fail<Error>("a tensor is undefined: it was declared but never assigned"); }

namespace {

constinit std::atomic<std::uint64_t> serials = 1;

OpSet kinds_below(const Node& node) {
  OpSet kinds{node.op};
  const auto add = [&](const Tensors& tensors) {
    for (const Tensor& tensor : tensors) kinds.add(node_of(tensor).below);
  };
  add(node.inputs);
  for (const Graph& body : node.attributes.bodies) {
    add(body.outputs);
    add(body.effects);
  }
  return kinds;
}

}  // namespace

std::uint64_t next_serial() { return serials++; }

NodePtr new_node(const Primitive& primitive, Tensors inputs, Attributes attributes,
                 std::vector<Type> types) {
  // Every pass comes by here, so each can be interrupted.
  runtime::stop_if_interrupted();
  auto node = std::make_shared<Node>();
  node->primitive = &primitive;
  node->op = primitive.op;
  node->inputs = std::move(inputs);
  for (Tensor& input : node->inputs) {
    if (is_weak(input) || !input.defined()) input = with_weakness(input, false);
  }
  // A custom node only repeats what its values have read already.
  if (is_users_call() && node->op != Op::read && node->op != Op::custom) {
    for (Tensor& input : node->inputs) {
      if (op_of(input) == Op::shared) input = as_updated(input);
    }
  }
  node->attributes = std::move(attributes);
  node->types = std::move(types);
  node->origin = current_origin();
  node->below = kinds_below(*node);
  node->serial = serials.fetch_add(std::max<std::size_t>(node->types.size(), 1));
  return node;
}

namespace {

/// The measures of the data-dependent sizes that a node uses and no input's shape accounts for.
Tensors measures_needed(const Node& node) {
  std::map<Symbol, NodePtr> needed;
  const auto note = [&](const Shape& sizes) {
    for_each_symbol(sizes, [&](const Symbol& symbol) {
      if (symbol.measure) needed.emplace(symbol, symbol.measure);
    });
  };
  note(sizes_of(node));
  for (const Type& type : node.types) note(type.shape);
  if (needed.empty()) return {};
  for (const Tensor& input : node.inputs) {
    for_each_symbol(input.shape(), [&](const Symbol& symbol) { needed.erase(symbol); });
  }
  Tensors measures;
  for (const auto& [symbol, measure] : needed) measures.push_back(output_of(measure));
  return measures;
}

NodePtr new_ordered_node(const Primitive& primitive, Tensors inputs, Attributes attributes,
                         std::vector<Type> types) {
  NodePtr node = new_node(primitive, std::move(inputs), std::move(attributes), std::move(types));
  const Tensors measures = measures_needed(*node);
  if (measures.empty()) return node;
  // The measures are ancestors of the node, so every traversal meets them first.
  Tensors ordered = node->inputs;
  if (ordered.empty() || is_effect(node->op) || node->op == Op::after) {
    ordered = joined(ordered, measures);
  } else {
    ordered[0] = after(ordered[0], measures);
  }
  return new_node(primitive, ordered, node->attributes, node->types);
}

}  // namespace

Tensors make_nodes(const Primitive& primitive, Tensors inputs, Attributes attributes,
                   std::vector<Type> types) {
  if (has_complex(inputs)) return {by_parts(primitive, inputs, attributes, types[0])};
  return outputs_of(
      new_ordered_node(primitive, std::move(inputs), std::move(attributes), std::move(types)));
}

Tensor make_node(const Primitive& primitive, Tensors inputs, Attributes attributes, Type type) {
  if (has_complex(inputs)) return by_parts(primitive, inputs, attributes, type);
  std::vector<Type> types(1);
  types[0] = std::move(type);
  return output_of(
      new_ordered_node(primitive, std::move(inputs), std::move(attributes), std::move(types)));
}

Tensors outputs_of(const NodePtr& node) {
  Tensors outputs(node->types.size());
  for (std::size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = output_of(node, static_cast<int>(i));
  return outputs;
}

std::vector<Type> types_of(const Tensors& tensors) {
  std::vector<Type> types;
  types.reserve(tensors.size());
  for (const Tensor& tensor : tensors) types.push_back(type_of(tensor));
  return types;
}

std::string describe(const Type& type) {
  return std::string(name_of(type.dtype)) + describe(type.shape);
}

}  // namespace croton::ir
