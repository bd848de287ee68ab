#include "plan/in_place.hpp"

#include "control/buffers.hpp"
#include "control/control.hpp"
#include "plan/fusion.hpp"
#include "views.hpp"

namespace croton::passes {

using namespace ir;

namespace {

constexpr OpSet kOverwriting{Op::insert, Op::scatter, Op::scan, Op::while_loop, Op::cond};

/// The tensor whose buffer a reader of `x` loads from.
const Tensor& loaded_for(const Tensor& x, const TensorSet& stored) {
  const Tensor* source = &x;
  while (is_view(op_of(*source)) && !stored.contains(*source))
    source = node_of(*source).inputs.data();
  return *source;
}

}  // namespace

Tensors overwritten_by(const Node& node) {
  if (is_small_write(node)) return {node.inputs[0]};
  if (!is_control_flow(node.op)) return {};
  std::vector<int> inputs = continued_inputs(node);
  std::erase(inputs, -1);
  return picked(node.inputs, inputs);
}

TensorSet reads_of_overwritten(const Graph& graph) {
  TensorSet reads;
  if (!has_any(graph, kOverwriting)) return reads;
  const Order order = topological_order(graph);
  TensorSet overwritten;
  for (const NodePtr& node : order) {
    for (const Tensor& input : overwritten_by(*node)) overwritten.insert(below_views(input));
  }
  for (const NodePtr& node : order) {
    if (is_small_read(*node) && overwritten.contains(loaded_for(node->inputs[0], reads)))
      reads.insert({*node, 0});
  }
  return reads;
}

Order order_with_early_reads(const Graph& graph, const Order& order, const TensorSet& stored) {
  if (!has_any(graph, kOverwriting)) return order;
  // The most overwriting nodes on a way to each node. A reader with fewer cannot depend on a
  // writer.
  NodeMap<int> depths;
  NodeMap<Tensors> writers;
  TensorMap<std::multimap<int, Tensor>> readers;
  for (const NodePtr& node : order) {
    int depth = 0;
    for (const Tensor& input : node->inputs) depth = std::max(depth, depths.at(&node_of(input)));
    if (Tensors inputs = overwritten_by(*node); !inputs.empty())
      writers[node.get()] = std::move(inputs);
    depths[node.get()] = depth += writers.contains(node.get()) ? 1 : 0;
    if (is_view(node->op) && !stored.contains({*node, 0})) continue;
    for (const Tensor& input : node->inputs) {
      if (is_large(input.shape()))
        readers[loaded_for(input, stored)].emplace(depth, output_of(node));
    }
  }
  if (writers.empty()) return order;
  // Nothing moves before an effect, which may define or guard its sizes.
  const std::vector<NodePtr> rest = part<NodePtr>(order, topological_order(graph.effects).size());
  Tensors roots = graph.effects;
  for (const NodePtr& node : rest) {
    for (const Tensor& input : writers.contains(node.get()) ? writers.at(node.get()) : Tensors()) {
      for (const auto& [depth, reader] : std::exchange(readers[loaded_for(input, stored)], {})) {
        if (pointer_of(reader) != node) roots.push_back(reader);
      }
    }
    roots.push_back(output_of(node));
  }
  return topological_order(Graph{.outputs = graph.outputs, .effects = roots});
}

BufferId source_of_copy(const Plan& plan, const Statement& statement) {
  const Expr& value = plan.exprs[statement.value];
  const Size& elements = plan.buffers[statement.buffer].elements;
  const bool copies = statement.kind == Statement::Kind::assign && value.kind == Expr::Kind::load &&
                      value.offset == statement.offset && product(statement.domain) == elements &&
                      plan.buffers[value.buffer].elements == elements && is_large({elements});
  return copies ? value.buffer : -1;
}

void drop_copies(Plan& plan, Block& block, const std::vector<Update>& updates, BufferId first_own,
                 int first) {
  const IdMap<Users> users = users_in(block);
  IdMap<BufferId> target_of;
  IdMap<BufferId> staged_for;
  for (const auto& [target, staged] : updates) target_of[target] = staged_for[staged] = target;
  Block kept;
  for (int position = 0; position < std::ssize(block); ++position) {
    const std::vector<Stage>& stages = block[position].kernel.stages;
    const bool is_single =
        position >= first && stages.size() == 1 && stages[0].statements.size() == 1;
    const BufferId source = is_single ? source_of_copy(plan, stages[0].statements[0]) : -1;
    const BufferId copy = is_single ? stages[0].statements[0].buffer : -1;
    // A new value must stay as it is, once it lies in its target.
    const bool is_free =
        source >= 0 && target_of.contains(source) && !staged_for.contains(source) &&
        users.at(source).readers.back() == position && copy >= first_own &&
        plan.buffers[copy].home == Buffer::Home::workspace &&
        (!staged_for.contains(copy) || staged_for.at(copy) == target_of.at(source));
    if (!is_free) {
      kept.push_back(std::move(block[position]));
      continue;
    }
    plan.buffers[copy].home = Buffer::Home::alias;
    plan.buffers[copy].index = target_of.at(source);
    target_of[copy] = plan.buffers[copy].index;
  }
  block = std::move(kept);
}

}  // namespace croton::passes
