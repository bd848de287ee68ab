#include "complex/parts.hpp"
#include "control/control.hpp"
#include "control/updates.hpp"
#include "croton/transforms.hpp"
#include "ir/coerce.hpp"
#include "ir/rewrite.hpp"
#include "program/program.hpp"
#include "values/text.hpp"

namespace croton::ir {

std::string input_title(const Tensors& inputs, std::size_t index) {
  const std::string& name = inputs[index].name();
  return name.empty() ? fmt::format("input {}", index) : fmt::format("input '{}'", name);
}

std::vector<std::string> size_names(const Program& program) {
  std::vector<std::string> names;
  for (const auto& [symbol, input, axis] : program.sizes) {
    const std::string& owner = program.declared[input].name();
    names.push_back(
        !symbol.name.empty()
            ? symbol.name
            : fmt::format("{}_dim{}", owner.empty() ? fmt::format("in{}", input) : owner, axis));
  }
  return names;
}

Definition define(const Tensors& inputs, const Tensors& outputs, const TensorPairs& updates,
                  const TensorPairs& givens) {
  TensorSet seen;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Op op = op_of(source_of(inputs[i]));
    if (op != Op::input) {
      fail<Error>("{} is {}: inputs are made with tensor(), and others can be replaced with givens",
                  input_title(inputs, i), op == Op::shared ? "a shared value" : "a computed value");
    }
    if (!seen.insert(inputs[i])) fail<Error>("{} is listed twice", input_title(inputs, i));
  }
  Tensors results = outputs;
  for (const auto& [target, value] : updates) {
    if (op_of(source_of(target)) != Op::shared)
      fail<Error>("only shared values can be updated, not {}", describe(target));
    const std::string title = target.name().empty() ? "a shared value" : "'" + target.name() + "'";
    if (!seen.insert(source_of(target))) fail<Error>("{} is updated twice", title);
    Type type = type_of(target);
    for (int axis = 0; value.ndim() == target.ndim() && axis < value.ndim(); ++axis) {
      if (!type.shape[axis].is_static()) type.shape[axis] = value.shape()[axis];
    }
    results.push_back(fitted(value, type, "the update of " + title));
  }
  std::ranges::transform(results, results.begin(), pairs_of);
  if (!givens.empty()) results = replace(results, givens);
  results = with_updates_joined(results, seen);
  for (Tensor& result : results) result = with_weakness(result, false);
  Definition definition{inputs, part(results, 0, outputs.size()), updates,
                        outputs.size() == 1 ? Packing::single : Packing::list};
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (is_complex(outputs[i].dtype())) definition.outputs[i] = from_pairs(results[i]);
  }
  for (std::size_t i = 0; i < updates.size(); ++i)
    definition.updates[i] = {source_of(updates[i].first), results[outputs.size() + i]};
  return definition;
}

Definition in_pairs(Definition definition) {
  for (Tensors* tensors : {&definition.inputs, &definition.outputs})
    std::ranges::transform(*tensors, tensors->begin(), source_of);
  return definition;
}

void name_outputs(Definition& definition, std::vector<std::string> names, Packing packing) {
  const Tensors& outputs = definition.outputs;
  if (names.size() != outputs.size())
    fail<Error>("the function has {} outputs, but got {} names for them", outputs.size(),
                names.size());
  std::unordered_map<std::string_view, TensorKey> named;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty() || names[i].find('\0') != std::string::npos)
      fail<Error>("the name of output {} is empty or holds a NUL character", i);
    const auto [first, is_new] = named.emplace(names[i], outputs[i]);
    if (!is_new && (packing == Packing::dict || first->second != outputs[i]))
      fail<Error>("two outputs are named '{}'", runtime::printable(names[i]));
  }
  definition.output_names = std::move(names);
  definition.packing = packing;
}

std::string output_name(const Definition& definition, std::size_t index) {
  const std::vector<std::string>& names = definition.output_names;
  return names.empty() ? fmt::format("out{}", index) : names[index];
}

Tensors apply_definition(const Definition& definition, const Tensors& arguments,
                         std::int64_t turn) {
  const Tensors& inputs = definition.inputs;
  if (arguments.size() != inputs.size()) {
    fail<Error>("the function takes {} arguments, but got {}", inputs.size(), arguments.size());
  }
  SizeMap sizes;
  for (std::size_t i = 0; i < inputs.size(); ++i)
    bind_sizes(inputs[i].shape(), arguments[i].shape(), sizes);
  Tensors checked;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    checked.push_back(fitted(arguments[i],
                             {inputs[i].dtype(), substitute(inputs[i].shape(), sizes)},
                             input_title(inputs, i)));
  }
  if (has_complex(joined(inputs, definition.outputs))) {
    std::ranges::transform(checked, checked.begin(), pairs_of);
    Tensors results = apply_definition(in_pairs(definition), checked, turn);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (is_complex(definition.outputs[i].dtype())) results[i] = from_pairs(results[i]);
    }
    return results;
  }
  // Every call updates anew, and what the function lists overrides what its layers would do.
  Tensors results = definition.outputs;
  Tensors targets;
  for (const auto& [target, value] : definition.updates) {
    if (value.shape() != target.shape())
      fail<Error>("a function that resizes a shared value takes only arrays, not tensors");
    targets.push_back(target);
    results.push_back(value);
  }
  const TensorSet listed = set_of(targets);
  const Tensors inner = updated_by(results);
  const Settled settled = settle(results, inner, inner, 0);
  results = settled.roots;
  for (std::size_t i = 0; i < inner.size(); ++i) {
    if (listed.contains(inner[i])) continue;
    targets.push_back(inner[i]);
    results.push_back(settled.values[i]);
  }
  // The function reads shared values as the caller's updates have left them.
  Graph graph{inputs, results};
  for (const NodePtr& node : topological_order(results)) {
    if (node->op != Op::shared) continue;
    graph.inputs.push_back(output_of(node));
    checked.push_back(output_of(node));
  }
  std::ranges::transform(checked, checked.begin(), as_updated);
  const std::uint64_t first_serial = next_serial();
  // Below zero, a turn cannot be mistaken for the step of a loop.
  results = salted(instantiate(graph, checked, sizes).outputs, first_serial,
                   literal({.integer = -1 - turn}, int64));
  const std::size_t count = definition.outputs.size();
  return updating(placed_after(part(checked, 0, inputs.size()), part(results, 0, count)), targets,
                  part(results, count));
}

}  // namespace croton::ir
