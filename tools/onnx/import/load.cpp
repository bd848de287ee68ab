// A model's inputs and outputs, and the entry points of import.

#include "import/load.hpp"

#include <map>

#include "function/callable.hpp"
#include "function/saving.hpp"
#include "host/reading.hpp"
#include "import/importer.hpp"
#include "ir/coerce.hpp"

namespace croton::onnx {
namespace {

/// The backend specialises on no larger input.
constexpr std::int64_t kLargestDecidingInput = 1024;

/// Gives FormatError its first words.
template <class Action>
auto as_model(const Action& action) {
  try {
    return action();
  } catch (const FormatError& cause) {
    ir::fail<FormatError>("not a valid ONNX model: {}", cause.what());
  }
}

/// Runs `import` with other guesses until the model fits them. If none do, the first error counts.
template <class Import>
auto by_guessing(const Import& import) {
  constexpr int kMostAttempts = 16;
  Guesses guesses;
  std::exception_ptr first_failure;
  for (int attempt = 1;; ++attempt) {
    try {
      return as_model([&] { return import(guesses); });
    } catch (const FormatError&) {
      throw;
    } catch (const Error&) {
      if (!first_failure) first_failure = std::current_exception();
      if (attempt == kMostAttempts || !guesses.revise()) std::rethrow_exception(first_failure);
    }
  }
}

Shape shape_of(const Array& array) { return {array.shape().begin(), array.shape().end()}; }

/// Why a function cannot have this input or output, if it cannot.
std::string type_problem(const Declaration& declared, bool allows_containers) {
  if (declared.is_foreign) return "maps and sparse tensors are not supported";
  if (declared.is_container && !allows_containers)
    return "sequences and optionals are not supported as inputs or outputs";
  const Element element = element_of(declared.element);
  if (declared.element == 0 || (element.dtype && element.bits == 0)) return "";
  return fmt::format("the type {} is not supported", element.name);
}

DType dtype_of_input(const Declaration& input) {
  if (input.element == 0) throw FormatError("the input " + quote(input.name) + " has no type");
  return *element_of(input.element).dtype;
}

void require_fit(const Declaration& input, const Shape& shape) {
  if (!input.shape || input.is_container) return;
  const auto fits = [](const Size& declared, const Size& size) {
    return !declared.is_static() || declared == size;
  };
  if (std::ranges::equal(*input.shape, shape, fits)) return;
  ir::fail<ShapeError>("the input {} has the shape {}, which {} does not fit", quote(input.name),
                       ir::describe(*input.shape), ir::describe(shape));
}

Tensor constant_for(const Declaration& input, const Array& value) {
  const DType dtype = dtype_of_input(input);
  require_fit(input, shape_of(value));
  const Array converted = value.astype(dtype);
  const Array back = converted.astype(value.dtype());
  for (std::int64_t i = 0; !is_floating(dtype) && i < value.size(); ++i) {
    const runtime::Number before = runtime::load(value, i);
    const runtime::Number after = runtime::load(back, i);
    if (before.integer == after.integer && before.real == after.real) continue;
    ir::fail<DTypeError>("the input {} is {}, which cannot hold the constant given for it",
                         quote(input.name), name_of(dtype));
  }
  return ir::constant_node(converted);
}

/// The model's inputs that are no initialisers, then its initialisers.
struct Inputs {
  explicit Inputs(const Graph& graph) {
    for (const Data& data : graph.initializers)
      initializers[data.name] = {data.name, data.element, shape_of(data.value)};
    std::set<std::string> seen;
    for (const Declaration& input : graph.inputs) {
      if (!seen.insert(input.name).second)
        throw FormatError("it has two inputs named " + quote(input.name));
      if (!initializers.contains(input.name)) free.push_back(input);
    }
  }

