#include "transforms/batching.hpp"

#include "control/control.hpp"
#include "ir/build.hpp"
#include "ir/rewrite.hpp"

namespace croton::ir {
namespace {

/// Runs `fn` once per item: the way for what has no batched form.
Tensors batch_by_loop(const TensorFunction& fn, const Tensors& rows, const Size& size) {
  return scan_nodes(fn, {}, rows, size);
}

Tensors batch_node(const Batch& batch) {
  const Node& node = batch.node;
  const Primitive& primitive = *node.primitive;
  if (primitive.batch != nullptr) {
    if (Tensors results = primitive.batch(batch); !results.empty()) return results;
  }
  if (primitive.decompose != nullptr) {
    return batch_call([&](const Tensors& in) { return primitive.decompose(in, node.attributes); },
                      batch.inputs, types_of(node.inputs), batch.size, false);
  }
  std::vector<int> batched = axis_range(static_cast<int>(node.inputs.size()));
  std::erase_if(batched, [&](int input) { return !batch.is_batched(input); });
  const auto run_one = [&](const Tensors& row) {
    Tensors inputs = batch.inputs;
    for (std::size_t i = 0; i < row.size(); ++i) inputs[batched[i]] = row[i];
    return make_nodes(primitive, inputs, node.attributes, node.types);
  };
  return batch_by_loop(run_one, picked(batch.inputs, batched), batch.size);
}

}  // namespace

Tensors batch_call(const TensorFunction& fn, const Tensors& arguments,
                   const std::vector<Type>& types, const Size& size, bool batches_all_results) {
  const std::uint64_t first_serial = next_serial();
  Tensors parameters = arguments;
  Tensors items;
  Tensors rows;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].shape().size() == types[i].shape.size()) continue;
    items.push_back(parameters[i] = placeholder(types[i]));
    rows.push_back(arguments[i]);
  }
  const Tensors outputs = fn(parameters);
  const std::vector<NodePtr> order = nodes_since(first_serial, outputs);
  const NodeSet varying = dependents(order, items);

  // Items whose sizes differ cannot lie side by side.
  if (std::ranges::any_of(order, [&](const NodePtr& node) {
        return node->op == Op::measure && varying.contains(node.get());
      })) {
    const auto run_one = [&](const Tensors& row) {
      TensorPairs replacements;
      for (std::size_t i = 0; i < row.size(); ++i) replacements.emplace_back(items[i], row[i]);
      return substitute(outputs, replacements, first_serial);
    };
    return batch_by_loop(run_one, rows, size);
  }

  Images images;
  images.set(items, rows);
  for (const NodePtr& node : order) {
    if (!varying.contains(node.get()) || node->op == Op::input) continue;
    const OriginScope scope(node->origin);
    const Batch batch{*node, images(node->inputs), size};
    const bool any = std::ranges::any_of(axis_range(static_cast<int>(node->inputs.size())),
                                         [&](int input) { return batch.is_batched(input); });
    images.set(outputs_of(node),
               any ? batch_node(batch) : outputs_of(with_inputs(node, batch.inputs)));
  }
  Tensors results = images(outputs);
  for (std::size_t i = 0; batches_all_results && i < results.size(); ++i) {
    if (results[i].ndim() > outputs[i].ndim()) continue;
    results[i] = spread(results[i], joined({size}, results[i].shape()), {0});
  }
  return results;
}

}  // namespace croton::ir
