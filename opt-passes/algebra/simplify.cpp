#include "algebra/local.hpp"
#include "control/control.hpp"
#include "host/made_once.hpp"
#include "ir/build.hpp"
#include "passes.hpp"
#include "rules/rewrite_log.hpp"

namespace croton::passes {

using namespace ir;

namespace {

class Simplifier {
 public:
  explicit Simplifier(const Graph& graph) {
    // Only these can be absorbed.
    if (has_any(graph, {Op::contract, Op::insert, Op::scatter})) uses_ = count_uses(graph);
  }

  Graph run(const Graph& graph, std::uint64_t first_serial) {
    const auto visit = [&](const NodePtr& node, const NodePtr& original) -> Tensors {
      if (node->op == Op::library && !node->attributes.bodies.empty())
        return outputs_of(with_bodies(node, {simplify(node->attributes.bodies[0])}));
      if (is_control_flow(node->op)) return with_simple_bodies(node);
      const std::uint64_t mark = next_serial();
      const Tensor better = improve(node, *original);
      return better.defined() ? run({.outputs = {better}}, mark).outputs : Tensors();
    };
    return rewrite(graph, visit, first_serial);
  }

 private:
  Tensor improve(const NodePtr& node, const Node& original) {
    const RuleSet& rules = runtime::made_once([] { return RuleSet(algebraic_rules()); });
    Tensor better = noted("fold-constants", folder_.fold(node));
    if (!better.defined() && is_view(node->op)) better = simplify_view(*node, pieces_);
    if (!better.defined() && node->op == Op::map) better = rules.apply(node);
    if (!better.defined() && node->op == Op::map) better = simplify_map(*node);
    if (!better.defined() && node->op == Op::reduce) better = simplify_sum(*node);
    if (better.defined()) return better;
    return absorb_input(*node, [&](int input) {
      const int* uses = uses_.find(original.inputs[input]);
      return uses != nullptr && *uses == 1;
    });
  }

  /// Constants and broadcasts that a body captures move inside it, where they cost nothing. So do a
  /// branch's permutations, which would be copied whether it is taken or not.
  static Tensors with_simple_bodies(const NodePtr& node) {
    const std::size_t skipped = node->op == Op::cond ? 1 : 0;
    std::size_t first = skipped;
    if (node->op != Op::cond)
      first = node->op == Op::scan ? loop_of(*node).first_captured() : node->types.size();
    Tensors inputs = node->inputs;
    Tensors parameters = node->attributes.bodies[0].inputs;
    Tensors arguments = parameters;
    const auto take_inside = [&](std::size_t i, const Tensor& source, const Shape& shape,
                                 const std::vector<int>& axes) {
      Tensor inner = source;
      if (op_of(source) != Op::constant) {
        inputs.push_back(source);
        inner = parameters.emplace_back(placeholder(type_of(source)));
      }
      arguments[i - skipped] = broadcast(inner, shape, axes);
    };
    for (std::size_t i = node->op == Op::scan ? loop_of(*node).carries : first;
         i < node->inputs.size(); ++i) {
      const Node& input = node_of(node->inputs[i]);
      if (input.op == Op::constant && i >= first) arguments[i - skipped] = node->inputs[i];
      if (input.op == Op::permute && node->op == Op::cond) {
        inputs.push_back(input.inputs[0]);
        parameters.push_back(placeholder(type_of(inputs.back())));
        arguments[i - skipped] = permute(parameters.back(), axes_of(input));
      }
      if (input.op != Op::broadcast) continue;
      std::vector<int> axes = axes_of(input);
      const bool same_each_step = i >= first || axes.empty() || axes[0] != 0;
      if (!same_each_step) continue;
      for (int& axis : axes) axis -= i < first ? 1 : 0;
      take_inside(i, input.inputs[0], parameters[i - skipped].shape(), axes);
    }
    Attributes attributes = node->attributes;
    for (Graph& body : attributes.bodies) {
      body = instantiate(body, arguments);
      body.inputs = parameters;
      body = simplify(body);
    }
    return outputs_of(new_node(*node->primitive, inputs, std::move(attributes), node->types));
  }

  TensorMap<int> uses_;
  ConstantFolder folder_;
  Pieces pieces_;
};

}  // namespace

Graph simplify(const Graph& graph) { return Simplifier(graph).run(graph, 0); }

}  // namespace croton::passes