  const Declaration& named(const std::string& name, bool or_initializer) const {
    const auto found = std::ranges::find(free, name, &Declaration::name);
    if (found != free.end()) return *found;
    if (or_initializer && initializers.contains(name)) return initializers.at(name);
    std::string known;
    for (const Declaration& input : free) known += (known.empty() ? "" : ", ") + quote(input.name);
    ir::fail<Error>("the model has no input {}; it has {}", quote(name),
                    known.empty() ? "none" : known);
  }

  std::vector<Declaration> free;
  std::map<std::string, Declaration> initializers;
};

/// Runs the main graph, and throws if anything in the model was refused.
Values outputs_of(const Model& model, Importer& importer,
                  std::unordered_map<std::string, Value> given, bool allows_containers) {
  Values outputs = importer.run_main(std::move(given));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Declaration& declared = model.graph.outputs[i];
    const Tensor& found = outputs[i].tensor;
    std::string problem = type_problem(declared, allows_containers);
    if (problem.empty() && !outputs[i].failed) {
      if (outputs[i].stacked.defined()) {
        problem = "a sequence of run-time length is not supported as an output";
      } else if (!found.defined()) {
        problem = type_problem({.is_container = true}, allows_containers);
      } else if (declared.element != 0 && code_of(found.dtype()) != declared.element) {
        problem = fmt::format("it is declared as {}, but is {}", element_of(declared.element).name,
                              name_of(found.dtype()));
      } else if (!importer.guesses().empty() && declared.shape &&
                 declared.shape->size() != found.shape().size()) {
        problem = fmt::format("it is declared with {} axes, but is {}", declared.shape->size(),
                              ir::describe(found));
      }
    }
    if (!problem.empty()) importer.refuse("output " + quote(declared.name) + ": " + problem);
  }
  importer.require_no_refusals();
  return outputs;
}

/// What the sizes that `shapes` fixes in one input are in the others.
ir::SizeMap named_sizes(const Inputs& inputs, const LoadOptions& options) {
  ir::SizeMap sizes;
  for (const auto& [name, shape] : options.shapes) {
    const Declaration& input = inputs.named(name, false);
    require_fit(input, shape);
    if (input.shape) ir::bind_sizes(*input.shape, shape, sizes);
  }
  return sizes;
}

Function import_plainly(const Model& model, const LoadOptions& options, Guesses& guesses) {
  const Inputs inputs(model.graph);
  const ir::SizeMap sizes = named_sizes(inputs, options);
  Importer importer(model, {.shared = options.shared}, guesses);
  std::unordered_map<std::string, Value> given;
  for (const auto& [name, value] : options.constants) {
    const Declaration& input = inputs.named(name, true);
    if (type_problem(input, false).empty()) given[name] = constant_for(input, value);
  }
  Tensors parameters;
  for (const Declaration& input : inputs.free) {
    if (given.contains(input.name)) continue;
    std::string problem = type_problem(input, false);
    const auto shape = options.shapes.find(input.name);
    if (problem.empty() && !input.shape && shape == options.shapes.end())
      problem = "its rank is not stated: fix it with shapes=";
    if (!problem.empty()) {
      importer.refuse("input " + quote(input.name) + ": " + problem);
      given[input.name] = Value::failure();
      continue;
    }
    parameters.push_back(
        tensor(input.name,
               shape != options.shapes.end() ? shape->second : ir::substitute(*input.shape, sizes),
               dtype_of_input(input)));
    given[input.name] = parameters.back();
  }
  const Tensors outputs = tensors_of(outputs_of(model, importer, std::move(given), false));
  Names names;
  for (const Declaration& output : model.graph.outputs) names.push_back(output.name);
  return compiler::packed_function(
      parameters, outputs, outputs.size() == 1 ? ir::Packing::single : ir::Packing::list,
      std::move(names), {.device = options.device, .mode = options.mode});
}

Specialized import_for(const Model& model, const std::map<std::string, Given>& arguments,
                       const Names& fixed, Mode mode, Guesses& guesses) {
  const Inputs inputs(model.graph);
  std::unordered_map<std::string, Value> given;
  Tensors parameters;
  ImportRules rules{.is_for_backend = true};
  Names problems;
  for (const Declaration& input : inputs.free) {
    if (const std::string problem = type_problem(input, true); !problem.empty()) {
      problems.push_back("input " + quote(input.name) + ": " + problem);
      given[input.name] = Value::failure();
      continue;
    }
    const auto argument = arguments.find(input.name);
    if (argument == arguments.end())
      ir::fail<Error>("the input {} is missing, or is not of a type that Croton has",
                      quote(input.name));
    const auto& [arrays, is_sequence] = argument->second;
    if (!input.is_container && (is_sequence || arrays.empty()))
      ir::fail<DTypeError>("the input {} must be an array", quote(input.name));
    Tensors items;
    for (const Array& array : arrays) {
      if (ir::contains(fixed, input.name)) {
        items.push_back(constant_for(input, array));
        continue;
      }
      require_fit(input, shape_of(array));
      items.push_back(
          tensor(is_sequence ? "" : input.name, shape_of(array), dtype_of_input(input)));
      parameters.push_back(items.back());
      if (array.size() <= kLargestDecidingInput) rules.fixable[items.back()] = input.name;
    }
    given[input.name] = is_sequence ? Value::sequence(items) : items.empty() ? Value() : items[0];
  }
  Importer importer(model, std::move(rules), guesses);
  for (const std::string& problem : problems) importer.refuse(problem);
  Tensors results;
  std::vector<std::optional<std::int64_t>> layout;
  for (const Value& output : outputs_of(model, importer, std::move(given), true)) {
    layout.emplace_back();
    if (!output.is_present()) continue;
    layout.back() = output.items ? std::ssize(*output.items) : kOneTensor;
    results = ir::joined(std::move(results), output.items.value_or(Tensors{output.tensor}));
  }
  return {compiler::packed_function(parameters, results, ir::Packing::list, {}, {.mode = mode}),
          fixed, layout};
}

}  // namespace

