#include <utility>

#include "algebra/narrow_products.hpp"
#include "control/control.hpp"
#include "ir/build.hpp"
#include "passes.hpp"
#include "primitives/core.hpp"
#include "primitives/printing.hpp"
#include "rules/rewrite_log.hpp"
#include "transforms/batching.hpp"
#include "views.hpp"

namespace croton::passes {

using namespace ir;

namespace {

/// Whether the node may run although the loop does not.
bool is_movable(const Node& node, bool with_libraries) {
  const auto is_measured = [](const Type& type) { return depends_on_data(type.shape); };
  return node.op != Op::input && node.op != Op::all_reduce && !is_effect(node.op) &&
         !widens_bytes(node) && !can_fail(node.op) && !is_control_flow(node.op) &&
         (with_libraries || node.op != Op::library) && !depends_on_data(sizes_of(node)) &&
         std::ranges::none_of(node.types, is_measured);
}

/// Whether it may be only a check in the body that keeps the node's positions in range.
bool may_need_check(const Node& node) {
  if (node.op == Op::gather || node.op == Op::scatter) return true;
  return (node.op == Op::slice || node.op == Op::insert) &&
         !(is_static(node.inputs[0].shape()) && is_static(sizes_of(node)));
}

bool does_work(const Node& node) { return !is_view(node.op) && !node.inputs.empty(); }

/// The nodes of a body that can be computed from `sources` alone. A library's call can be moved,
/// but not batched.
NodeSet computable_from(const Graph& body, const Tensors& sources, bool with_libraries) {
  NodeSet found;
  for (const Tensor& source : sources) found.insert(&node_of(source));
  const auto is_found = [&](const Tensor& input) { return found.contains(&node_of(input)); };
  const bool checks = std::ranges::count(body.effects, Op::check, op_of) > 0;
  for (const NodePtr& node : topological_order(body)) {
    if (checks && may_need_check(*node)) continue;
    if (is_movable(*node, with_libraries) && std::ranges::all_of(node->inputs, is_found))
      found.insert(node.get());
  }
  return found;
}

/// A product of so many rows gains little from more.
constexpr std::int64_t kEnoughRows = 96;

/// How often a step's product uses each element of its larger operand.
std::int64_t rows_of(const Node& product) {
  const std::int64_t larger =
      std::max(estimate(product.inputs[0].size()), estimate(product.inputs[1].size()));
  return std::max<std::int64_t>(estimate(terms_of(product)) / std::max<std::int64_t>(larger, 1), 1);
}

Size elements_of(const Tensors& tensors) {
  Size elements = 0;
  for (const Tensor& x : tensors) elements = elements + x.size();
  return elements;
}

/// A scan, taken apart so that values can be passed in and out.
class ScanEditor {
 public:
  ScanEditor(const Node& scan, bool may_branch)
      : may_branch_(may_branch),
        loop_(loop_of(scan)),
        body_(scan.attributes.bodies[0]),
        inputs_(scan.inputs),
        count_(scan.types.size()) {}

  /// Computes before the loop what is the same in every step.
  void hoist_invariants() {
    const Tensors captured = part(body_.inputs, loop_.first_captured());
    const Tensors hoisted = frontier(computable_from(body_, captured, true), does_work);
    pass_in(hoisted,
            instantiate({captured, hoisted}, part(inputs_, loop_.first_captured())).outputs, false);
  }

  /// A product of a sequence's row and a weight becomes one product for many rows.
  void hoist_row_products() {
    const Tensors sources = part(body_.inputs, loop_.carries);
    Tensors hoisted = frontier(computable_from(body_, sources, false),
                               [](const Node& node) { return node.op == Op::contract; });
    const auto for_rows = [&](const Tensors& stacks, const Size& count) {
      return batch_call(
          [&](const Tensors& row) { return instantiate({sources, hoisted}, row).outputs; }, stacks,
          types_of(sources), count, true);
    };
    if (hoisted.empty()) return;
    if (can_afford_stacks(hoisted))
      return pass_in(hoisted, for_rows(part(inputs_, loop_.carries), loop_.length), true);
    std::erase_if(hoisted, [](const Tensor& x) { return 2 * rows_of(node_of(x)) > kEnoughRows; });
    if (may_branch_ && !hoisted.empty()) compute_by_blocks(hoisted, for_rows);
  }

  /// Copies a weight once into the layout that its product reads fastest: its free axes last.
  void lay_out_weights() {
    const Tensors captured = part(body_.inputs, loop_.first_captured());
    Graph edited = rewrite(body_, [&](const NodePtr& node, const NodePtr&) -> Tensors {
      if (node->op != Op::contract) return {};
      Labels labels = labels_of(*node);
      Tensors operands = node->inputs;
      for (const int side : {0, 1}) {
        std::vector<int>& own = side == 0 ? labels.a : labels.b;
        const auto weight = std::ranges::find_if(
            captured, [&](const Tensor& tensor) { return tensor.is(operands[side]); });
        if (weight == captured.end() || labels.result.empty() ||
            !contains(own, labels.result.back()) || own.back() == labels.result.back())
          continue;
        const int axis = positions_in(own, {labels.result.back()})[0];
        const std::vector<int> order = joined(other_axes({axis}, weight->ndim()), {axis});
        inputs_.push_back(
            permute(inputs_[loop_.first_captured() + (weight - captured.begin())], order));
        operands[side] = added_.emplace_back(placeholder(type_of(inputs_.back())));
        own = picked(own, order);
      }
      return {contract(operands[0], operands[1], labels, *node->attributes.scalar)};
    });
    edited.inputs = joined(edited.inputs, std::exchange(added_, {}));
    body_ = std::move(edited);
  }

