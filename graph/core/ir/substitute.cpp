// Copying graphs onto other inputs and sizes.

#include "ir/rewrite.hpp"

namespace croton::ir {
namespace {

class Copier {
 public:
  Copier(SizeMap sizes, bool copies_all, Measures measures)
      : sizes_(std::move(sizes)), copies_all_(copies_all), measures_(measures) {}

  Images images;
  ImageChoice choose;

  void copy(const Tensors& roots, const NodeTest& is_kept) {
    const auto is_boundary = [&](const Node& node) {
      return is_kept(node) || (node.types.size() == 1 && images.has({node, 0}));
    };
    for (const NodePtr& node : topological_order(roots, is_boundary)) {
      if (is_boundary(*node) || node->op == Op::input || node->op == Op::shared) continue;
      const Tensor chosen = choose ? choose(*node, images) : Tensor();
      const NodePtr copy = chosen.defined() ? nullptr : copy_node(node);
      for (int i = 0; i < std::ssize(node->types); ++i) {
        if (!images.has({*node, i})) images.set({*node, i}, copy ? output_of(copy, i) : chosen);
      }
    }
  }

  Tensors replacing(const Tensors& roots, const TensorPairs& replacements,
                    std::uint64_t first_serial) {
    for (const auto& [tensor, image] : replacements) images.set(tensor, image);
    copy(roots, [&](const Node& node) { return node.serial < first_serial; });
    return images(roots);
  }

 private:
  NodePtr copy_node(const NodePtr& node) {
    if (node->op == Op::constant) return node;
    const OriginScope scope(node->origin);
    Tensors inputs = images(node->inputs);
    bool changed = copies_all_ || !same_tensors(inputs, node->inputs);
    if (!changed && sizes_.empty()) return node;
    if (node->op == Op::measure) return changed ? copy_measure(*node, inputs) : node;
    Attributes attributes = node->attributes;
    std::vector<Type> types = node->types;
    if (!sizes_.empty()) {
      attributes.typed = substitute(attributes.typed, sizes_);
      for (Type& type : types) type.shape = substitute(std::move(type.shape), sizes_);
      changed = changed || attributes.typed != node->attributes.typed || types != node->types;
    }
    for (Graph& body : attributes.bodies) {
      if (sizes_.empty() && measures_ == Measures::linked) break;
      body = instantiate(body, resized_inputs(body), sizes_, measures_);
      changed = true;
    }
    if (!changed) return node;
    return new_node(*node->primitive, std::move(inputs), std::move(attributes), std::move(types));
  }

  Tensors resized_inputs(const Graph& body) const {
    Tensors inputs;
    for (const Tensor& input : body.inputs) {
      const Type type{input.dtype(), substitute(input.shape(), sizes_)};
      inputs.push_back(output_of(new_node(*node_of(input).primitive, {}, {}, {type})));
    }
    return inputs;
  }

  /// On other data it is another size, which may meet the first in one graph.
  NodePtr copy_measure(const Node& node, const Tensors& inputs) {
    const Symbol& old = *as_symbol(node.get<OneSize>().size);
    // Value-preserving rewrites may have left two nodes that measure one symbol.
    NodePtr& copy = measured_[old];
    if (copy) return copy;
    Symbol symbol = fresh_symbol();
    symbol.bound = substitute(old.bound.value_or(0), sizes_);
    symbol.is_unbounded = old.is_unbounded;
    if (measures_ == Measures::renamed) symbol = *as_symbol(sizes_.at(old));
    copy = new_node(*node.primitive, inputs, {OneSize{size_of(symbol)}}, node.types);
    if (measures_ == Measures::linked) symbol.measure = copy;
    sizes_.insert_or_assign(old, size_of(symbol));
    return copy;
  }

  SizeMap sizes_;
  std::map<Symbol, NodePtr> measured_;
  bool copies_all_;
  Measures measures_;
};

}  // namespace

Typed substitute(const Typed& typed, const SizeMap& sizes) {
  if (is_static(typed.fields().sizes)) return typed;
  Fields fields = typed.fields();
  fields.sizes = substitute(std::move(fields.sizes), sizes);
  return typed.with(fields);
}

Graph instantiate(const Graph& graph, const Tensors& arguments, SizeMap sizes, Measures measures) {
  if (!graph.effects.empty()) measures = Measures::listed;
  // A measure that owes nothing to the inputs belongs to an enclosing graph, and must stay that
  // one.
  const bool keeps_outer = sizes.empty() && measures == Measures::linked;
  std::optional<NodeSet> inner;
  const auto is_outer = [&](const Node& node) {
    if (node.op != Op::measure || !keeps_outer) return false;
    if (!inner) inner = dependents(topological_order(graph), graph.inputs);
    return !inner->contains(&node);
  };
  Copier copier(std::move(sizes), true, measures);
  copier.images.set(graph.inputs, arguments);
  copier.copy(joined(graph.effects, graph.outputs), is_outer);
  return copier.images(graph);
}

Tensors substitute(const Tensors& outputs, const TensorPairs& replacements,
                   std::uint64_t first_serial, SizeMap sizes) {
  return Copier(std::move(sizes), false, Measures::linked)
      .replacing(outputs, replacements, first_serial);
}

Tensors substitute(const Tensors& outputs, const TensorPairs& replacements,
                   std::uint64_t first_serial, const ImageChoice& choose) {
  Copier copier({}, false, Measures::linked);
  copier.choose = choose;
  return copier.replacing(outputs, replacements, first_serial);
}

}  // namespace croton::ir
