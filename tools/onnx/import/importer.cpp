#include "import/importer.hpp"

#include <fmt/ranges.h>

#include "functions/arguments.hpp"
#include "host/reading.hpp"
#include "ir/build.hpp"
#include "ir/shared_state.hpp"
#include "primitives/core.hpp"

namespace croton::onnx {
namespace {

/// Passing on this many values, or tensors of a sequence, counts as a node.
constexpr double kValuesPerNode = 64;
/// So does each further arrangement of this many bytes of one constant.
constexpr double kBytesPerNode = 1024;

/// Leaves a node whose graph holds something that is already noted as refused.
struct AlreadyRefused {};

double cost_of(const Values& values) {
  std::size_t count = values.size();
  for (const Value& value : values) count += value.items ? value.items->size() : 0;
  return static_cast<double>(count) / kValuesPerNode;
}

const Operator* operator_for(const Node& node) {
  const auto found =
      all_operators().find(node.domain.empty() ? node.op : node.domain + "." + node.op);
  return found != all_operators().end() ? found->second : nullptr;
}

const Value& look_up(const Scope& scope, const std::string& name) {
  for (const Scope* at = &scope; at != nullptr; at = at->outer) {
    if (const auto found = at->values.find(name); found != at->values.end()) return found->second;
  }
  throw FormatError(fmt::format("the value {} is used before anything gives it", quote(name)));
}

bool any_failed(const Values& values) { return std::ranges::any_of(values, &Value::failed); }

}  // namespace

Importer::Importer(const Model& model, ImportRules rules, Guesses& guesses)
    : model_(model),
      rules_(std::move(rules)),
      guesses_(guesses),
      site_(ir::current_origin().site),
      budget_(model) {}

void Importer::refuse(const std::string& problem, bool is_about_shapes) {
  refusals_.push_back({problem, is_about_shapes});
}

void Importer::require_no_refusals() const {
  if (refusals_.empty()) return;
  std::set<std::string> seen;
  std::string text = "cannot import the model:";
  for (const Refusal& refusal : refusals_) {
    if (seen.insert(refusal.text).second) text += "\n  " + refusal.text;
  }
  if (std::ranges::all_of(refusals_, &Refusal::is_about_shapes)) ir::fail<ShapeError>("{}", text);
  ir::fail<Error>("{}", text);
}

const LocalFunction* Importer::function_for(const Node& node) const {
  const auto found = model_.functions.find({node.domain, node.op, node.overload});
  return found != model_.functions.end() ? &found->second : nullptr;
}

void Importer::survey(const Graph& graph, const Opsets& opsets) {
  if (!surveyed_.insert(&graph).second) return;
  for (const Node& node : graph.nodes) {
    const Operator* row = operator_for(node);
    const auto opset = opsets.find(node.domain);
    std::string problem;
    if (const LocalFunction* function = function_for(node)) {
      survey(function->body, function->opsets);
    } else if (row == nullptr) {
      problem = "the operator is not supported";
    } else if (opset == opsets.end()) {
      throw FormatError("it names no opset for the node " + title_of(node));
    } else if (opset->second < row->since) {
      problem = fmt::format("the operator is supported from opset {} on, not in {}", row->since,
                            opset->second);
    }
    if (!problem.empty()) {
      unknown_.insert(&node);
      refuse(title_of(node) + ": " + problem);
    }
    for (const Attribute& attribute : node.attributes) {
      if (const auto* body = std::get_if<std::shared_ptr<const Graph>>(&attribute.value))
        survey(**body, opsets);
    }
  }
}

Value Importer::initial_value(const Data& data) {
  const Element element = element_of(data.element);
  if (!element.dtype) {
    refuse(fmt::format("initialiser {}: the type {} is not supported", quote(data.name),
                       element.name));
    return Value::failure();
  }
  if (!is_floating(*element.dtype)) return constant_value(data);
  if (!initializers_.contains(&data)) {
    const auto state = std::make_shared<ir::SharedState>();
    state->value = data.value;
    const Shape shape(data.value.shape().begin(), data.value.shape().end());
    initializers_[&data] =
        ir::make_node(ir::kShared, {}, {ir::Storage{data.name, state}}, {*element.dtype, shape});
  }
  return initializers_.at(&data);
}

Values Importer::run_main(std::unordered_map<std::string, Value> given) {
  survey(model_.graph, model_.opsets);
  Scope scope{.opsets = &model_.opsets, .values = std::move(given)};
  Values outputs = run_graph(model_.graph, scope);
  for (const std::string& name : rules_.shared) {
    const auto has_name = [&](const auto& entry) { return entry.first->name == name; };
    if (std::ranges::none_of(initializers_, has_name))
      refuse("shared " + quote(name) +
             ": no float initialiser has that name, or constants= fixes it");
  }
  return outputs;
}

Values Importer::run_nested(const Graph& graph, Scope scope, const Values& inputs) {
  for (std::size_t i = 0; i < graph.inputs.size(); ++i)
    scope.values[graph.inputs[i].name] = i < inputs.size() ? inputs[i] : Value();
  budget_.spend(cost_of(inputs) + 1 +
                static_cast<double>(graph.initializers.size() + graph.inputs.size()) /
                    kValuesPerNode);
  Values outputs = run_graph(graph, scope);
  budget_.spend(cost_of(outputs));
  if (any_failed(outputs)) throw AlreadyRefused();
  return outputs;
}

Values Importer::run_graph(const Graph& graph, Scope& scope) {
  for (const Data& data : graph.initializers) {
    if (!scope.values.contains(data.name)) scope.values[data.name] = initial_value(data);
  }
  for (const Node& node : graph.nodes) {
    const Values results = run_node(node, scope);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (!node.outputs[i].empty() && !scope.values.emplace(node.outputs[i], results[i]).second)
        throw FormatError(fmt::format("the value {} is given twice", quote(node.outputs[i])));
    }
  }
  Values outputs;
  for (const Declaration& output : graph.outputs) outputs.push_back(look_up(scope, output.name));
  return outputs;
}