  /// The scan's results. A running sum of products becomes one product of the stacked factors.
  Tensors finish() {
    struct Sum {
      int carry;
      NodePtr product;
      std::size_t first_stack;
    };
    std::vector<Sum> sums;
    const TensorMap<int> uses = count_uses(body_);
    for (const int carry : axis_range(loop_.carries)) {
      const NodePtr product = summed_product(carry, uses);
      if (!product) continue;
      sums.push_back({carry, product, body_.outputs.size()});
      body_.outputs = joined(body_.outputs, product->inputs);
    }
    const Tensors stacks = forwarded(scan_node(loop_, body_, inputs_));
    Tensors results = part(stacks, 0, count_);
    for (const auto& [carry, product, first] : sums) {
      constexpr int kStepLabel = -1;
      const auto [a, b, result] = labels_of(*product);
      const OriginScope scope(product->origin);
      note_rewrite("one-product-for-all-steps");
      const Tensor total = contract(stacks[first], stacks[first + 1],
                                    {joined({kStepLabel}, a), joined({kStepLabel}, b), result},
                                    *product->attributes.scalar);
      results[carry] =
          is_filled_with(inputs_[carry], 0) ? total : map(kAdd, {inputs_[carry], total});
    }
    return part(results, added_carries_);
  }

 private:
  /// A user who scans may do so to save memory. So new stacks must be small, or no larger than
  /// those that the loop makes, or takes from another loop.
  bool can_afford_stacks(const Tensors& rows) const {
    constexpr std::int64_t kFewElements = 1 << 21;
    const Size all = elements_of(rows) * loop_.length;
    if (all.is_static() && all.value() <= kFewElements) return true;
    Tensors held = part(body_.outputs, loop_.carries, count_);
    for (const int i : axis_range(loop_.carries, loop_.first_captured())) {
      if (op_of(below_views(inputs_[i])) == Op::scan) held.push_back(body_.inputs[i]);
    }
    // A GPU has no other way to join the steps' products.
    return estimate(elements_of(rows)) <= estimate(elements_of(held)) * (may_branch_ ? 1 : 4);
  }

  /// The loop carries the products for a block of steps, and computes them when it enters the next.
  void compute_by_blocks(const Tensors& products,
                         const std::function<Tensors(const Tensors&, const Size&)>& for_rows) {
    const std::int64_t steps = kEnoughRows / rows_of(node_of(products[0]));
    const auto number = [](const Size& size) { return size_value(size); };
    Tensors init{number(loop_.reverse ? loop_.length - 1 : 0), number(-1)};
    for (const Tensor& product : products)
      init.push_back(zeros_of({product.dtype(), joined({steps}, product.shape())}));
    const Tensors carried = placeholders(types_of(init));
    const Tensors sequences = part(inputs_, loop_.carries, loop_.first_captured());
    const Tensors wholes = placeholders(types_of(sequences));
    const Tensor within = map(scalar_op("remainder"), {carried[0], number(steps)});
    const Tensor first = map(kSubtract, {carried[0], within});

    // Both branches take the blocks, the first step, the sequences and what the loop captures.
    const Tensors operands = joined(joined(part(carried, 2), {first}),
                                    joined(wholes, part(body_.inputs, loop_.first_captured())));
    const Tensors own = placeholders(types_of(operands));
    const Graph keep{own, part(own, 0, products.size())};
    Graph refill = keep;
    Symbol symbol = fresh_symbol();
    symbol.bound = steps;
    const Size count = size_of(symbol);
    const Tensor& start = own[products.size()];
    const Tensor left =
        map(kMinimum, {map(kSubtract, {number(loop_.length), start}), number(steps)});
    refill.effects = {output_of(new_node(kMeasure, {left}, {OneSize{count}}, {{bool_, {}}}))};
    Tensors sources = part(own, products.size() + 1);
    const Tensor turns = map(kAdd, {iota({count}), broadcast(start, {count})});
    for (std::size_t i = 0; i < sequences.size(); ++i) sources[i] = gather(sources[i], {turns});
    const Tensors fresh = for_rows(sources, count);
    for (std::size_t i = 0; i < fresh.size(); ++i)
      refill.outputs[i] = insert(own[i], fresh[i], Region::whole(fresh[i].shape()));
    const Tensor is_there = map(scalar_op("equal"), {first, carried[1]});
    const Tensors blocks = outputs_of(new_node(kCond, joined({is_there}, operands),
                                               {.bodies = {keep, refill}}, types_of(keep.outputs)));

    Tensors rows;
    for (const Tensor& block : blocks)
      rows.push_back(noted("one-product-for-many-steps", gather(block, {within})));
    const Tensors inputs = body_.inputs;
    body_ =
        instantiate({joined(inputs, products), body_.outputs, body_.effects}, joined(inputs, rows));
    body_.inputs = joined(joined(carried, inputs), wholes);
    const Tensor next = map(kAdd, {carried[0], number(loop_.reverse ? -1 : 1)});
    body_.outputs = joined(joined({next, first}, blocks), body_.outputs);
    inputs_ = joined(joined(init, inputs_), sequences);
    loop_.carries += static_cast<int>(init.size());
    added_carries_ = init.size();
    count_ += init.size();
  }

