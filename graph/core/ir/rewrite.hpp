#pragma once

// Walking and rebuilding graphs. Nothing here recurses over a graph's depth.

#include "ir/tables.hpp"

namespace croton::ir {

using NodeTest = std::function<bool(const Node&)>;

/// The nodes that `roots` depend on, each after its inputs. The order depends on structure alone.
/// Nodes for which `is_boundary` holds are listed, but not entered.
std::vector<NodePtr> topological_order(const Tensors& roots, const NodeTest& is_boundary = nullptr);

struct Walk {
  Tensors roots;
  std::vector<NodePtr> nodes;
};

/// A list of nodes that is cheap to copy.
class Order {
 public:
  explicit Order(std::shared_ptr<const Walk> walk) : walk_(std::move(walk)) {}
  operator const std::vector<NodePtr>&() const { return walk_->nodes; }
  auto begin() const { return walk_->nodes.begin(); }
  auto end() const { return walk_->nodes.end(); }

 private:
  std::shared_ptr<const Walk> walk_;
};

/// The effects and what they need come first.
Order topological_order(const Graph& graph);
/// The graph with its walk, which all passes that leave it unchanged then share.
Graph walked(Graph graph);

/// That of the first to be made, or the largest number if there are none.
std::uint64_t oldest_serial(const Tensors& tensors);
/// Only the nodes made from `first_serial` on.
std::vector<NodePtr> nodes_since(std::uint64_t first_serial, const Tensors& roots);
/// Only the nodes of these kinds, and what depends on them.
std::vector<NodePtr> nodes_above(OpSet kinds, const Tensors& roots);
/// Visits the nodes of a graph and of all its bodies.
void for_each_node(const Graph& graph, const std::function<void(const NodePtr&)>& visit);

/// Whether any node of the graph or of its bodies is of one of these kinds. It takes no walk.
bool has_any(const Graph& graph, OpSet kinds);

/// How often each tensor is an input of a node or an output of the graph.
TensorMap<int> count_uses(const Graph& graph);
/// The nodes of `order` that are or depend on one of `sources`.
NodeSet dependents(const std::vector<NodePtr>& order, const Tensors& sources);

/// What has taken the place of each tensor. The others stand for themselves.
class Images {
 public:
  Tensor operator()(const Tensor& tensor) const;
  Tensors operator()(const Tensors& tensors) const;
  Graph operator()(const Graph& graph) const;
  bool empty() const { return images_.empty(); }
  bool has(TensorKey tensor) const { return images_.contains(tensor); }
  void set(TensorKey tensor, const Tensor& image) { images_[tensor] = image; }
  void set(const Tensors& tensors, const Tensors& images);
  /// Result by result.
  void set(const Node& original, const NodePtr& copy);
  /// The node on the images of its inputs.
  NodePtr rebuilt(const NodePtr& node) const;

 private:
  TensorMap<Tensor> images_;
};

bool same_tensors(const Tensors& a, const Tensors& b);
bool is_same(const Graph& a, const Graph& b);

/// The node on other inputs of the same types: itself if they are the same.
NodePtr with_inputs(const NodePtr& node, Tensors inputs);
NodePtr with_bodies(const NodePtr& node, std::vector<Graph> bodies);

/// Given a node whose inputs are rewritten, and the node that it was, gives replacements for its
/// results, or none to keep it. New nodes take the old one's origin.
using NodeRewrite = std::function<Tensors(const NodePtr& node, const NodePtr& original)>;
/// Nodes older than `first_serial` stay as they are.
Graph rewrite(const Graph& graph, const NodeRewrite& rule, std::uint64_t first_serial = 0);
/// Visits only the nodes of these kinds, and what depends on them.
Graph rewrite_above(OpSet kinds, const Graph& graph, const NodeRewrite& rule);

using Pass = std::function<Graph(const Graph&)>;
/// Runs `pass` on every body, innermost first, and then on the graph.
Graph apply_deeply(const Graph& graph, const Pass& pass);
/// The same, but leaves out each graph that has no node of these kinds.
Graph apply_where(OpSet kinds, const Graph& graph, const Pass& pass);

Typed substitute(const Typed& typed, const SizeMap& sizes);

/// Whether a measured size leads to its node, as it must until effects are listed in their graphs.
/// Both give each measure a new symbol. With `renamed` they are listed, and the map of sizes has
/// it.
enum class Measures : std::uint8_t { linked, listed, renamed };

/// A new copy of all between the graph's inputs, which need not be leaves, and its outputs, on
/// `arguments` and with `sizes` substituted.
Graph instantiate(const Graph& graph, const Tensors& arguments, SizeMap sizes = {},
                  Measures measures = Measures::linked);
/// Rebuilds only what depends on the replaced tensors or sizes. Nodes older than `first_serial`
/// cannot.
Tensors substitute(const Tensors& outputs, const TensorPairs& replacements,
                   std::uint64_t first_serial = 0, SizeMap sizes = {});
/// The same, with replacements that are chosen on the way: in topological order, `choose` gets each
/// node and the images so far, and gives the node's image, or an undefined tensor to have it
/// copied.
using ImageChoice = std::function<Tensor(const Node&, const Images&)>;
Tensors substitute(const Tensors& outputs, const TensorPairs& replacements,
                   std::uint64_t first_serial, const ImageChoice& choose);

}  // namespace croton::ir
