#include "rules/across_bodies.hpp"

#include "control/checkpoint.hpp"
#include "control/control.hpp"
#include "ir/build.hpp"
#include "ir/rewrite.hpp"

namespace croton::ir {
namespace {

/// How many of the last inputs the node and each of its bodies have in common.
std::size_t count_captured(const Node& node) {
  if (node.op == Op::scan) return node.inputs.size() - loop_of(node).first_captured();
  if (node.op == Op::while_loop) return node.inputs.size() - node.types.size();
  const bool captures_all = node.op == Op::cond || node.primitive == &kCheckpoint;
  return captures_all ? node.attributes.bodies[0].inputs.size() : 0;
}

class BodyRewriter {
 public:
  explicit BodyRewriter(const Node& node)
      : inputs_(node.inputs), first_captured_(inputs_.size() - count_captured(node)) {}

  /// The body on the captured tensors themselves, after the rule.
  Graph opened(const Graph& body, const std::function<Tensors(const NodePtr&)>& rule) {
    Images outer;
    outer.set(captured_by(body), part(inputs_, first_captured_));
    return rewrite(body, [&](const NodePtr& node, const NodePtr& original) {
      if (outer.has({*original, 0})) return Tensors{outer(output_of(original))};
      own_.insert(original.get());
      own_.insert(node.get());
      const Tensors results = rule(node);
      has_changed = has_changed || !same_tensors(results, outputs_of(node));
      return results;
    });
  }

  /// The node, with bodies that are the opened ones on inputs of their own again.
  NodePtr closed(const Node& node, const std::vector<Graph>& opened) {
    const Tensors old_captured = part(inputs_, first_captured_);
    const auto is_outside = [&](const Node& inner) { return lies_outside(inner); };
    Attributes attributes = node.attributes;
    Images images;
    Tensors added;
    Tensors added_inputs;
    const auto image_of = [&](const Tensor& tensor) {
      if (!images.has(tensor) && is_outside(node_of(tensor)) && !is_small_constant(tensor)) {
        images.set(added.emplace_back(tensor),
                   added_inputs.emplace_back(placeholder(type_of(tensor))));
      }
      return images(tensor);
    };
    const auto images_of = [&](Tensors tensors) {
      for (Tensor& tensor : tensors) tensor = image_of(tensor);
      return tensors;
    };
    for (std::size_t i = 0; i < opened.size(); ++i) {
      Graph& body = attributes.bodies[i];
      images.set(old_captured, captured_by(body));
      const Tensors roots = joined(opened[i].effects, opened[i].outputs);
      for (const NodePtr& inner : nodes_since(first_serial_, roots)) {
        if (can_move_out(*inner)) moved_out_.insert(inner.get());
      }
      for (const NodePtr& inner : topological_order(roots, is_outside)) {
        if (!is_outside(*inner) && !inner->inputs.empty())
          images.set(outputs_of(inner), outputs_of(with_inputs(inner, images_of(inner->inputs))));
      }
      body.outputs = images_of(opened[i].outputs);
      body.effects = images_of(opened[i].effects);
    }
    for (Graph& body : attributes.bodies) body.inputs = joined(body.inputs, added_inputs);
    return new_node(*node.primitive, joined(inputs_, added), std::move(attributes), node.types);
  }

  bool has_changed = false;

 private:
  bool lies_outside(const Node& node) const {
    return node.serial < first_serial_ ? !own_.contains(&node) : moved_out_.contains(&node);
  }

  /// What the rule made of outer tensors alone, like a whole log_softmax of which each step reads a
  /// row, is computed and differentiated once. Views stay, since only the body checks their bounds.
  bool can_move_out(const Node& node) const {
    const bool computes = node.op == Op::map || node.op == Op::reduce || node.op == Op::composite;
    if (!computes || own_.contains(&node)) return false;
    const auto is_outer = [&](const Tensor& input) { return lies_outside(node_of(input)); };
    return std::ranges::any_of(node.inputs, is_outer) &&
           std::ranges::all_of(node.inputs, [&](const Tensor& input) {
             return is_outer(input) || uniform_value(input);
           });
  }

  static bool is_small_constant(const Tensor& tensor) {
    const Node& node = node_of(tensor);
    return node.op == Op::constant && array_of(node).size() <= kLargestInlineConstant;
  }

  Tensors captured_by(const Graph& body) const {
    return part(body.inputs, body.inputs.size() - (inputs_.size() - first_captured_));
  }

  const Tensors& inputs_;
  std::size_t first_captured_;
  std::uint64_t first_serial_ = next_serial();
  /// The nodes that the bodies had, and their copies.
  NodeSet own_;
  NodeSet moved_out_;
};

}  // namespace

NodePtr rewrite_bodies(const NodePtr& node, const std::function<Tensors(const NodePtr&)>& rule) {
  BodyRewriter rewriter(*node);
  std::vector<Graph> opened;
  for (const Graph& body : node->attributes.bodies) opened.push_back(rewriter.opened(body, rule));
  return rewriter.has_changed ? rewriter.closed(*node, opened) : node;
}

}  // namespace croton::ir