  /// The product that is added to a carry which nothing else reads, if stacking its factors pays.
  NodePtr summed_product(int carry, const TensorMap<int>& uses) const {
    const Tensor& before = body_.inputs[carry];
    const Node& sum = node_of(body_.outputs[carry]);
    if (sum.op != Op::map || sum.attributes.scalar != &kAdd ||
        !(sum.inputs[0].is(before) || sum.inputs[1].is(before)))
      return nullptr;
    const NodePtr& term = pointer_of(sum.inputs[sum.inputs[0].is(before) ? 1 : 0]);
    if (term->op != Op::contract || uses.at(before) != 1 || uses.at(body_.outputs[carry]) != 1)
      return nullptr;
    constexpr std::int64_t kSmallestWorthwhile = 64;
    const auto can_stack = [](const Tensor& factor) {
      return !depends_on_data(factor.shape()) && op_of(peel(factor, {}).core) != Op::constant &&
             op_of(factor) != Op::window;
    };
    const bool small = before.size().is_static() && before.size().value() < kSmallestWorthwhile;
    Tensors stacked = term->inputs;
    const TensorSet sequences = set_of(part(body_.inputs, loop_.carries, loop_.first_captured()));
    std::erase_if(stacked, [&](const Tensor& factor) { return sequences.contains(factor); });
    return !small && std::ranges::all_of(term->inputs, can_stack) && can_afford_stacks(stacked)
               ? term
               : nullptr;
  }

  /// A stack of a sequence's rows is that sequence, and equal outputs share one stack.
  Tensors forwarded(Tensors results) const {
    Images stacks;
    // A loop whose results are all found elsewhere is dropped, and so are its assertions.
    if (!has_any(body_, {Op::check})) {
      stacks.set(part(body_.inputs, loop_.carries, loop_.first_captured()),
                 part(inputs_, loop_.carries, loop_.first_captured()));
    }
    for (std::size_t i = loop_.carries; i < results.size(); ++i) {
      if (!stacks.has(body_.outputs[i])) stacks.set(body_.outputs[i], results[i]);
      results[i] = stacks(body_.outputs[i]);
    }
    return results;
  }

  /// The last values of `available` that pass `test`, on the way to the rest of the body.
  Tensors frontier(const NodeSet& available, const NodeTest& test) const {
    const auto is_found = [&](const Node& node) { return available.contains(&node) && test(node); };
    Tensors found;
    for (const NodePtr& node : topological_order(joined(body_.effects, body_.outputs), is_found)) {
      if (is_found(*node)) found = joined(found, outputs_of(node));
    }
    return found;
  }

  void pass_in(const Tensors& inner, const Tensors& outer, bool as_sequences) {
    if (inner.empty()) return;
    for (const Tensor& value : inner) {
      const OriginScope scope(node_of(value).origin);
      note_rewrite(as_sequences ? "one-product-for-all-steps" : "hoist-from-loop");
    }
    const Tensors parameters = placeholders(types_of(inner));
    Tensors inputs = body_.inputs;
    body_ = instantiate({joined(inputs, inner), body_.outputs, body_.effects},
                        joined(inputs, parameters));
    const std::ptrdiff_t at = as_sequences ? loop_.first_captured() : std::ssize(inputs);
    inputs.insert(inputs.begin() + at, parameters.begin(), parameters.end());
    inputs_.insert(inputs_.begin() + at, outer.begin(), outer.end());
    body_.inputs = std::move(inputs);
    if (as_sequences) loop_.sequences += static_cast<int>(inner.size());
  }

  bool may_branch_;
  Loop loop_;
  Graph body_;
  Tensors inputs_;
  std::size_t count_;
  std::size_t added_carries_ = 0;
  Tensors added_;
};

Graph hoist(const Graph& graph, bool may_branch) {
  return apply_deeply(graph, [&](const Graph& body) {
    return rewrite_above({Op::scan}, body, [&](const NodePtr& node, const NodePtr&) -> Tensors {
      // The editor may find every result elsewhere, and so drop a loop that must print.
      if (node->op != Op::scan || prints(*node)) return {};
      ScanEditor scan(*node, may_branch);
      scan.hoist_invariants();
      scan.hoist_row_products();
      scan.lay_out_weights();
      return scan.finish();
    });
  });
}

}  // namespace

Graph hoist_from_loops(const Graph& graph) { return hoist(graph, true); }

Graph hoist_from_loops_for_gpu(const Graph& graph) { return hoist(graph, false); }

}  // namespace croton::passes
