#include "algebra/narrow_products.hpp"
#include "plan/stages.hpp"
#include "views.hpp"
#include "weights/weights.hpp"

namespace croton::passes {

using namespace ir;

namespace {

/// Less work is done again in every call, rather than looked up.
constexpr std::int64_t kFewestElements = 4096;

std::int64_t bytes_of(const Type& type) {
  return product(type.shape).value() * static_cast<std::int64_t>(itemsize(type.dtype));
}

/// What a view reads, if that is less than it shows.
std::int64_t bytes_read(const Tensor& tensor) {
  return std::min(bytes_of(type_of(tensor)), bytes_of(type_of(below_views(tensor))));
}

bool grows(const Node& node) {
  std::int64_t read = 0;
  for (const Tensor& input : node.inputs)
    read = node.op == Op::map ? std::max(read, bytes_read(input)) : read + bytes_read(input);
  return bytes_of(node.types[0]) > read;
}

/// Whether a cast gives back floats that were only rounded, so that they need no more room than
/// they had.
bool is_restored(const Node& cast) {
  const Tensor& halves = cast.inputs[0];
  return halves.dtype() == bfloat16 && is_rounded_from_floats(halves) &&
         halves.size().value() <= below_views(halves).size().value();
}

bool is_wider_index(const Node& cast) {
  return cast.inputs[0].dtype() == int32 && cast.types[0].dtype == int64;
}

/// A reshape that joins permuted axes is a copy too.
bool does_work(const Node& node) {
  return !is_view(node.op) || (merges_axes(node) && op_of(node.inputs[0]) == Op::permute);
}

/// The fixed nodes with a computation on so many elements in them or before them.
NodeSet laborious_nodes(const Order& order, const NodeSet& fixed, std::int64_t elements) {
  NodeSet laborious;
  for (const NodePtr& node : order) {
    const auto is_laborious = [&](const Tensor& input) {
      return laborious.contains(&node_of(input)) ||
             (does_work(*node) && input.size().value() >= elements);
    };
    if (fixed.contains(node.get()) && std::ranges::any_of(node->inputs, is_laborious))
      laborious.insert(node.get());
  }
  return laborious;
}

struct PackedSource {
  Tensor source;
  runtime::Panels layout;
  Tensor stand_in;
};

/// Takes rows from the panels of a table that a product also reads, as tied embeddings are.
Graph gather_from_panels(const Graph& graph, const std::vector<PackedSource>& packed) {
  return rewrite(graph, [&](const NodePtr& node, const NodePtr&) -> Tensors {
    if (node->op != Op::gather || node->inputs.size() != 2) return {};
    const Tensor& table = node->inputs[0];
    for (const auto& [source, layout, panels] : packed) {
      if (!source.is(table) || itemsize(table.dtype()) < 4 || layout.column_axis != 0 ||
          layout.shape != value_of(table.shape(), {}) ||
          layout.strides != runtime::dense_strides(layout.shape))
        continue;
      const Tensor& rows = node->inputs[1];
      const Tensor width = broadcast(constant_node(Array::scalar(layout.width)), rows.shape());
      return {gather(move_axis(panels, panels.ndim() - 1, 1),
                     {map(scalar_op("floor_divide"), {rows, width}),
                      map(scalar_op("remainder"), {rows, width})})};
    }
    return {};
  });
}

}  // namespace

NodeSet fixed_nodes(const std::vector<NodePtr>& order, const Tensors& sources) {
  NodeSet fixed;
  // Narrow weights or indices in a wider type, not worth keeping unless they must be stored anyway.
  NodeSet widened;
  const auto is_widened = [&](const Tensor& input) { return widened.contains(&node_of(input)); };
  for (const Tensor& source : sources) fixed.insert(&node_of(source));
  for (const NodePtr& node : order) {
    const bool picks = node->op == Op::gather && fixed.contains(&node_of(node->inputs[0]));
    const bool computes = picks || node->op == Op::map || node->op == Op::reduce ||
                          node->op == Op::contract || node->op == Op::concatenate ||
                          node->op == Op::insert || node->op == Op::routine ||
                          node->op == Op::composite;
    const bool is_eligible =
        (computes || is_view(node->op)) && is_static(sizes_of(*node)) &&
        std::ranges::all_of(node->types, [](const Type& type) { return is_static(type.shape); }) &&
        std::ranges::all_of(node->inputs, [&](const Tensor& input) {
          return fixed.contains(&node_of(input)) || is_widened(input);
        });
    if (node->op == Op::constant) fixed.insert(node.get());
    if (!is_eligible) continue;
    const bool widens = node->attributes.scalar == &kCast &&
                        (itemsize(node->inputs[0].dtype()) < 4 || is_wider_index(*node));
    const bool is_stored = picks || node->op == Op::reduce || node->op == Op::concatenate;
    if (computes && grows(*node) && !(widens && is_restored(*node))) {
      if (widens) widened.insert(node.get());
    } else {
      (!is_stored && std::ranges::any_of(node->inputs, is_widened) ? widened : fixed)
          .insert(node.get());
    }
  }
  return fixed;
}

Prepared split_preparation(const Graph& graph, const Tensors& sources, bool takes_all) {
  const Order order = topological_order(graph);
  const NodeSet fixed = fixed_nodes(order, sources);
  NodeSet laborious = laborious_nodes(order, fixed, kFewestElements);
  // Once there is a preparation, more work in it costs little.
  const auto is_laborious = [&](const NodePtr& node) { return laborious.contains(node.get()); };
  if (takes_all || std::ranges::any_of(order, is_laborious))
    laborious = laborious_nodes(order, fixed, 2);

  // Every such value first gets a stand-in, and only those that are still used are then kept.
  TensorMap<Tensor> values;
  const auto stand_in = [&](const Tensor& value) {
    Tensor input = placeholder(type_of(value));
    values.insert(input, value);
    return input;
  };
  std::vector<PackedSource> packed;
  const auto stored_panels = [&](const Packing& packing) {
    const Tensor& source = below_views(packing.matrix());
    const std::optional<runtime::Panels> layout = packing.reordering();
    if (!layout || op_of(source) != Op::input) return stand_in(packing.panels());
    packed.push_back({source, *layout, placeholder(type_of(packing.panels()))});
    return packed.back().stand_in;
  };
  Packing::Stored stored;
  Prepared split{{graph.inputs}};
  split.rest = rewrite(graph, [&](const NodePtr& node, const NodePtr& original) -> Tensors {
    if (laborious.contains(original.get()) && does_work(*node)) {
      Tensors inputs = outputs_of(original);
      std::ranges::transform(inputs, inputs.begin(), stand_in);
      return inputs;
    }
    const auto is_fixed = [&](int input) {
      return fixed.contains(&node_of(original->inputs[input]));
    };
    const std::optional<Packing> packing = Packing::of(*original, is_fixed, takes_all);
    if (!packing) return {};
    Tensor& panels = packing->entry_in(stored);
    if (!panels.defined()) panels = stored_panels(*packing);
    return {packing->product(node->inputs, panels)};
  });
  if (!packed.empty()) split.rest = gather_from_panels(split.rest, packed);
  for (const NodePtr& node : topological_order(split.rest)) {
    if (const Tensor* value = values.find({*node, 0})) {
      split.rest.inputs.push_back(output_of(node));
      split.preparation.outputs.push_back(*value);
    }
  }
  NodeSet read;
  for (const NodePtr& node : topological_order(
           joined(joined(split.rest.outputs, split.rest.effects), split.preparation.outputs)))
    read.insert(node.get());
  for (const PackedSource& entry : packed) {
    if (!read.contains(&node_of(entry.stand_in))) continue;
    const auto input =
        std::ranges::find_if(graph.inputs, [&](const Tensor& x) { return x.is(entry.source); });
    split.packed.push_back(
        {input - graph.inputs.begin(), !read.contains(&node_of(entry.source)), entry.layout});
    split.rest.inputs.push_back(entry.stand_in);
  }
  return split;
}

}  // namespace croton::passes
