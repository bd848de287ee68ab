// A walk from the outputs alone would run a whole backward pass for the first gradient, and hold
// every activation and cotangent for the others. So what makes large values small runs as soon as
// it can, and all else only when it is needed.

#include "memory/order.hpp"

#include "control/checkpoint.hpp"
#include "memory/memory.hpp"
#include "plan/plan.hpp"
#include "views.hpp"

namespace croton::passes {

using namespace ir;

namespace {

constexpr Primitive kBarrier{"barrier", Op::barrier};

bool is_delay(const NodePtr& node) { return node->primitive == &kDelay; }

bool shrinks(const Node& node) {
  if (node.op != Op::reduce && node.op != Op::contract && node.op != Op::scatter &&
      node.op != Op::library)
    return false;
  std::int64_t read = 0;
  for (const Tensor& input : part(node.inputs, node.op == Op::scatter ? 1 : 0))
    read += estimated_bytes(type_of(below_views(input)));
  return estimated_bytes(node.types[0]) < read;
}

class Orderer {
 public:
  explicit Orderer(const Graph& graph) {
    for (const NodePtr& node : topological_order(graph)) {
      int depth = 0;
      for (const Tensor& input : node->inputs) depth = std::max(depth, depth_of(input));
      depths_[node.get()] = depth + (is_view(node->op) ? 0 : 1);
      // What is computed from weights alone can wait: it frees nothing.
      if (std::ranges::any_of(
              node->inputs,
              [&](const Tensor& input) { return op_of(below_views(input)) != Op::input; }) &&
          shrinks(*node)) {
        eager_.insert(node.get());
      }
    }
    // Nothing may pass an effect that it does not lead to, as that may define or guard its sizes.
    for (const Tensor& effect : graph.effects) place_all({effect});
    place_all(graph.outputs);
  }

  std::vector<NodePtr> order;

 private:
  int depth_of(const Tensor& tensor) const { return depths_.at(&node_of(tensor)); }

  /// The shallowest first, and otherwise as they are.
  Tensors by_depth(const Tensors& tensors) const {
    std::vector<int> positions = axis_range(static_cast<int>(tensors.size()));
    std::ranges::sort(positions, {}, [&](int i) { return std::pair(depth_of(tensors[i]), i); });
    return picked(tensors, positions);
  }

  void place_all(const Tensors& roots) {
    const auto is_placed = [&](const Node& node) { return placed_.contains(&node); };
    Tensors first;
    for (const NodePtr& node : topological_order(roots, is_placed)) {
      if (eager_.contains(node.get())) first.push_back(output_of(node));
    }
    first = joined(std::move(first), roots);
    for (const Tensor& root : by_depth(first)) place(root);
  }

  /// The deepest input goes first, so that the others' values do not wait for it.
  void place(const Tensor& root) {
    std::vector<std::pair<NodePtr, Tensors>> path;
    const auto enter = [&](const Tensor& tensor) {
      if (!placed_.insert(&node_of(tensor))) return;
      const Tensors& inputs = node_of(tensor).inputs;
      path.emplace_back(pointer_of(tensor), by_depth({inputs.rbegin(), inputs.rend()}));
    };
    for (enter(root); !path.empty();) {
      if (Tensors& waiting = path.back().second; !waiting.empty()) {
        const Tensor next = std::move(waiting.back());
        waiting.pop_back();
        enter(next);
      } else {
        order.push_back(std::move(path.back().first));
        path.pop_back();
      }
    }
  }

  NodeMap<int> depths_;
  NodeSet eager_;
  NodeSet placed_;
};

}  // namespace

NodePtr barrier() {
  const OriginScope scope({.operation = "recomputation"});
  return new_node(kBarrier, {}, {}, {{bool_, {}}});
}

std::int64_t estimated_bytes(const Type& type) {
  constexpr std::int64_t kHuge = std::int64_t{1} << 40;  // So that sums cannot overflow.
  return std::min(estimate(product(type.shape)), kHuge) *
         static_cast<std::int64_t>(itemsize(type.dtype));
}

Graph Ordered::pinned() const {
  NodeSet needed;
  for (const NodePtr& node : topological_order(graph)) needed.insert(node.get());
  Graph result{graph.inputs, graph.outputs};
  for (const NodePtr& node : nodes) {
    if (needed.contains(node.get()) || node->op == Op::barrier)
      result.effects.push_back(output_of(node));
  }
  return result;
}

Ordered order_for_memory(const Graph& graph) {
  Ordered ordered;
  Images images;
  TensorSet triggers;
  for (const NodePtr& node : Orderer(graph).order) {
    if (is_delay(node)) {
      if (triggers.insert(node->inputs.back())) ordered.nodes.push_back(barrier());
      images.set(output_of(node), images(node->inputs[0]));
      continue;
    }
    std::vector<Graph> bodies;
    for (const Graph& body : node->attributes.bodies) bodies.push_back(place_recomputations(body));
    ordered.nodes.push_back(
        with_bodies(with_inputs(node, images(node->inputs)), std::move(bodies)));
    images.set(outputs_of(node), outputs_of(ordered.nodes.back()));
  }
  ordered.graph = images(graph);
  return ordered;
}

Graph place_recomputations(const Graph& graph) {
  // Delays are the only composites that a core graph has.
  return has_any(graph, {Op::composite}) ? order_for_memory(graph).pinned() : graph;
}

}  // namespace croton::passes
