// A function's inputs, shared values and outputs as those of a model, and the files of export.

#include "tflite/export/save.hpp"

#include <fmt/ranges.h>

#include <ostream>
#include <set>

#include "format/model.hpp"
#include "function/callable.hpp"
#include "host/files.hpp"
#include "rules/stabilize.hpp"
#include "spatial/sliding.hpp"
#include "tflite/export/writer.hpp"
#include "tflite/format/elements.hpp"

namespace croton::tflite {
namespace {

using Names = std::vector<std::string>;
using onnx::quote;

constexpr std::int64_t kLargestExampleSize = 4096;

/// The program's graph on the writer's inputs, with its shared values as constants.
Tensors outputs_on(const ir::Program& program, Tensors arguments) {
  for (const Tensor& x : program.shared)
    arguments.push_back(ir::constant_node(Shared(x).get_value()));
  for (const Array& value : program.constants) arguments.push_back(ir::constant_node(value));
  const ir::Graph graph =
      ir::instantiate(ir::stabilize(program.graph), arguments, {}, ir::Measures::listed);
  return with_grids_before_views({.outputs = ir::part(graph.outputs, 0, program.outputs)}).outputs;
}

/// Those of loops and branches too.
std::vector<ir::NodePtr> all_nodes(const Tensors& outputs) {
  std::vector<ir::NodePtr> nodes;
  ir::for_each_node({.outputs = outputs}, [&](const ir::NodePtr& node) { nodes.push_back(node); });
  return nodes;
}

/// An integer input has the scale that it is first dequantised with.
void scale_inputs(Writer& writer, const Tensors& outputs) {
  for (const ir::NodePtr& node : ir::topological_order(outputs)) {
    if (node->primitive != &quantization::kDequantize) continue;
    Tensor source = node->inputs[0];
    while (ir::is_view(ir::op_of(source))) source = ir::node_of(source).inputs[0];
    const Scaling scaling = scaling_of(quantization::Grid::of(*node));
    if (ir::op_of(source) != ir::Op::input || scaling.scales.size() != 1 ||
        itemsize(source.dtype()) > 2)
      continue;
    Slot& input = writer.slot(writer(source).slot);
    if (!input.is_quantized()) input.scaling = scaling;
  }
}

/// int8, unless the function has none, or has weights whose zero point no int8 kernel takes.
DType type_of_bytes(const std::vector<ir::NodePtr>& nodes) {
  bool needs_int8 = false;
  for (const ir::NodePtr& node : nodes) {
    if (node->primitive == &quantization::kDequantize ||
        node->primitive == &quantization::kQuantize) {
      const quantization::Grid grid = quantization::Grid::of(*node);
      needs_int8 =
          needs_int8 || grid.zero.dtype() == int8 || (grid.zero.dtype() == uint8 && grid.axis >= 0);
    }
    if (node->op != ir::Op::contract && node->primitive != &spatial::kConv &&
        node->primitive != &spatial::kConvInputGradient)
      continue;
    for (const Tensor& factor : node->inputs) {
      const std::optional<quantization::Dequantized> weights = on_grid(factor);
      if (!weights || !weights->is_narrow() || ir::has_any({.outputs = {factor}}, {ir::Op::input}))
        continue;
      const std::vector<double> zeros = scaling_of(weights->grid).zeros;
      if (zeros.size() == 1 && zeros[0] != (weights->integers.dtype() == int8 ? 0 : 128))
        return uint8;
    }
  }
  return needs_int8 ? int8 : uint8;
}

bool can_run_with(const ir::Program& program, const Model& model, const ir::SizeMap& sizes) {
  const auto holds = [&](const ir::NodePtr& node) {
    const auto& [left, relation, right, message] = node->get<ir::Requirement>();
    const std::int64_t excess = ir::value_of(left - right, sizes);
    return relation == ir::Relation::equal ? excess == 0 : excess <= 0;
  };
  const auto is_filled = [&](const Size& size) {
    return size.is_static() || ir::value_of(size, sizes) > 0;
  };
  return std::ranges::all_of(program.requirements, holds) &&
         std::ranges::all_of(model.graphs[0].slots, [&](const Slot& slot) {
           return std::ranges::all_of(slot.shape, is_filled);
         });
}

/// A file has a number for every size. These are the smallest that fit, with a batch of 1 if that
/// does.
ir::SizeMap example_sizes(const ir::Program& program, const Model& model) {
  ir::SizeMap sizes;
  for (const bool has_one_item : {true, false}) {
    for (std::int64_t value = 1; value <= kLargestExampleSize; ++value) {
      for (const auto& [symbol, input, axis] : program.sizes)
        sizes[symbol] = has_one_item && axis == 0 ? 1 : value;
      if (can_run_with(program, model, sizes)) return sizes;
    }
  }
  for (auto& [symbol, value] : sizes) value = 1;
  return sizes;
}

void require_distinct(const Names& names, const char* what) {
  std::set<std::string> seen{""};
  for (const std::string& name : names) {
    if (!seen.insert(name).second)
      ir::fail<Error>("the {} name {} is empty, or is taken", what, quote(name));
  }
}

void name_ports(Model& model, const Function& function, const SaveOptions& options) {
  const ir::Definition& definition = compiler::Access::callable(function).definition;
  if (definition.outputs.empty()) ir::fail<Error>("a TFLite model needs an output");
  if (!options.output_names.empty() && options.output_names.size() != definition.outputs.size()) {
    ir::fail<Error>("the function has {} outputs, but got {} names for them",
                    definition.outputs.size(), options.output_names.size());
  }
  for (const Tensor& x : definition.inputs) {
    const bool is_usable = !x.name().empty() && !ir::contains(model.input_names, x.name());
    model.input_names.push_back(is_usable ? x.name()
                                          : fmt::format("in{}", model.input_names.size()));
  }
  model.output_names = options.output_names;
  while (model.output_names.size() < definition.outputs.size())
    model.output_names.push_back(ir::output_name(definition, model.output_names.size()));
  require_distinct(model.input_names, "input");
  require_distinct(model.output_names, "output");
}

void require_no_problems(const ir::Program& program, const Model& model, const Tensors& outputs) {
  std::set<std::string> problems;
  const auto check_type = [&](const std::string& port, DType dtype) {
    if (is_floating(dtype) && dtype != float32)
      problems.insert(
          fmt::format("{} is {}, and TFLite computes in float32", port, name_of(dtype)));
  };
  for (std::size_t i = 0; i < program.declared.size(); ++i)
    check_type("the input " + quote(model.input_names[i]), program.declared[i].dtype());
  for (std::size_t i = 0; i < outputs.size(); ++i)
    check_type("the output " + quote(model.output_names[i]), outputs[i].dtype());
  for (const Tensor& x : ir::part(program.shared, 0, program.updated)) {
    problems.insert(
        fmt::format("the function updates the shared value {}: give the new value as an output",
                    quote(x.name())));
  }
  for (const Subgraph& graph : model.graphs) {
    for (const Slot& slot : graph.slots) {
      if (!slot.problem.empty()) problems.insert(slot.problem);
    }
  }
  if (!problems.empty())
    ir::fail<Error>("cannot export the function:\n  {}", fmt::join(problems, "\n  "));
}

Model export_model(const Function& function, const SaveOptions& options) {
  // The function's own program has its quantised operators in integer arithmetic.
  const ir::Program program = ir::close_for_export(compiler::Access::callable(function).definition);
  Draft draft;
  Model& model = draft.model;
  name_ports(model, function, options);
  Writer writer(draft);
  Tensors inputs;
  for (const Tensor& x : ir::part(program.graph.inputs, 0, program.declared.size()))
    inputs.push_back(writer.input(ir::type_of(x)));
  const Tensors outputs = outputs_on(program, inputs);
  scale_inputs(writer, outputs);
  draft.bytes = type_of_bytes(all_nodes(outputs));
  for (const auto& [symbol, input, axis] : program.sizes) {
    const ir::Type type{int32, {inputs[input].ndim()}};
    const int shape = writer.add("SHAPE", {writer(inputs[input]).slot}, slot_for(type),
                                 {"ShapeOf", {{"output_type", code_of(int32)}}});
    writer.symbols()[symbol] = writer.adopt({shape, {0}}, type)[axis];
  }
  std::vector<int> results;
  for (const Tensor& x : outputs) results.push_back(writer.output(x));
  model.graphs[0] = writer.finish(results);
  require_no_problems(program, model, outputs);

  const ir::SizeMap sizes = example_sizes(program, model);
  for (Subgraph& graph : model.graphs) {
    for (Slot& slot : graph.slots) {
      for (const Size& size : slot.shape)
        slot.extents.push_back(std::max<std::int64_t>(ir::value_of(size, sizes), 0));
      if (!slot.extents.empty() && std::ranges::max(slot.extents) > INT32_MAX)
        ir::fail<Error>(
            "cannot export the function: TFLite's sizes have 32 bits, and it has a tensor of {}",
            ir::describe(slot.shape));
    }
  }
  Subgraph& main = model.graphs[0];
  for (std::size_t i = 0; i < inputs.size(); ++i)
    main.slots[main.inputs[i]].name = model.input_names[i];
  for (std::size_t i = 0; i < outputs.size(); ++i)
    main.slots[main.outputs[i]].name = model.output_names[i];
  return std::move(draft.model);
}

}  // namespace

std::string exported_bytes(const Function& function, const SaveOptions& options) {
  return encode(export_model(function, options));
}

void save(const Function& function, const std::string& path, const SaveOptions& options,
          Site site) {
  const ir::PublicCall call("tflite.save", site);
  runtime::write_atomically(path, exported_bytes(function, options));
}

void save(const Function& function, std::ostream& stream, const SaveOptions& options, Site site) {
  const ir::PublicCall call("tflite.save", site);
  const std::string bytes = exported_bytes(function, options);
  if (!stream.write(bytes.data(), std::ssize(bytes)).flush())
    ir::fail<Error>("cannot write to the stream");
}

}  // namespace croton::tflite