Values Importer::run_node(const Node& node, const Scope& scope) {
  Values inputs;
  for (const std::string& name : node.inputs)
    inputs.push_back(name.empty() ? Value() : look_up(scope, name));
  budget_.spend(1 + cost_of(inputs) + static_cast<double>(node.outputs.size()) / kValuesPerNode);
  if (!unknown_.contains(&node) && !any_failed(inputs)) {
    // Errors at run time, too, name the node.
    const ir::OriginScope origin({site_, ir::intern(title_of(node))});
    try {
      return translate(node, scope, inputs);
    } catch (const FormatError&) {
      throw;
    } catch (const Error& error) {
      std::string text = error.what();
      const std::string place = Error(site_, "").what();
      if (text.starts_with(place)) text.erase(0, place.size());
      if (!text.starts_with(title_of(node))) text = title_of(node) + ": " + text;
      refuse(text, dynamic_cast<const ShapeError*>(&error) != nullptr);
    } catch (const AlreadyRefused&) {  // NOLINT(bugprone-empty-catch)
    }
  }
  Values failures(node.outputs.size(), Value::failure());
  return failures;
}

Values Importer::translate(const Node& node, const Scope& scope, const Values& inputs) {
  const LocalFunction* function = function_for(node);
  Call call(*this, scope, node, function != nullptr ? inputs : weights_.settled(node.op, inputs));
  Values results;
  if (function != nullptr) {
    if (inputs.size() > function->body.inputs.size()) call.damaged("has too many inputs");
    AttributeMap arguments = call.attributes();
    for (const Attribute& fallback : function->defaults)
      arguments.emplace(fallback.name, &fallback);
    results = run_nested(function->body, {nullptr, &function->opsets, &arguments}, inputs);
  } else {
    results = operator_for(node)->translate(call);
    call.require_all_heeded();
  }
  for (auto i = static_cast<int>(results.size()); i < call.output_count(); ++i) {
    if (call.wants(i)) ir::fail<Error>("output {} is not supported", i);
  }
  results.resize(node.outputs.size());
  for (Value& result : results) {
    if (result.items) {
      for (Tensor& item : *result.items) item = functions::guarded(item, call.effects());
    }
    if (!result.tensor.defined()) continue;
    if (result.tensor.shape().size() > runtime::kMostComputedAxes)
      call.damaged(fmt::format("gives more than the limit of {} axes", runtime::kMostComputedAxes));
    result.tensor = functions::guarded(knowledge_.simplified(result.tensor), call.effects());
  }
  return results;
}

Values Importer::either(const std::function<Values()>& first,
                        const std::function<Values()>& second) {
  std::exception_ptr first_failure;
  const auto attempt = [&](const std::function<Values()>& way) -> std::optional<Values> {
    try {
      return way();
    } catch (const FormatError&) {
      throw;
    } catch (const Error&) {
      if (!first_failure) first_failure = std::current_exception();
    } catch (const AlreadyRefused&) {
      if (!first_failure) first_failure = std::current_exception();
    }
    return std::nullopt;
  };
  const std::size_t before = refusals_.size();
  if (std::optional<Values> results = attempt(first)) return *results;
  const std::vector<Refusal> of_first = ir::part(refusals_, before);
  refusals_.resize(before);
  if (std::optional<Values> results = attempt(second)) return *results;
  refusals_.resize(before);
  refusals_ = ir::joined(std::move(refusals_), of_first);
  std::rethrow_exception(first_failure);
}

Tensor Importer::rearranged(const Array& source, const std::string& way,
                            const std::function<Array()>& make) {
  auto& [kept, made] = rearrangements_[source.data()];
  kept = source;
  Tensor& result = made[{way, source.shape()}];
  if (result.defined()) return result;
  if (made.size() > 1) budget_.spend(static_cast<double>(source.nbytes()) / kBytesPerNode);
  return result = ir::constant_node(make());
}

void Importer::fail_undecided(const Tensor& x) const {
  Names inputs;
  Names fixable;
  bool all_fixable = true;
  const auto is_size = [](const ir::Node& node) { return node.op == ir::Op::size; };
  for (const ir::NodePtr& node : ir::topological_order({x}, is_size)) {
    if (node->op != ir::Op::input) continue;
    if (const std::string& given = ir::output_of(node).name(); !given.empty())
      inputs.push_back(quote(given));
    const std::string* name = rules_.fixable.find({*node, 0});
    all_fixable = all_fixable && name != nullptr;
    if (all_fixable) fixable.push_back(*name);
  }
  if (all_fixable && !fixable.empty()) throw NeedsConstants{fixable};
  const std::string needed = "a value that decides a rank or an attribute must be known at import";
  if (inputs.empty()) {
    ir::fail<Error>("{}, but changes at run time: if it comes from sizes, fix them with shapes=",
                    needed);
  }
  ir::fail<Error>("{}, but depends on the input {}: fix it with constants=", needed,
                  fmt::join(inputs, " and "));
}

}  // namespace croton::onnx
