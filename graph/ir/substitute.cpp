// Copying graphs onto other inputs and sizes.

#include <set>

#include "ir/primitive.hpp"
#include "ir/rewrite.hpp"

namespace croton::ir {
namespace {

bool substitute_in(Shape& shape, const SizeMap& sizes) {
  bool changed = false;
  for (Size& size : shape) {
    Size image = substitute(size, sizes);
    changed = changed || image != size;
    size = std::move(image);
  }
  return changed;
}

class Copier {
 public:
  Copier(SizeMap sizes, bool copies_all) : sizes_(std::move(sizes)), copies_all_(copies_all) {}

  Images images;

  void copy(const Tensors& roots, std::uint64_t first_serial) {
    const auto is_boundary = [&](const Node& node) {
      return node.serial < first_serial || (node.types.size() == 1 && images.has({node, 0}));
    };
    for (const NodePtr& node : topological_order(roots, is_boundary)) {
      if (is_boundary(*node) || node->op == Op::input || node->op == Op::shared) continue;
      const Tensors originals = outputs_of(node);
      const Tensors copies = outputs_of(copy_node(node));
      for (std::size_t i = 0; i < copies.size(); ++i) {
        if (!images.has(originals[i])) images.set(originals[i], copies[i]);
      }
    }
  }

 private:
  NodePtr copy_node(const NodePtr& node) {
    if (node->op == Op::constant) return node;
    const OriginScope scope(node->origin);
    Tensors inputs = images(node->inputs);
    bool changed = copies_all_ || !same_tensors(inputs, node->inputs);
    if (!changed && sizes_.empty()) return node;
    Attributes attributes = node->attributes;
    std::vector<Type> types = node->types;
    if (node->op == Op::measure) return changed ? copy_measure(*node, inputs) : node;
    changed = substitute_in(attributes.sizes, sizes_) || changed;
    for (Type& type : types) changed = substitute_in(type.shape, sizes_) || changed;
    if (!sizes_.empty()) {
      for (Graph& body : attributes.bodies) body = substitute(body, sizes_);
      changed = changed || !attributes.bodies.empty();
    }
    if (!changed) return node;
    return new_node(*node->primitive, std::move(inputs), std::move(attributes), std::move(types));
  }

  /// On other data it is another size, which may meet the first in one graph.
  NodePtr copy_measure(const Node& node, const Tensors& inputs) {
    const Symbol& old = *as_symbol(node.attributes.sizes[0]);
    // Value-preserving rewrites may have left two nodes that measure one symbol.
    if (const auto done = sizes_.find(old); done != sizes_.end() && measured_.contains(old)) {
      return as_symbol(done->second)->measure;
    }
    Symbol symbol = fresh_symbol();
    symbol.bound = substitute(old.bound.value_or(0), sizes_);
    symbol.measure = new_node(*node.primitive, inputs, {.sizes = {size_of(symbol)}}, node.types);
    sizes_.insert_or_assign(old, size_of(symbol));
    measured_.insert(old);
    return symbol.measure;
  }

  SizeMap sizes_;
  std::set<Symbol> measured_;
  bool copies_all_;
};

}  // namespace

Graph instantiate(const Graph& graph, const Tensors& arguments, SizeMap sizes) {
  Copier copier(std::move(sizes), true);
  copier.images.set(graph.inputs, arguments);
  copier.copy(joined(graph.effects, graph.outputs), 0);
  return copier.images(graph);
}

Tensors substitute(const Tensors& outputs, const TensorPairs& replacements,
                   std::uint64_t first_serial, SizeMap sizes) {
  Copier copier(std::move(sizes), false);
  for (const auto& [tensor, image] : replacements) copier.images.set(tensor, image);
  copier.copy(outputs, first_serial);
  return copier.images(outputs);
}

Graph substitute(const Graph& graph, const SizeMap& sizes) {
  Tensors inputs;
  for (const Tensor& input : graph.inputs) {
    const Node& node = node_of(input);
    const OriginScope scope(node.origin);
    Type type = type_of(input);
    substitute_in(type.shape, sizes);
    inputs.push_back(output_of(new_node(*node.primitive, {}, node.attributes, {type})));
  }
  return instantiate(graph, inputs, sizes);
}

}  // namespace croton::ir
