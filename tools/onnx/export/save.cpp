// A function's inputs, shared values and outputs as those of a model, and the files of export.

#include "export/save.hpp"

#include <fmt/ranges.h>

#include <filesystem>
#include <ostream>

#include "export/writer.hpp"
#include "format/limits.hpp"
#include "function/callable.hpp"
#include "host/reading.hpp"
#include "ir/rewrite.hpp"
#include "rules/stabilize.hpp"

namespace croton::onnx {
namespace {

/// The first with Gelu.
constexpr std::int64_t kWrittenOpset = 20;
/// Leaves the nodes some room within protobuf's limit.
constexpr std::size_t kLargestEmbeddedBytes = 2'000'000'000;
constexpr std::size_t kSmallestExternalBytes = 1024;
/// Lets runtimes map the tensors into memory.
constexpr std::size_t kPageBytes = 4096;

Declaration declared(const std::string& name, const Tensor& x) {
  return {name, code_of(x.dtype()), x.shape()};
}

/// A name stands for one value, so an output shares it only with an input or output that it is.
std::vector<Declaration> declare_outputs(Writer& writer, const Function& function,
                                         const Names& input_names, const Names& names) {
  const Tensors& outputs = function.outputs();
  if (outputs.empty()) ir::fail<Error>("an ONNX model needs an output");
  if (!names.empty() && names.size() != outputs.size())
    ir::fail<Error>("the function has {} outputs, but got {} names for them", outputs.size(),
                    names.size());
  std::map<std::string, ir::TensorKey> owners;
  for (std::size_t i = 0; i < input_names.size(); ++i)
    owners.emplace(input_names[i], function.inputs()[i]);
  std::vector<Declaration> result;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::string name = names.empty() ? writer.reserve(fmt::format("out{}", i)) : names[i];
    const auto [owner, is_new] = owners.emplace(name, outputs[i]);
    if (name.empty() || owner->second != outputs[i]) {
      ir::fail<Error>(
          "the output name {} is empty, or is taken by an input or another output, which ONNX does "
          "not allow: choose another, as with output_names=",
          quote(name));
    }
    if (is_new && !names.empty()) writer.reserve(name);
    result.push_back(declared(name, outputs[i]));
  }
  return result;
}

/// Refuses what import would.
void require_within_limits(const Model& model, const ir::Graph& graph) {
  ir::for_each_node(
      {.outputs = ir::joined(graph.inputs, graph.outputs)}, [](const ir::NodePtr& node) {
        for (const ir::Type& type : node->types) {
          if (type.shape.size() <= runtime::kMostStoredAxes) continue;
          ir::fail<Error>("cannot export the function: a tensor has more than the limit of {} axes",
                          runtime::kMostStoredAxes);
        }
      });
  try {
    const NodeBudget budget(model);
  } catch (const FormatError& cause) {
    ir::fail<Error>("cannot export the function: {}", cause.what());
  }
}

Model export_model(const Function& function, const SaveOptions& options) {
  // The function's own program has quantised operators in integers, which no runtime would know.
  const ir::Program program = ir::close_for_export(compiler::Access::callable(function).definition);
  Writer writer;
  Names arguments;
  const auto name = [&](const Tensor& x, const std::string& otherwise) {
    return arguments.emplace_back(writer.reserve(x.name().empty() ? otherwise : x.name()));
  };
  std::vector<Declaration> inputs;
  for (const Tensor& x : program.declared)
    inputs.push_back(declared(name(x, fmt::format("in{}", inputs.size())), x));
  std::vector<Declaration> outputs = declare_outputs(
      writer, function, arguments,
      options.output_names.empty() ? function.output_names() : options.output_names);
  std::vector<Data> initializers;
  for (const Tensor& x : program.shared)
    initializers.push_back({name(x, "shared"), code_of(x.dtype()), Shared(x).get_value()});
  // As initialisers, constants would come back as shared values.
  for (const Array& value : program.constants) arguments.push_back(writer.constant(value));
  for (const auto& [symbol, input, axis] : program.sizes) {
    writer.bind(symbol,
                writer.add("Shape", {arguments[input]},
                           {{"start", std::int64_t{axis}}, {"end", std::int64_t{axis + 1}}}));
  }

  ir::Graph graph = ir::stabilize(program.graph);
  graph.outputs.resize(program.outputs);
  const Names results = writer.inlined(graph, arguments);
  Names problems(writer.problems().begin(), writer.problems().end());
  for (std::size_t i = 0; i < program.updated; ++i) {
    problems.push_back(
        fmt::format("the function updates the shared value {}, and ONNX keeps no state: give the "
                    "new value as an output",
                    quote(initializers[i].name)));
  }
  if (!problems.empty())
    ir::fail<Error>("cannot export the function:\n  {}", fmt::join(problems, "\n  "));
  // What is an input or an earlier output already has its name.
  std::set<std::string> given(arguments.begin(), arguments.begin() + std::ssize(inputs));
  std::vector<Declaration> computed;
  Names values;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!given.insert(outputs[i].name).second) continue;
    computed.push_back(outputs[i]);
    values.push_back(results[i]);
  }
  Model model{writer.finish(std::move(computed), values), {{"", kWrittenOpset}}};
  model.graph.outputs = std::move(outputs);
  model.graph.inputs = std::move(inputs);
  model.graph.initializers = std::move(initializers);
  require_within_limits(model, graph);
  return model;
}

std::vector<Data*> large_tensors(Graph& graph) {
  std::vector<Data*> tensors;
  tensors.reserve(graph.initializers.size());
  for (Data& data : graph.initializers) tensors.push_back(&data);
  for (Node& node : graph.nodes) {
    if (node.op == "Constant") tensors.push_back(&std::get<Data>(node.attributes[0].value));
  }
  std::erase_if(tensors,
                [](const Data* data) { return data->value.nbytes() < kSmallestExternalBytes; });
  return tensors;
}

}  // namespace

std::string exported_bytes(const Function& function, const SaveOptions& options) {
  if (options.external_data) ir::fail<Error>("external data needs a path to save to");
  return encode(export_model(function, options));
}

void save(const Function& function, const std::string& path, const SaveOptions& options,
          Site site) {
  const ir::PublicCall call("onnx.save", site);
  Model model = export_model(function, options);
  const std::vector<Data*> large = large_tensors(model.graph);
  std::size_t total = 0;
  for (const Data* data : large) total += data->value.nbytes();
  std::string external;
  if (options.external_data || total > kLargestEmbeddedBytes) {
    external.reserve(total + large.size() * kPageBytes);
    for (Data* data : large) {
      external.resize((external.size() + kPageBytes - 1) / kPageBytes * kPageBytes);
      data->location = std::filesystem::path(path + ".data").filename();
      data->offset = external.size();
      external.append(static_cast<const char*>(data->value.data()), data->value.nbytes());
    }
  }
  const std::string bytes = encode(model);
  if (!external.empty()) runtime::write_atomically(path + ".data", external);
  runtime::write_atomically(path, bytes);
}

void save(const Function& function, std::ostream& stream, const SaveOptions& options, Site site) {
  const ir::PublicCall call("onnx.save", site);
  const std::string bytes = exported_bytes(function, options);
  if (!stream.write(bytes.data(), std::ssize(bytes)).flush())
    ir::fail<Error>("cannot write to the stream");
}

}  // namespace croton::onnx
