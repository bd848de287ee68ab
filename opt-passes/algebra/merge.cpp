#include <string_view>

#include "algebra/node_table.hpp"
#include "control/control.hpp"
#include "passes.hpp"
#include "rules/rewrite_log.hpp"

namespace croton::passes {

using namespace ir;

namespace {

bool commutes(const Node& node) { return node.op == Op::map && node.attributes.scalar->commutes; }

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
    if (node->attributes.bodies.empty()) return outputs_of(table_.unique(node));
    std::vector<Graph> bodies;
    for (const Graph& body : node->attributes.bodies) bodies.push_back(merge_duplicates(body));
    const NodePtr tidy = with_bodies(node, std::move(bodies));
    std::vector<NodePtr>& twins = table_.twins_of(tidy);
    for (const NodePtr& twin : twins) {
      if (tidy->op != Op::scan && same_bodies(*twin, *tidy)) return outputs_of(twin);
      if (Tensors results =
              tidy->op == Op::scan ? noted("join-scans", join_scans(twin, *tidy)) : Tensors();
          !results.empty())
        return results;
    }
    twins.push_back(tidy);
    return outputs_of(tidy);
  }

  /// The results of `second` from `first`, or from a wider scan. None if their carries differ.
  Tensors join_scans(const NodePtr& first, const Node& second) {
    const auto family = families_.find(first.get());
    const NodePtr widest = family == families_.end() ? first : extended_[family->second];
    const Loop loop = loop_of(second);
    Graph body = side_by_side(widest->attributes.bodies[0], second.attributes.bodies[0]);
    const Tensors wanted = part(body.outputs, widest->types.size());
    body.outputs.resize(widest->types.size());
    if (!same_tensors(part(body.outputs, 0, loop.carries), part(wanted, 0, loop.carries)))
      return {};
    std::vector<int> positions;
    for (const Tensor& output : wanted) {
      const auto is_same = [&](const Tensor& other) { return other.is(output); };
      const auto from =
          body.outputs.begin() + std::min<std::ptrdiff_t>(std::ssize(positions), loop.carries);
      positions.push_back(
          static_cast<int>(std::find_if(from, body.outputs.end(), is_same) - body.outputs.begin()));
      if (positions.back() == std::ssize(body.outputs)) body.outputs.push_back(output);
    }
    const Tensors wider = scan_node(loop, std::move(body), first->inputs);
    const std::size_t index = families_.emplace(first.get(), extended_.size()).first->second;
    extended_.resize(std::max(extended_.size(), index + 1));
    extended_[index] = kept_.emplace_back(pointer_of(wider[0]));
    families_.emplace(extended_[index].get(), index);
    // What the first scan gives keeps coming from it, so that its users still merge.
    return picked(joined(outputs_of(first), part(wider, first->types.size())), positions);
  }

  NodeTable table_;
  /// Scans that run one recurrence are a family, and each family has a widest member.
  std::unordered_map<const Node*, std::size_t> families_;
  std::vector<NodePtr> extended_;
  std::vector<NodePtr> kept_;
};

}  // namespace

std::size_t NodeTable::Hash::operator()(const NodePtr& node) const {
  const Attributes& attributes = node->attributes;
  std::size_t hash = node->op == Op::input ? node->serial : static_cast<std::size_t>(node->op);
  std::size_t inputs = 0;
  for (const Tensor& input : node->inputs) {
    inputs = inputs * (commutes(*node) ? 1 : 31) + node_of(input).serial * node_of(input).serial +
             index_of(input);
  }
  mix_hash(hash, inputs);
  mix_hash(hash, std::hash<const void*>()(attributes.scalar));
  for (const Size& size : attributes.sizes) mix_hash(hash, hash_of(size));
  if (node->op == Op::constant) {
    mix_hash(hash, std::hash<std::string_view>()({static_cast<const char*>(attributes.value.data()),
                                                  attributes.value.nbytes()}));
  } else if (!is_control_flow(node->op)) {
    mix_hash(hash, hash_of(product(node->types[0].shape)));
  }
  return hash;
}

bool NodeTable::Equal::operator()(const NodePtr& a, const NodePtr& b) const {
  const bool swapped = commutes(*a) && b->inputs.size() == 2 && a->inputs[0].is(b->inputs[1]) &&
                       a->inputs[1].is(b->inputs[0]);
  if (!swapped && !same_tensors(a->inputs, b->inputs)) return false;
  // Scans may differ in what they stack.
  if (a->op == Op::scan && b->op == Op::scan) {
    return a->attributes.integers == b->attributes.integers &&
           a->attributes.sizes == b->attributes.sizes;
  }
  return same_operation(*a, *b);
}

Graph merge_duplicates(const Graph& graph) {
  Graph merged = Merger().run(graph);
  TensorSet seen;
  std::erase_if(merged.effects, [&](const Tensor& effect) { return !seen.insert(effect).second; });
  return merged;
}

}  // namespace croton::passes
