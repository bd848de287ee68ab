// Choosing what to compute again, in a graph that no longer says which part is a derivative. The
// step at which most values wait for a further use is taken as the turn from forward to backward.
// Values from before the turn may be dropped, and are then rebuilt when a later step needs them.

#include <numeric>

#include "ir/build.hpp"
#include "memory/memory.hpp"
#include "memory/order.hpp"
#include "views.hpp"

namespace croton::passes {

using namespace ir;

namespace {

/// For each node before the turn, the segment in which it is computed again, or this.
constexpr int kKept = -1;
using Choice = std::vector<int>;

/// What is known of a node that is not a view. Uses through views count as its own.
struct Life {
  std::int64_t bytes = 0;
  std::vector<int> uses;
  bool can_repeat = false;
};

class Recomputer {
 public:
  explicit Recomputer(Ordered ordered) : ordered_(std::move(ordered)) {
    // Triggers of checkpoints may have been all that needed a node.
    const Graph pinned = ordered_.pinned();
    ordered_.nodes.clear();
    for (const Tensor& listed : pinned.effects) ordered_.nodes.push_back(pointer_of(listed));
    find_lives();
    find_turn();
  }

  /// The bytes that wait across the turn.
  std::int64_t waiting_bytes() const {
    std::int64_t total = 0;
    for (int i = 0; i < turn_; ++i) total += waiting_bytes(i);
    return total;
  }

  Choice nothing() const { return Choice(turn_, kKept); }

  /// Drops what follows elementwise from values that wait in any case.
  Choice cheap_values() const {
    // All of a chain of dropped values comes back at once.
    constexpr int kLongestChain = 4;
    std::vector<int> chains(turn_);
    Choice choice = nothing();
    const auto is_at_hand = [&](const Tensor& input) {
      const int source = position_of(input);
      return lives_[source].bytes == 0 || waiting_bytes(source) > 0 || choice[source] != kKept ||
             is_negligible(source);
    };
    for (int i = 0; i < turn_; ++i) {
      const Node& node = *ordered_.nodes[i];
      const bool is_cheap = node.op == Op::map || node.op == Op::insert ||
                            node.op == Op::concatenate || node.op == Op::gather;
      if (!is_cheap || !lives_[i].can_repeat || !std::ranges::all_of(node.inputs, is_at_hand))
        continue;
      int chain = 0;
      for (const Tensor& input : node.inputs) chain = std::max(chain, chains[position_of(input)]);
      chain += waiting_bytes(i) > 0 ? 1 : 0;
      if (chain > kLongestChain) continue;
      chains[i] = chain;
      choice[i] = 0;
    }
    return with_compared_values_kept(std::move(choice));
  }

  /// Cuts the forward steps into segments in which at most about `most_bytes` wait, and drops all
  /// that no later segment reads. The last is kept, since it is needed at once.
  Choice segments(std::int64_t most_bytes) const {
    Choice choice = nothing();
    int segment = 0;
    for (int end = cut_before(turn_, most_bytes); end > 0; ++segment) {
      const int begin = cut_before(end, most_bytes);
      for (int i = begin; i < end; ++i) {
        const bool is_small_sum = ordered_.nodes[i]->op == Op::reduce && is_negligible(i) &&
                                  ordered_.nodes[i]->attributes.scalar == &kAdd;
        if (lives_[i].can_repeat && last_forward_use(i) < end && !is_small_sum) choice[i] = segment;
      }
      end = begin;
    }
    return with_compared_values_kept(std::move(choice));
  }

  Graph apply(const Choice& choice) const {
    Ordered result{.nodes = part(ordered_.nodes, 0, turn_)};
    Images images;
    std::unordered_set<int> begun;
    const auto segment_of = [&](const NodePtr& node) {
      const int position = position_of(output_of(node));
      return positions_.at(node.get()) < turn_ ? choice[position] : kKept;
    };
    const auto rebuild = [&](const NodePtr& node, bool anew) {
      const OriginScope scope(node->origin);
      const Tensors inputs = images(node->inputs);
      result.nodes.push_back(anew
                                 ? new_node(*node->primitive, inputs, node->attributes, node->types)
                                 : with_inputs(node, inputs));
      images.set(outputs_of(node), outputs_of(result.nodes.back()));
    };
    const auto is_at_hand = [&](const Node& node) {
      const NodePtr& pointer = ordered_.nodes[positions_.at(&node)];
      return images.has({node, 0}) || segment_of(pointer) == kKept;
    };
    for (const NodePtr& node : part(ordered_.nodes, turn_)) {
      std::vector<NodePtr> needed = topological_order(node->inputs, is_at_hand);
      std::erase_if(needed, [&](const NodePtr& other) { return is_at_hand(*other); });
      std::ranges::sort(needed, {},
                        [&](const NodePtr& other) { return positions_.at(other.get()); });
      for (const NodePtr& dropped : needed) {
        if (begun.insert(segment_of(dropped)).second) result.nodes.push_back(barrier());
        rebuild(dropped, true);
      }
      rebuild(node, false);
    }
    result.graph = images(ordered_.graph);
    return result.pinned();
  }

 private:
  int position_of(const Tensor& tensor) const {
    return positions_.at(&node_of(below_views(tensor)));
  }

