#include "ir/rewrite.hpp"

namespace croton::ir {

std::vector<NodePtr> topological_order(const Tensors& roots, const NodeTest& is_boundary) {
  std::vector<NodePtr> order;
  NodeSet seen;
  std::vector<std::pair<const NodePtr*, std::size_t>> path;
  const auto enter = [&](const Tensor& tensor) {
    const NodePtr& node = pointer_of(tensor);
    if (!seen.insert(node.get()).second) return;
    path.emplace_back(&node, is_boundary && is_boundary(*node) ? node->inputs.size() : 0);
  };
  for (const Tensor& root : roots) {
    for (enter(root); !path.empty();) {
      auto& [node, next] = path.back();
      if (next < (*node)->inputs.size()) {
        enter((*node)->inputs[next++]);
      } else {
        order.push_back(*node);
        path.pop_back();
      }
    }
  }
  return order;
}

std::vector<NodePtr> topological_order(const Graph& graph) {
  return topological_order(joined(graph.effects, graph.outputs));
}

std::vector<NodePtr> nodes_since(std::uint64_t first_serial, const Tensors& roots) {
  const auto is_older = [&](const Node& node) { return node.serial < first_serial; };
  std::vector<NodePtr> order = topological_order(roots, is_older);
  std::erase_if(order, [&](const NodePtr& node) { return is_older(*node); });
  return order;
}

void for_each_node(const Graph& graph, const std::function<void(const NodePtr&)>& visit) {
  for (const NodePtr& node : topological_order(graph)) {
    for (const Graph& body : node->attributes.bodies) for_each_node(body, visit);
    visit(node);
  }
}

TensorMap<int> count_uses(const Graph& graph) {
  TensorMap<int> uses;
  for (const NodePtr& node : topological_order(graph)) {
    for (const Tensor& input : node->inputs) ++uses[input];
  }
  for (const Tensor& output : graph.outputs) ++uses[output];
  return uses;
}

NodeSet dependents(const std::vector<NodePtr>& order, const Tensors& sources) {
  NodeSet found;
  for (const Tensor& source : sources) found.insert(&node_of(source));
  const auto depends = [&](const Tensor& input) { return found.contains(&node_of(input)); };
  for (const NodePtr& node : order) {
    if (std::ranges::any_of(node->inputs, depends)) found.insert(node.get());
  }
  return found;
}

Tensor Images::operator()(const Tensor& tensor) const {
  const auto found = images_.find(tensor);
  return found == images_.end() ? tensor : found->second;
}

Tensors Images::operator()(const Tensors& tensors) const {
  Tensors images;
  images.reserve(tensors.size());
  for (const Tensor& tensor : tensors) images.push_back((*this)(tensor));
  return images;
}

Graph Images::operator()(const Graph& graph) const {
  return {(*this)(graph.inputs), (*this)(graph.outputs), (*this)(graph.effects)};
}

void Images::set(const Tensors& tensors, const Tensors& images) {
  for (std::size_t i = 0; i < tensors.size(); ++i) set(tensors[i], images[i]);
}

bool same_tensors(const Tensors& a, const Tensors& b) {
  return std::ranges::equal(a, b, &Tensor::is);
}

NodePtr with_inputs(const NodePtr& node, Tensors inputs) {
  if (same_tensors(inputs, node->inputs)) return node;
  const OriginScope scope(node->origin);
  return new_node(*node->primitive, std::move(inputs), node->attributes, node->types);
}

NodePtr with_bodies(const NodePtr& node, std::vector<Graph> bodies) {
  const auto same = [](const Graph& a, const Graph& b) {
    return same_tensors(a.inputs, b.inputs) && same_tensors(a.outputs, b.outputs) &&
           same_tensors(a.effects, b.effects);
  };
  if (std::ranges::equal(bodies, node->attributes.bodies, same)) return node;
  const OriginScope scope(node->origin);
  Attributes attributes = node->attributes;
  attributes.bodies = std::move(bodies);
  return new_node(*node->primitive, node->inputs, std::move(attributes), node->types);
}

Graph rewrite(const Graph& graph, const NodeRewrite& rule, std::uint64_t first_serial) {
  Images images;
  for (const NodePtr& original : nodes_since(first_serial, joined(graph.effects, graph.outputs))) {
    const OriginScope scope(original->origin);
    const NodePtr node = with_inputs(original, images(original->inputs));
    const Tensors results = rule(node, original);
    if (!results.empty()) {
      images.set(outputs_of(original), results);
    } else if (node != original) {
      images.set(outputs_of(original), outputs_of(node));
    }
  }
  return images(graph);
}

Graph apply_deeply(const Graph& graph, const Pass& pass) {
  return pass(rewrite(graph, [&](const NodePtr& node, const NodePtr&) -> Tensors {
    if (node->attributes.bodies.empty()) return {};
    std::vector<Graph> bodies;
    for (const Graph& body : node->attributes.bodies) bodies.push_back(apply_deeply(body, pass));
    return outputs_of(with_bodies(node, std::move(bodies)));
  }));
}

}  // namespace croton::ir
