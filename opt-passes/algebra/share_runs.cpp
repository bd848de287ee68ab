#include <map>

#include "passes.hpp"
#include "traced/routine.hpp"

namespace croton::passes {

using namespace ir;

namespace {

/// A routine and its arguments.
using Call = std::pair<std::string_view, std::vector<std::uint64_t>>;

Call call_of(const Node& node) {
  Call call{node.primitive->name, {}};
  for (const Tensor& input : node.inputs) call.second.push_back(TensorKey(input).serial);
  return call;
}

struct Run {
  std::vector<traced::Orders> orders;
  Tensors results;
};

Graph share_within(const Graph& graph) {
  std::map<Call, Run> runs;
  for (const NodePtr& node : topological_order(graph)) {
    if (!traced::is_traced(*node)) continue;
    std::vector<traced::Orders>& all = runs[call_of(*node)].orders;
    for (const traced::Orders orders : node->get<traced::Derivatives>().orders) {
      if (!contains(all, orders)) all.insert(std::ranges::lower_bound(all, orders), orders);
    }
  }
  if (runs.empty()) return graph;
  return rewrite(graph, [&](const NodePtr& node, const NodePtr& original) -> Tensors {
    if (!traced::is_traced(*node)) return {};
    Run& run = runs.at(call_of(*original));
    if (run.results.empty()) {
      run.results =
          outputs_of(new_node(*node->primitive, node->inputs, {traced::Derivatives{run.orders}},
                              std::vector(run.orders.size(), node->types[0])));
    }
    Tensors results;
    for (const traced::Orders orders : node->get<traced::Derivatives>().orders)
      results.push_back(run.results[std::ranges::find(run.orders, orders) - run.orders.begin()]);
    return results;
  });
}

}  // namespace

Graph share_runs(const Graph& graph) { return apply_where({Op::routine}, graph, share_within); }

}  // namespace croton::passes
