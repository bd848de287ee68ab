#pragma once

// Walking and rebuilding graphs. Nothing here recurses over a graph's depth.

#include <unordered_map>
#include <unordered_set>

#include "ir/node.hpp"

namespace croton::ir {

using NodeSet = std::unordered_set<const Node*>;
using NodeTest = std::function<bool(const Node&)>;

/// The nodes that `roots` depend on, each after its inputs. The order depends on structure alone.
/// Nodes for which `is_boundary` holds are listed, but not entered.
std::vector<NodePtr> topological_order(const Tensors& roots, const NodeTest& is_boundary = nullptr);
/// The effects and what they need come first.
std::vector<NodePtr> topological_order(const Graph& graph);
/// Only the nodes made from `first_serial` on.
std::vector<NodePtr> nodes_since(std::uint64_t first_serial, const Tensors& roots);
/// Visits the nodes of a graph and of all its bodies.
void for_each_node(const Graph& graph, const std::function<void(const NodePtr&)>& visit);

/// Identifies a tensor while it lives.
struct TensorKey {
  TensorKey(const Tensor& tensor) : node(&node_of(tensor)), index(index_of(tensor)) {}
  TensorKey(const Node& node, int index) : node(&node), index(index) {}
  bool operator==(const TensorKey&) const = default;

  struct Hash {
    std::size_t operator()(const TensorKey& key) const noexcept {
      return std::hash<const Node*>()(key.node) + key.index;
    }
  };

  const Node* node;
  int index;
};

template <class Value>
using TensorMap = std::unordered_map<TensorKey, Value, TensorKey::Hash>;
using TensorSet = std::unordered_set<TensorKey, TensorKey::Hash>;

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
  bool has(TensorKey tensor) const { return images_.contains(tensor); }
  void set(const Tensor& tensor, const Tensor& image) { images_.insert_or_assign(tensor, image); }
  void set(const Tensors& tensors, const Tensors& images);

 private:
  TensorMap<Tensor> images_;
};

bool same_tensors(const Tensors& a, const Tensors& b);

/// The node on other inputs of the same types: itself if they are the same.
NodePtr with_inputs(const NodePtr& node, Tensors inputs);
NodePtr with_bodies(const NodePtr& node, std::vector<Graph> bodies);

/// Given a node whose inputs are rewritten, and the node that it was, gives replacements for its
/// results, or none to keep it. New nodes take the old one's origin.
using NodeRewrite = std::function<Tensors(const NodePtr& node, const NodePtr& original)>;
/// Nodes older than `first_serial` stay as they are.
Graph rewrite(const Graph& graph, const NodeRewrite& rule, std::uint64_t first_serial = 0);

using Pass = std::function<Graph(const Graph&)>;
/// Runs `pass` on every body, innermost first, and then on the graph.
Graph apply_deeply(const Graph& graph, const Pass& pass);

/// Whether a measured size leads to its node, as it must until effects are listed in their graphs.
enum class Measures : std::uint8_t { linked, listed };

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
