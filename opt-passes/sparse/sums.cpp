// The gradient of indexing is a few terms added to zeros. Where that is added to another tensor,
// the terms can go straight into it.

#include "control/buffers.hpp"
#include "control/control.hpp"
#include "ir/build.hpp"
#include "passes.hpp"
#include "rules/rewrite_log.hpp"

namespace croton::passes {

using namespace ir;

namespace {

/// Each sum takes a walk of the graph. `simplify` has done those of one term.
constexpr int kMostSums = 64;

/// Where a chain of additions begins.
struct Start {
  /// The first of the chain, and the result of it that the others go on from.
  NodePtr node;
  int result = 0;
  /// The input that it adds to, or -1 if its bodies begin from zeros.
  int input = -1;

  bool is_from_zeros() const {
    return node && (input < 0 || is_filled_with(node->inputs[input], 0));
  }
};

constexpr int kNoSum = -2;

Start start_of(const Tensor& sum, const TensorMap<int>& uses);

/// The input to which a body's output only adds, -1 for zeros, or kNoSum.
int summand_in(const Graph& body, int output) {
  const TensorMap<int> uses = count_uses(body);
  const Start start = start_of(body.outputs[output], uses);
  if (start.is_from_zeros() || is_filled_with(body.outputs[output], 0)) return -1;
  const Tensor& base = start.node ? start.node->inputs[start.input] : body.outputs[output];
  const auto found = std::ranges::find_if(body.inputs, [&](const Tensor& x) { return x.is(base); });
  return found != body.inputs.end() && uses.at(base) == 1
             ? static_cast<int>(found - body.inputs.begin())
             : kNoSum;
}

/// The same for a result of any node.
int summand_of(const Node& node, int result) {
  if (node.op == Op::reshape || (is_small_write(node) && node.attributes.scalar == &kAdd)) return 0;
  if (!is_control_flow(node.op)) return kNoSum;
  const std::vector<Graph>& bodies = node.attributes.bodies;
  const int input = summand_in(bodies.back(), result);
  if (node.op == Op::cond)
    return input != summand_in(bodies[0], result) ? kNoSum : input + (input >= 0 ? 1 : 0);
  if (node.op == Op::while_loop)
    return input == result && !count_uses(bodies[0]).contains(bodies[0].inputs[input]) ? input
                                                                                       : kNoSum;
  const Loop& loop = loop_of(node);
  if (result < loop.carries) return input == result ? input : kNoSum;
  return input == -1 || (input >= loop.carries && input < loop.first_captured()) ? input : kNoSum;
}

Start start_of(const Tensor& sum, const TensorMap<int>& uses) {
  Start start;
  for (const Tensor* x = &sum; uses.at(*x) == 1; x = &start.node->inputs[start.input]) {
    const int input = summand_of(node_of(*x), index_of(*x));
    if (input == kNoSum) break;
    start = {pointer_of(*x), index_of(*x), input};
    if (input < 0) break;
  }
  return start;
}

Graph add_in_body(const Graph& graph);

/// The results of the start's node, with `base` in place of its zeros.
Tensors started_from(const Start& start, const Tensor& base) {
  const Node& node = *start.node;
  Tensors inputs = node.inputs;
  if (start.input >= 0) {
    inputs[start.input] = reshape(base, inputs[start.input].shape());
    return outputs_of(with_inputs(start.node, inputs));
  }
  Attributes attributes = node.attributes;
  std::ptrdiff_t place = std::ssize(attributes.bodies[0].inputs);
  if (node.op == Op::scan) {
    Loop loop = loop_of(node);
    place = loop.first_captured();
    ++loop.sequences;
    attributes.typed = loop;
  }
  inputs.insert(inputs.begin() + place + (node.op == Op::cond ? 1 : 0),
                reshape(base, node.types[start.result].shape));
  for (Graph& body : attributes.bodies) {
    Tensor& sum = body.outputs[start.result];
    const Tensor parameter =
        *body.inputs.insert(body.inputs.begin() + place, placeholder(type_of(sum)));
    sum = is_filled_with(sum, 0) ? parameter : map(kAdd, {parameter, sum});
    body = add_in_body(body);
  }
  return outputs_of(new_node(*node.primitive, inputs, std::move(attributes), node.types));
}

std::optional<Graph> with_one_sum_moved(const Graph& graph) {
  const Order order = topological_order(graph);
  const TensorMap<int> uses = count_uses(graph);
  for (const NodePtr& sum : order) {
    const bool adds =
        sum->op == Op::map && sum->attributes.scalar == &kAdd && is_large(sum->types[0].shape);
    for (int side = 1; adds && side >= 0; --side) {
      const Start start = start_of(sum->inputs[side], uses);
      if (!start.is_from_zeros()) continue;
      const Tensor& base = sum->inputs[1 - side];
      const NodeSet later = dependents(order, outputs_of(start.node));
      const auto is_later = [&](const Tensor& x) { return later.contains(&node_of(x)); };
      // What an effect needs runs before that effect, which may guard the base.
      if (is_later(base) ||
          (op_of(base) != Op::input && std::ranges::any_of(graph.effects, is_later)))
        continue;
      return rewrite(graph, [&](const NodePtr& node, const NodePtr& original) -> Tensors {
        if (original == start.node) return started_from(start, base);
        return original == sum ? Tensors{noted("add-in-place", node->inputs[side])} : Tensors();
      });
    }
  }
  return std::nullopt;
}

Graph add_in_body(const Graph& graph) {
  Graph result = graph;
  for (int sums = 0; sums < kMostSums; ++sums) {
    std::optional<Graph> better = with_one_sum_moved(result);
    if (!better) break;
    result = walked(std::move(*better));
  }
  return result;
}

}  // namespace

Graph add_in_place(const Graph& graph) {
  return apply_where({Op::scatter, Op::insert}, graph, add_in_body);
}

}  // namespace croton::passes
