// A model's inputs and outputs, and the entry points of import.

#include "tflite/import/load.hpp"

#include <fmt/ranges.h>

#include "function/callable.hpp"
#include "function/saving.hpp"
#include "host/reading.hpp"
#include "tflite/import/call.hpp"

namespace croton::tflite {
namespace {

using onnx::quote;

/// Gives FormatError its first words.
template <class Action>
auto as_model(const std::string& subject, const Action& action) {
  try {
    return action();
  } catch (const FormatError& cause) {
    ir::fail<FormatError>("{}not a valid TFLite model: {}", subject, cause.what());
  }
}

std::string read_all(const runtime::Source& source) {
  return runtime::read_up_to(source, kLongestFile + 1);
}

Shape shape_of_input(const Model& model, std::size_t input, const LoadOptions& options) {
  const Subgraph& graph = model.graphs[0];
  const Slot& slot = graph.slots[graph.inputs[input]];
  if (const auto given = options.shapes.find(model.input_names[input]);
      given != options.shapes.end()) {
    const auto fits = [](const Size& declared, const Size& size) {
      return !declared.is_static() || declared == size;
    };
    if (std::ranges::equal(slot.shape, given->second, fits)) return given->second;
    ir::fail<ShapeError>("the input {} has the shape {}, which {} does not fit",
                         quote(given->first), ir::describe(slot.shape),
                         ir::describe(given->second));
  }
  if (!options.dynamic) return {slot.extents.begin(), slot.extents.end()};
  Shape shape = slot.shape;
  // The file does not say whether several inputs have one batch.
  if (graph.inputs.size() == 1 && !shape.empty() && !shape[0].is_static()) shape[0] = "batch";
  return shape;
}

int slot_named(const Model& model, const std::string& name) {
  const Subgraph& graph = model.graphs[0];
  const auto output = std::ranges::find(model.output_names, name);
  if (output != model.output_names.end()) return graph.outputs[output - model.output_names.begin()];
  const auto slot = std::ranges::find(graph.slots, name, &Slot::name);
  if (slot == graph.slots.end()) ir::fail<Error>("the model has no tensor {}", quote(name));
  return static_cast<int>(slot - graph.slots.begin());
}

Function import_plainly(const Model& model, const LoadOptions& options, std::int64_t allowance) {
  const Subgraph& graph = model.graphs[0];
  for (const auto& [name, shape] : options.shapes) {
    if (ir::contains(model.input_names, name)) continue;
    std::vector<std::string> known;
    std::ranges::transform(model.input_names, std::back_inserter(known), quote);
    ir::fail<Error>("the model has no input {}; it has {}", quote(name), fmt::join(known, ", "));
  }
  Importer importer(model, allowance);
  const auto check_port = [&](const std::string& port, const Slot& slot) {
    if (slot.is_complex) importer.refuse(port, "it is complex");
  };
  Tensors inputs;
  for (const std::string& name : model.input_names) {
    const Slot& slot = graph.slots[graph.inputs[inputs.size()]];
    check_port("the input " + quote(name), slot);
    if (!slot.problem.empty()) importer.refuse("the input " + quote(name), "it " + slot.problem);
    inputs.push_back(tensor(name, shape_of_input(model, inputs.size(), options), slot.dtype, {}));
  }
  const std::vector<std::string>& names =
      options.outputs.empty() ? model.output_names : options.outputs;
  std::vector<int> wanted = options.outputs.empty() ? graph.outputs : std::vector<int>();
  for (const std::string& name : options.outputs) wanted.push_back(slot_named(model, name));
  for (std::size_t i = 0; i < wanted.size(); ++i)
    check_port("the output " + quote(names[i]), graph.slots[wanted[i]]);
  const Tensors outputs = importer.run_main(inputs, wanted);
  return compiler::packed_function(inputs, outputs,
                                   outputs.size() == 1 ? ir::Packing::single : ir::Packing::list,
                                   names, {.device = options.device, .mode = options.mode});
}

}  // namespace

Model read_model(const std::string& path) {
  const runtime::Source source = runtime::open_source(path);
  return as_model("'" + path + "' is ", [&] {
    if (runtime::length_of(path) > kLongestFile)
      throw FormatError("it is longer than the limit of 2 GB");
    return decode(read_all(source));
  });
}

Model model_in(std::string_view bytes) {
  return as_model("", [&] { return decode(bytes); });
}

Function import_model(const Model& model, const LoadOptions& options, std::int64_t allowance) {
  return as_model("", [&] { return import_plainly(model, options, allowance); });
}

std::map<std::string, Scale> scales_in(const Model& model) {
  const Subgraph& graph = model.graphs[0];
  std::map<std::string, Scale> result;
  const auto note = [&](const std::string& name, const Slot& slot) {
    if (name.empty() || slot.data || slot.scaling.scales.size() != 1 || slot.dtype == int64) return;
    result.emplace(name,
                   Scale{slot.scaling.scales[0], static_cast<std::int64_t>(slot.scaling.zeros[0])});
  };
  for (std::size_t i = 0; i < graph.inputs.size(); ++i)
    note(model.input_names[i], graph.slots[graph.inputs[i]]);
  for (std::size_t i = 0; i < graph.outputs.size(); ++i)
    note(model.output_names[i], graph.slots[graph.outputs[i]]);
  for (const Slot& slot : graph.slots) note(slot.name, slot);
  return result;
}

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  for (const auto& [name, translation] : all_translations()) names.emplace_back(name);
  return names;
}

Function load(const std::string& path, const LoadOptions& options, Site site) {
  const ir::PublicCall call("tflite.load", site);
  return import_model(read_model(path), options);
}

Function load(std::istream& stream, const LoadOptions& options, Site site) {
  const ir::PublicCall call("tflite.load", site);
  return import_model(model_in(read_all(compiler::source_of(stream))), options);
}

std::map<std::string, Scale> scales(const std::string& path, Site site) {
  const ir::PublicCall call("tflite.scales", site);
  return scales_in(read_model(path));
}

}  // namespace croton::tflite