  void find_lives() {
    for (const NodePtr& node : ordered_.nodes) {
      const int position = static_cast<int>(lives_.size());
      positions_[node.get()] = position;
      Life& life = lives_.emplace_back();
      if (is_view(node->op) || node->inputs.empty()) continue;
      for (const Type& type : node->types) life.bytes += estimated_bytes(type);
      life.can_repeat = !is_effect(node->op) && !can_fail(node->op) && node->op != Op::all_reduce &&
                        (node->attributes.bodies.empty() || node->op == Op::library);
      for (const Tensor& input : node->inputs) lives_[position_of(input)].uses.push_back(position);
    }
    for (const Tensor& root : joined(ordered_.graph.outputs, ordered_.graph.effects))
      lives_[position_of(root)].can_repeat = false;
  }

  /// The sum, at each position, of the bytes of the values whose span covers it.
  template <class Span>
  std::vector<std::int64_t> bytes_across(int count, const Span& span_of) const {
    std::vector<std::int64_t> bytes(lives_.size() + 1);
    for (int i = 0; i < count; ++i) {
      if (lives_[i].uses.empty()) continue;
      const auto [after, until] = span_of(i);
      bytes[after + 1] += lives_[i].bytes;
      bytes[until + 1] -= lives_[i].bytes;
    }
    std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
    return bytes;
  }

  void find_turn() {
    const std::vector<std::int64_t> waiting = bytes_across(
        static_cast<int>(lives_.size()),
        [&](int i) { return std::pair(lives_[i].uses.front(), lives_[i].uses.back()); });
    turn_ = static_cast<int>(std::ranges::max_element(waiting) - waiting.begin());
    cut_costs_ = bytes_across(turn_, [&](int i) { return std::pair(i, last_forward_use(i)); });
  }

  int last_forward_use(int position) const {
    const std::vector<int>& uses = lives_[position].uses;
    const auto end = std::ranges::lower_bound(uses, turn_);
    return end == uses.begin() ? position : end[-1];
  }

  std::int64_t waiting_bytes(int position) const {
    const Life& life = lives_[position];
    return !life.uses.empty() && life.uses.back() >= turn_ ? life.bytes : 0;
  }

  /// Far smaller than what it was computed from, like a mean.
  bool is_negligible(int position) const {
    constexpr std::int64_t kRatio = 16;
    return std::ranges::any_of(ordered_.nodes[position]->inputs, [&](const Tensor& input) {
      return lives_[position].bytes * kRatio <= estimated_bytes(type_of(below_views(input)));
    });
  }

  /// Where the segment that ends at `end` begins: the place that fewest bytes cross, among those
  /// that leave it at least half full.
  int cut_before(int end, std::int64_t most_bytes) const {
    int best = -1;
    std::int64_t held = 0;
    for (int begin = end - 1; begin > 0; --begin) {
      held += waiting_bytes(begin);
      if (held > most_bytes) return best < 0 ? begin : best;
      // Small values that cross must not outweigh a fuller segment.
      if (2 * held >= most_bytes &&
          (best < 0 || cut_costs_[begin] <= cut_costs_[best] + cut_costs_[best] / 64))
        best = begin;
    }
    return 0;
  }

  /// A value that is compared with its own maximum must be the one that the maximum came from, and
  /// a second computation may round differently.
  Choice with_compared_values_kept(Choice choice) const {
    for (const NodePtr& node : ordered_.nodes) {
      if (node->op != Op::map || !node->attributes.scalar->gives_bool || node->inputs.size() != 2 ||
          !is_floating(node->inputs[0].dtype()))
        continue;
      const int a = position_of(node->inputs[0]);
      const int b = position_of(node->inputs[1]);
      if (a >= turn_ || b >= turn_ || lives_[a].bytes == 0 || lives_[b].bytes == 0) continue;
      if (choice[std::max(a, b)] == kKept) choice[std::min(a, b)] = kKept;
    }
    return choice;
  }

  Ordered ordered_;
  std::unordered_map<const Node*, int> positions_;
  std::vector<Life> lives_;
  int turn_ = 0;
  /// For each position, the bytes that forward steps from there on need from before it.
  std::vector<std::int64_t> cut_costs_;
};

}  // namespace

Fitted fit_memory(const Graph& graph, std::int64_t limit,
                  const std::function<std::int64_t(const Graph&)>& bytes_of) {
  Fitted best{place_recomputations(graph)};
  best.bytes = bytes_of(best.graph);
  if (best.bytes <= limit) return best;

  // The candidates, from the quickest on, do not depend on the limit. So the least that is reported
  // for one limit is reached when it is given as the next.
  const Recomputer recomputer(order_for_memory(graph));
  std::vector<Choice> tried;
  int failures = 0;
  const auto attempt = [&](const Choice& choice) {
    if (best.bytes <= limit || contains(tried, choice)) return;
    tried.push_back(choice);
    Fitted next{recomputer.apply(choice)};
    next.bytes = bytes_of(next.graph);
    failures = next.bytes < best.bytes ? 0 : failures + 1;
    if (next.bytes < best.bytes) best = std::move(next);
  };
  attempt(recomputer.nothing());
  attempt(recomputer.cheap_values());
  // Shorter segments save memory until the values kept between them outweigh that.
  constexpr int kMostFailures = 4;
  const std::int64_t total = recomputer.waiting_bytes();
  for (std::int64_t most = total * 3 / 4; most > 0 && best.bytes > limit; most = most * 4 / 5) {
    if (failures >= kMostFailures && most < total / 8) break;
    attempt(recomputer.segments(most));
  }
  return best;
}

}  // namespace croton::passes
