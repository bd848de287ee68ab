#include <string_view>

#include "algebra/node_table.hpp"
#include "control/control.hpp"
#include "ir/build.hpp"
#include "passes.hpp"
#include "rules/rewrite_log.hpp"

namespace croton::passes {

using namespace ir;

namespace {

bool commutes(const Node& node) { return node.op == Op::map && node.attributes.scalar->commutes; }

/// `number_of` stands for each input's node.
std::size_t hash_with(const Node& node, const auto& number_of) {
  auto hash = static_cast<std::size_t>(node.op);
  std::size_t inputs = 0;
  for (const Tensor& input : node.inputs) {
    const std::size_t number = number_of(node_of(input));
    inputs = inputs * (commutes(node) ? 1 : 31) + number * number + index_of(input);
  }
  mix_hash(hash, inputs);
  mix_hash(hash, std::hash<const void*>()(node.attributes.scalar));
  for (const Size& size : sizes_of(node)) mix_hash(hash, hash_of(size));
  if (node.op == Op::constant) {
    const Array& value = array_of(node);
    mix_hash(hash, std::hash<std::string_view>()(
                       {static_cast<const char*>(value.data()), value.nbytes()}));
  } else if (node.op != Op::map && !runs_bodies(node.op)) {
    mix_hash(hash, hash_of(product(node.types[0].shape)));
  }
  return hash;
}

/// Scans may differ in what they stack, and branches in all that they give.
bool can_widen(const Node& node) { return node.op == Op::scan || node.op == Op::cond; }

int carries_of(const Node& node) { return node.op == Op::scan ? loop_of(node).carries : 0; }

bool are_twins(const NodePtr& a, const NodePtr& b) {
  const bool swapped = commutes(*a) && b->inputs.size() == 2 && a->inputs[0].is(b->inputs[1]) &&
                       a->inputs[1].is(b->inputs[0]);
  if (!swapped && !same_tensors(a->inputs, b->inputs)) return false;
  if (can_widen(*a) && a->op == b->op) return a->attributes.typed == b->attributes.typed;
  return same_operation(*a, *b);
}

/// Equal for bodies that are built alike. Of a scan only the carries count.
std::size_t hash_of_bodies(const Node& node) {
  std::size_t hash = 0;
  for (const Graph& body : node.attributes.bodies) {
    const Tensors results = part(body.outputs, 0, can_widen(node) ? carries_of(node) : SIZE_MAX);
    NodeMap<std::size_t> hashes;
    for (std::size_t i = 0; i < body.inputs.size(); ++i) hashes[&node_of(body.inputs[i])] = i;
    const auto known = [&](const Node& input) { return hashes[&input]; };
    for (const NodePtr& inner : topological_order(results)) {
      // A copy of a body measures its sizes under new symbols.
      if (!depends_on_data(sizes_of(*inner)) && !depends_on_data(inner->types[0].shape))
        hashes.insert(inner.get(), hash_with(*inner, known));
    }
    for (const Tensor& result : results) mix_hash(hash, known(node_of(result)));
  }
  return hash;
}

/// Both bodies on the first one's inputs, giving the first one's outputs and then the second's.
Graph side_by_side(const Graph& first, const Graph& second) {
  const Graph copy = instantiate(second, first.inputs);
  return merge_duplicates(
      {first.inputs, joined(first.outputs, copy.outputs), joined(first.effects, copy.effects)});
}

bool same_bodies(const Node& a, const Node& b) {
  return std::ranges::equal(
      a.attributes.bodies, b.attributes.bodies, [](const Graph& first, const Graph& second) {
        const Graph both = side_by_side(first, second);
        const std::size_t count = first.outputs.size();
        return both.effects.size() == first.effects.size() &&
               both.effects.size() == second.effects.size() &&
               same_tensors(part(both.outputs, 0, count), part(both.outputs, count));
      });
}

class Merger {
 public:
  Graph run(const Graph& graph) {
    Graph merged = rewrite(graph, [&](const NodePtr& node, const NodePtr&) { return merge(node); });
    if (extended_.empty()) return merged;
    // Whoever uses a scan that was later extended gets the extended one, so that only that runs.
    std::unordered_map<const Node*, NodePtr> rebuilt;
    return rewrite(merged, [&](const NodePtr& node, const NodePtr& original) -> Tensors {
      const auto family = families_.find(original.get());
      if (family == families_.end()) return {};
      const NodePtr& widest = extended_[family->second];
      NodePtr& scan = rebuilt[widest.get()];
      if (!scan) scan = with_inputs(widest, node->inputs);
      return part(outputs_of(scan), 0, node->types.size());
    });
  }