Model read_model(const std::string& path) {
  const runtime::Source source = runtime::open_source(path);
  try {
    if (runtime::length_of(path) > INT32_MAX)
      throw FormatError("it is longer than the limit of 2 GB");
    return decode(source, path);
  } catch (const FormatError& cause) {
    ir::fail<FormatError>("'{}' is not a valid ONNX model: {}", path, cause.what());
  }
}

Model read_model(const runtime::Source& source) {
  return as_model([&] { return decode(source, std::nullopt); });
}

Function import_model(const Model& model, const LoadOptions& options) {
  return by_guessing([&](Guesses& guesses) { return import_plainly(model, options, guesses); });
}

Specialized specialize(const Model& model, const std::map<std::string, Given>& arguments,
                       Mode mode) {
  for (Names fixed;;) {
    try {
      return by_guessing(
          [&](Guesses& guesses) { return import_for(model, arguments, fixed, mode, guesses); });
    } catch (const NeedsConstants& needed) {
      fixed = ir::joined(std::move(fixed), needed.inputs);
    }
  }
}

std::string operator_table() {
  std::map<std::string_view, std::string> by_note;
  for (const auto& [name, row] : all_operators())
    by_note[row->note] += fmt::format(", `{}` {}", name, row->since);
  std::string table = "| Operators | Limits |\n|---|---|\n";
  for (const auto& [note, names] : by_note)
    table += fmt::format("| {} | {} |\n", names.substr(2), note.empty() ? "None." : note);
  return table;
}

Function load(const std::string& path, const LoadOptions& options, Site site) {
  const ir::PublicCall call("onnx.load", site);
  return import_model(read_model(path), options);
}

Function load(std::istream& stream, const LoadOptions& options, Site site) {
  const ir::PublicCall call("onnx.load", site);
  return import_model(read_model(compiler::source_of(stream)), options);
}

}  // namespace croton::onnx
