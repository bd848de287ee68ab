#include <set>

#include "complex/parts.hpp"
#include "control/control.hpp"
#include "ir/build.hpp"
#include "ir/rewrite.hpp"
#include "primitives/all_reduce.hpp"
#include "primitives/printing.hpp"
#include "program/program.hpp"
#include "routines/operation.hpp"

namespace croton::ir {
namespace {

bool is_entry_requirement(const Node& node) {
  return node.op == Op::require && node.inputs.empty();
}

/// The user's updates, then the default ones of other shared values.
TensorPairs all_updates(const Definition& definition) {
  TensorPairs updates = definition.updates;
  Tensors roots = definition.outputs;
  TensorSet updated;
  for (const auto& [target, value] : updates) {
    roots.push_back(value);
    updated.insert(target);
  }
  const std::vector<NodePtr> order = nodes_above({Op::update}, roots);
  for (auto node = order.rbegin(); node != order.rend(); ++node) {
    if ((*node)->op != Op::update) continue;
    const Tensor& target = (*node)->inputs[0];
    if (op_of(target) == Op::shared && updated.insert(target))
      updates.emplace_back(target, (*node)->inputs[1]);
  }
  return updates;
}

Tensor shape_vector(const Shape& shape) {
  Tensors sizes;
  for (const Size& size : shape) sizes.push_back(reshape(size_value(size), {1}));
  return concatenate(sizes, 0);
}

std::vector<SizeParameter> size_parameters(const Tensors& inputs) {
  std::vector<SizeParameter> parameters;
  std::set<Symbol> seen;
  for (const int input : axis_range(static_cast<int>(inputs.size()))) {
    for (const int axis : axis_range(inputs[input].ndim())) {
      const Symbol* symbol = as_symbol(inputs[input].shape()[axis]);
      if (symbol != nullptr && seen.insert(*symbol).second)
        parameters.push_back({*symbol, input, axis});
    }
  }
  return parameters;
}

void require_known_sizes(const Graph& graph, const std::vector<SizeParameter>& parameters) {
  std::set<Symbol> known;
  for (const SizeParameter& parameter : parameters) known.insert(parameter.symbol);
  const auto check = [&](const Node& node, const Shape& sizes) {
    for_each_symbol(sizes, [&](const Symbol& symbol) {
      if (symbol.bound || symbol.is_room || known.contains(symbol)) return;
      fail_at<ShapeError>(
          node.origin,
          fmt::format("the size {} is not the size of an axis of any input of the function",
                      size_of(symbol).text()));
    });
  };
  for (const Tensor& input : graph.inputs) check(node_of(input), input.shape());
  for_each_node(graph, [&](const NodePtr& node) {
    check(*node, sizes_of(*node));
    for (const Type& type : node->types) check(*node, type.shape);
  });
}

/// Solves the equalities in which one side is a symbol.
SizeMap unify(const std::vector<NodePtr>& requirements) {
  SizeMap solved;
  // The solved symbols whose values may hold each other symbol.
  std::map<Symbol, std::vector<Symbol>> users;
  for (const NodePtr& node : requirements) {
    const OriginScope scope(node->origin);
    const auto& [left, relation, right, message] = node->get<Requirement>();
    const Shape sides = substitute(Shape{left, right}, solved);
    // This throws if earlier equalities contradict it.
    const bool open = require(sides[0], relation, sides[1], message).defined();
    for (std::size_t side = 0; open && relation == Relation::equal && side < 2; ++side) {
      const Symbol* symbol = as_symbol(sides[side]);
      if (symbol == nullptr) continue;
      std::vector<Symbol> within;
      for_each_symbol(sides[1 - side], [&](const Symbol& other) { within.push_back(other); });
      if (contains(within, *symbol)) continue;
      const SizeMap step{{*symbol, sides[1 - side]}};
      const std::vector<Symbol> changed = joined(std::move(users[*symbol]), {*symbol});
      solved.emplace(*symbol, sides[side]);
      for (const Symbol& user : changed) solved[user] = substitute(solved[user], step);
      for (const Symbol& other : within) users[other] = joined(std::move(users[other]), changed);
      break;
    }
  }
  return solved;
}

/// As roots, prints are met in the order in which they were written.
Graph with_prints_first(const Graph& graph) {
  return apply_deeply(graph, [](Graph body) {
    body.effects = joined(body.effects, prints_in_order(body.outputs));
    return body;
  });
}

/// What the bodies of one program number together.
struct Numbering {
  std::map<std::int64_t, std::int64_t> all_reduces;
  Identities operations;
};

/// Takes the `after` nodes out of a graph and its bodies, and lists their effects instead.
Graph list_effects(const Graph& graph, std::vector<NodePtr>& failures, Numbering& numbering,
                   bool is_entry) {
  auto& all_reduces = numbering.all_reduces;
  const Tensor dummy = filled({bool_, {}}, 1);
  Tensors effects;
  std::set<Symbol> measured;
  Graph result = rewrite(graph, [&](const NodePtr& node, const NodePtr&) -> Tensors {
    if (node->op == Op::after) return {slice(node->inputs[0], Region::whole(node->types[0].shape))};
    // No derivative will be taken now, so their rules need not count in the signature.
    if (node->op == Op::custom) return node->primitive->decompose(node->inputs, node->attributes);
    if (node->op == Op::all_reduce) {
      if (runtime::place_in_job().size == 1) return {node->inputs[0]};
      Attributes numbered = node->attributes;
      numbered.typed = Turn{
          all_reduces.try_emplace(node->get<Turn>().number, all_reduces.size() + 1).first->second};
      return {effects.emplace_back(
          output_of(new_node(kAllReduce, node->inputs, numbered, node->types)))};
    }
    const bool needless =
        node->op == Op::update || (is_entry && is_entry_requirement(*node)) ||
        (node->op == Op::require &&
         node->get<Requirement>().left == node->get<Requirement>().right) ||
        (node->op == Op::measure && !measured.insert(*as_symbol(node->get<OneSize>().size)).second);
    if (needless) return {dummy};
    const bool is_leaf = node->op == Op::size || node->op == Op::iota || node->op == Op::require;
    const bool is_users = node->primitive == &kUsersRoutine || node->op == Op::callback;
    if (!is_leaf && !is_users && !is_effect(node->op) && !can_fail(node->op) &&
        !is_control_flow(node->op))
      return {};

    Attributes attributes = node->attributes;
    for (Graph& body : attributes.bodies) body = list_effects(body, failures, numbering, false);
    if (is_users) attributes.typed = numbering.operations(*node);
    Origin origin = node->origin;
    const bool reports = can_fail(node->op) || node->op == Op::print;
    origin.failure = reports ? static_cast<int>(failures.size()) + 1 : 0;
    // So that equal prints do not merge.
    if (node->op == Op::print)
      attributes.typed = Printing{node->get<Printing>().label, origin.failure};
    const OriginScope scope(origin);
    const Tensors inputs =
        is_leaf ? Tensors() : part(node->inputs, 0, is_effect(node->op) ? 1 : SIZE_MAX);
    const NodePtr plain = new_node(*node->primitive, inputs, std::move(attributes), node->types);
    if (reports) failures.push_back(plain);
    if (waits_for_ranks(*plain) || (is_control_flow(node->op) && prints(*plain)))
      effects.push_back(output_of(plain));
    if (!is_effect(node->op)) return outputs_of(plain);
    effects.push_back(output_of(plain));
    return {dummy};
  });
  result.effects = std::move(effects);
  return result;
}

}  // namespace

Program close_program(const Definition& definition, Rooms rooms) {
  if (has_complex(joined(definition.inputs, definition.outputs)))
    return close_program(in_pairs(definition), rooms);
  Program program;
  Tensors targets;
  Tensors new_values;
  Graph graph{.outputs = definition.outputs};
  for (const auto& [target, value] : all_updates(definition)) {
    const bool is_fixed = is_static(target.shape());
    (is_fixed ? targets : program.resizable).push_back(target);
    (is_fixed ? new_values : graph.outputs).push_back(value);
  }
  program.replaced = program.resizable.size();
  program.outputs = graph.outputs.size();
  for (const Tensor& output : Tensors(graph.outputs)) {
    if (depends_on_data(output.shape())) graph.outputs.push_back(shape_vector(output.shape()));
  }
  graph.outputs = joined(std::move(graph.outputs), new_values);
  graph = walked(std::move(graph));
  const TensorSet declared = set_of(definition.inputs);
  Tensors constants;
  // The targets come first, so that update i belongs to shared value i.
  program.shared = targets;
  const TensorSet listed = set_of(joined(targets, program.resizable));
  for (const NodePtr& node : topological_order(graph)) {
    if (!node->inputs.empty()) continue;
    const Tensor tensor = output_of(node);
    if (node->op == Op::input && !declared.contains(tensor)) {
      const Site site = node->origin.site;
      fail<Error>("the results need {}{}{}, which is not among the inputs",
                  tensor.name().empty() ? "" : "'" + tensor.name() + "', a ", describe(tensor),
                  site.file != nullptr ? fmt::format(" made at {}:{}", site.file, site.line) : "");
    }
    if (node->op == Op::shared && !listed.contains(tensor))
      (is_static(tensor.shape()) ? program.shared : program.resizable).push_back(tensor);
    if (node->op == Op::constant && array_of(*node).size() > kLargestInlineConstant) {
      constants.push_back(tensor);
      program.constants.push_back(array_of(*node));
    }
    if (is_entry_requirement(*node)) program.requirements.push_back(node);
  }
  program.updated = targets.size();
  program.declared = joined(definition.inputs, program.resizable);
  program.sizes = size_parameters(program.declared);
  graph.inputs = joined(joined(program.declared, program.shared), constants);
  require_known_sizes(graph, program.sizes);

  const SizeMap sizes = unify(program.requirements);
  std::vector<Type> types = types_of(graph.inputs);
  for (Type& type : types) type.shape = substitute(type.shape, sizes);
  if (runtime::launch().size != 1) graph.effects = all_reduces_in_order(graph.outputs);
  Numbering numbering;
  const bool is_closed_already = sizes.empty() && graph.inputs.size() == definition.inputs.size() &&
                                 !has_any(graph, {Op::measure}) && !has_any(graph, kRunningBodies);
  if (!is_closed_already) graph = instantiate(graph, placeholders(types), sizes, Measures::listed);
  // Ranks cannot make a call again one by one.
  const bool waits = runtime::launch().size != 1 && has_any(graph, {Op::all_reduce});
  if (has_any(graph, {Op::measure}))
    graph = with_rooms(graph, waits ? Rooms::for_unbounded : rooms, program);
  if (waits && !program.rooms.empty())
    fail<Error>("a function with all_reduce cannot have a size from data that nothing bounds");
  program.graph = list_effects(has_any(graph, {Op::print}) ? with_prints_first(graph) : graph,
                               program.failures, numbering, true);
  return program;
}

Program close_for_export(const Definition& definition) {
  Program program = close_program(definition);
  if (!program.resizable.empty())
    fail<Error>("cannot export a shared value that can change its size: replace it with givens");
  for_each_node(program.graph, [](const NodePtr& node) {
    if (needs_room(product(node->types[0].shape)))
      fail_at<Error>(node->origin, "cannot export a loop or a branch whose results vary in size");
  });
  return program;
}

}  // namespace croton::ir
