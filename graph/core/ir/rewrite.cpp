#include "ir/rewrite.hpp"

namespace croton::ir {

namespace {

enum class Visit : std::uint8_t { enter, list, skip };

/// `how` says for each node what to do with it.
std::vector<NodePtr> walk(const Tensors& roots, const auto& how) {
  std::vector<NodePtr> order;
  NodeSet seen;
  std::vector<std::pair<const NodePtr*, std::size_t>> path;
  const auto enter = [&](const Tensor& tensor) {
    const NodePtr& node = pointer_of(tensor);
    if (!seen.insert(node.get())) return;
    const Visit visit = how(*node);
    if (visit != Visit::skip)
      path.emplace_back(&node, visit == Visit::list ? node->inputs.size() : 0);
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

std::shared_ptr<const Walk> walk_of(const Graph& graph) {
  Tensors roots = joined(graph.effects, graph.outputs);
  if (graph.walk && same_tensors(graph.walk->roots, roots)) return graph.walk;
  std::vector<NodePtr> nodes = walk(roots, [](const Node&) { return Visit::enter; });
  return std::make_shared<const Walk>(Walk{std::move(roots), std::move(nodes)});
}

/// A large graph lies outside the caches, and a pass would wait for each node in turn.
void fetch_ahead(const std::vector<NodePtr>& nodes, std::size_t position) {
  constexpr std::size_t kAhead = 8;
  if (position + 2 * kAhead >= nodes.size()) return;
  const Node& far = *nodes[position + 2 * kAhead];
  __builtin_prefetch(&far);
  __builtin_prefetch(&far.attributes.bodies);
  __builtin_prefetch(&far.origin.turn);
  __builtin_prefetch(nodes[position + kAhead]->inputs.data());
  __builtin_prefetch(nodes[position + kAhead]->types.data());
}

Graph rewrite_each(const std::vector<NodePtr>& nodes, const Graph& graph, const NodeRewrite& rule) {
  Images images;
  for (std::size_t position = 0; position < nodes.size(); ++position) {
    fetch_ahead(nodes, position);
    const NodePtr& original = nodes[position];
    const OriginScope scope(original->origin);
    const NodePtr node = images.rebuilt(original);
    const Tensors results = rule(node, original);
    if (results.empty()) images.set(*original, node);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (pointer_of(results[i]) != original || std::cmp_not_equal(index_of(results[i]), i))
        images.set({*original, static_cast<int>(i)}, results[i]);
    }
  }
  Graph result = images(graph);
  return is_same(result, graph) ? graph : result;
}

}  // namespace

std::vector<NodePtr> topological_order(const Tensors& roots, const NodeTest& is_boundary) {
  return walk(roots, [&](const Node& node) {
    return is_boundary && is_boundary(node) ? Visit::list : Visit::enter;
  });
}

Order topological_order(const Graph& graph) { return Order(walk_of(graph)); }

Graph walked(Graph graph) {
  graph.walk = walk_of(graph);
  return graph;
}

std::uint64_t oldest_serial(const Tensors& tensors) {
  std::uint64_t oldest = UINT64_MAX;
  for (const Tensor& tensor : tensors) oldest = std::min(oldest, node_of(tensor).serial);
  return oldest;
}

std::vector<NodePtr> nodes_since(std::uint64_t first_serial, const Tensors& roots) {
  return walk(roots, [&](const Node& node) {
    return node.serial < first_serial ? Visit::skip : Visit::enter;
  });
}

std::vector<NodePtr> nodes_above(OpSet kinds, const Tensors& roots) {
  return walk(roots, [&](const Node& node) {
    return node.below.meets(kinds) ? Visit::enter : Visit::skip;
  });
}

bool has_any(const Graph& graph, OpSet kinds) {
  const auto has = [&](const Tensor& root) { return node_of(root).below.meets(kinds); };
  return std::ranges::any_of(graph.outputs, has) || std::ranges::any_of(graph.effects, has);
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
  const Tensor* image = images_.find(tensor);
  return image != nullptr ? *image : tensor;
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

void Images::set(const Node& original, const NodePtr& copy) {
  for (int i = 0; copy.get() != &original && i < std::ssize(copy->types); ++i)
    set({original, i}, output_of(copy, i));
}

NodePtr Images::rebuilt(const NodePtr& node) const {
  const auto has_image = [&](const Tensor& input) { return has(input); };
  return std::ranges::any_of(node->inputs, has_image) ? with_inputs(node, (*this)(node->inputs))
                                                      : node;
}

bool same_tensors(const Tensors& a, const Tensors& b) {
  return std::ranges::equal(a, b, &Tensor::is);
}

bool is_same(const Graph& a, const Graph& b) {
  return same_tensors(a.inputs, b.inputs) && same_tensors(a.outputs, b.outputs) &&
         same_tensors(a.effects, b.effects);
}

NodePtr with_inputs(const NodePtr& node, Tensors inputs) {
  if (same_tensors(inputs, node->inputs)) return node;
  const OriginScope scope(node->origin);
  return new_node(*node->primitive, std::move(inputs), node->attributes, node->types);
}

NodePtr with_bodies(const NodePtr& node, std::vector<Graph> bodies) {
  if (std::ranges::equal(bodies, node->attributes.bodies, is_same)) return node;
  const OriginScope scope(node->origin);
  Attributes attributes = node->attributes;
  attributes.bodies = std::move(bodies);
  return new_node(*node->primitive, node->inputs, std::move(attributes), node->types);
}

Graph rewrite(const Graph& graph, const NodeRewrite& rule, std::uint64_t first_serial) {
  if (first_serial == 0) return rewrite_each(topological_order(graph), graph, rule);
  return rewrite_each(nodes_since(first_serial, joined(graph.effects, graph.outputs)), graph, rule);
}

Graph rewrite_above(OpSet kinds, const Graph& graph, const NodeRewrite& rule) {
  return rewrite_each(nodes_above(kinds, joined(graph.effects, graph.outputs)), graph, rule);
}

Graph apply_deeply(const Graph& graph, const Pass& pass) {
  return pass(
      rewrite_above(kRunningBodies, graph, [&](const NodePtr& node, const NodePtr&) -> Tensors {
        if (node->attributes.bodies.empty()) return {};
        std::vector<Graph> bodies;
        for (const Graph& body : node->attributes.bodies)
          bodies.push_back(apply_deeply(body, pass));
        return outputs_of(with_bodies(node, std::move(bodies)));
      }));
}

Graph apply_where(OpSet kinds, const Graph& graph, const Pass& pass) {
  return apply_deeply(graph,
                      [&](const Graph& body) { return has_any(body, kinds) ? pass(body) : body; });
}

}  // namespace croton::ir