 private:
  Tensors merge(const NodePtr& node) {
    if (node->attributes.bodies.empty()) {
      const NodePtr first = table_.unique(node);
      return first == node ? Tensors() : outputs_of(first);
    }
    std::vector<Graph> bodies;
    for (const Graph& body : node->attributes.bodies) bodies.push_back(merge_duplicates(body));
    const NodePtr tidy = with_bodies(node, std::move(bodies));
    std::vector<NodePtr>& twins = twins_[{table_.unique(tidy)->serial, hash_of_bodies(*tidy)}];
    for (const NodePtr& twin : twins) {
      if (!can_widen(*tidy) && same_bodies(*twin, *tidy)) return outputs_of(twin);
      Tensors results = can_widen(*tidy) ? join(twin, *tidy) : Tensors();
      if (!results.empty()) return tidy->op == Op::scan ? noted("join-scans", results) : results;
    }
    twins.push_back(tidy);
    return outputs_of(tidy);
  }

  /// The results of `second` from `first`, or from a wider node. None if their carries differ.
  Tensors join(const NodePtr& first, const Node& second) {
    const auto family = families_.find(first.get());
    const NodePtr widest = family == families_.end() ? first : extended_[family->second];
    const int carries = carries_of(second);
    const int count = static_cast<int>(widest->types.size());
    Attributes attributes = widest->attributes;
    std::vector<Graph>& bodies = attributes.bodies;
    for (std::size_t i = 0; i < bodies.size(); ++i)
      bodies[i] = side_by_side(bodies[i], second.attributes.bodies[i]);
    // Of the outputs that stand side by side.
    std::vector<int> kept = axis_range(count);
    std::vector<int> positions;
    for (const int wanted : axis_range(static_cast<int>(second.types.size()))) {
      const auto is_same = [&](int other) {
        return std::ranges::all_of(bodies, [&](const Graph& body) {
          return body.outputs[other].is(body.outputs[count + wanted]);
        });
      };
      if (wanted < carries && !is_same(wanted)) return {};
      const auto from = kept.begin() + std::min(wanted, carries);
      positions.push_back(static_cast<int>(std::find_if(from, kept.end(), is_same) - kept.begin()));
      if (positions.back() == std::ssize(kept)) kept.push_back(count + wanted);
    }
    for (Graph& body : bodies) body.outputs = picked(body.outputs, kept);
    const Tensors wider =
        outputs_of(new_node(*first->primitive, first->inputs, std::move(attributes),
                            picked(joined(widest->types, second.types), kept)));
    const std::size_t index = families_.emplace(first.get(), extended_.size()).first->second;
    extended_.resize(std::max(extended_.size(), index + 1));
    extended_[index] = kept_.emplace_back(pointer_of(wider[0]));
    families_.emplace(extended_[index].get(), index);
    // What the first scan gives keeps coming from it, so that its users still merge.
    return picked(joined(outputs_of(first), part(wider, first->types.size())), positions);
  }

  NodeTable table_;
  /// Nodes with bodies that may be equal: by the first with their inputs, and by their bodies'
  /// hash.
  std::map<std::pair<std::uint64_t, std::size_t>, std::vector<NodePtr>> twins_;
  /// Nodes that were joined are a family, and each family has a widest member.
  std::unordered_map<const Node*, std::size_t> families_;
  std::vector<NodePtr> extended_;
  std::vector<NodePtr> kept_;
};

}  // namespace

NodePtr NodeTable::unique(const NodePtr& node) {
  if (node->op == Op::input) return node;
  const auto next = static_cast<int>(nodes_.size());
  const int found =
      index_.find_or_add(hash_with(*node, [](const Node& input) { return input.serial; }), next,
                         [&](int other) { return are_twins(nodes_[other], node); });
  return found == next ? nodes_.emplace_back(node) : nodes_[found];
}

Graph merge_duplicates(const Graph& graph) {
  Graph merged = Merger().run(graph);
  TensorSet seen;
  std::erase_if(merged.effects, [&](const Tensor& effect) { return !seen.insert(effect); });
  return merged;
}

}  // namespace croton::passes
