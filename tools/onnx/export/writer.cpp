#include "export/writer.hpp"

#include "croton/elementwise.hpp"
#include "ir/build.hpp"
#include "values/extents.hpp"

namespace croton::onnx {
namespace {

constexpr std::size_t kSmallConstantBytes = 64;

void note_inputs(const Node& node, std::set<std::string>& needed) {
  needed.insert(node.inputs.begin(), node.inputs.end());
  for (const Attribute& attribute : node.attributes) {
    const auto* body = std::get_if<std::shared_ptr<const Graph>>(&attribute.value);
    if (body == nullptr) continue;
    for (const Node& inner : (*body)->nodes) note_inputs(inner, needed);
  }
}

/// Within a body, a size's name would only be one more thing to keep consistent.
Declaration declared(std::string name, ir::Type type) {
  for (Size& size : type.shape) size = size.is_static() ? size : Size(std::nullopt);
  return {std::move(name), code_of(type.dtype), type.shape};
}

}  // namespace

std::string Writer::reserve(const std::string& wanted) {
  std::string name = wanted;
  while (!reserved_.insert(name).second) name = fmt::format("{}_{}", wanted, ++count_);
  return name;
}

std::string Writer::fresh() {
  std::string name;
  do name = fmt::format("t{}", ++count_);
  while (reserved_.contains(name));
  return name;
}

void Writer::bind(const Tensor& x, const std::string& name) {
  bound_.push_back(x);
  level_.names[x] = name;
}

std::string Writer::operator()(const Tensor& x) {
  const auto is_written = [&](const ir::Node& node) { return level_.names.contains({node, 0}); };
  for (const ir::NodePtr& node : ir::topological_order({x}, is_written)) {
    if (is_written(*node)) continue;
    const ir::OriginScope scope(node->origin);
    Names names(node->types.size());
    try {
      const Tensors simpler = in_simpler_terms(*node);
      names = simpler.empty() ? write_node(*this, *node) : (*this)(simpler);
    } catch (const Error& error) {
      problems_.insert(error.what());
    }
    for (const Tensor& output : ir::outputs_of(node)) bind(output, names.at(ir::index_of(output)));
  }
  return level_.names.at(x);
}

Names Writer::operator()(const Tensors& tensors) {
  Names names;
  for (const Tensor& x : tensors) names.push_back((*this)(x));
  return names;
}

std::string Writer::unexpanded(const Tensor& x) {
  const ir::Node& node = ir::node_of(x);
  if (node.op != ir::Op::broadcast) return (*this)(x);
  const std::vector<int>& kept = ir::axes_of(node);
  // Broadcasting adds the axes before the first by itself.
  const int first = kept.empty() ? x.ndim() : kept[0];
  std::vector<int> added;
  for (const int axis : ir::axis_range(first, x.ndim())) {
    if (!ir::contains(kept, axis)) added.push_back(axis - first);
  }
  const std::string source = (*this)(node.inputs[0]);
  return added.empty() ? source : add("Unsqueeze", {source, list(added)});
}

Tensor Writer::adopt(const std::string& name, const ir::Type& type) {
  Tensor x = ir::placeholder(type);
  bind(x, name);
  return x;
}

std::string Writer::factor(const ir::Atom& atom) {
  if (atom.kind == ir::Atom::Kind::symbol) return symbols_.at(atom.symbol);
  const std::string first = sizes({atom.first});
  if (atom.kind == ir::Atom::Kind::positive_part) return add("Max", {first, sizes({0})});
  if (atom.second.is_static() && ir::provably_nonnegative(atom.first))
    return add("Div", {first, sizes({atom.second})});
  const ir::Type type{int64, {1}};
  const Tensor divisor =
      atom.second.is_static() ? ir::size_value(atom.second) : adopt(sizes({atom.second}), type);
  return (*this)(floor_divide(adopt(first, type), divisor));
}

std::string Writer::expression(const Size& size) {
  const auto joined = [&](const char* op, const std::string& so_far, const std::string& next) {
    return so_far.empty() ? next : add(op, {so_far, next});
  };
  const std::int64_t offset = ir::Polynomial::constant_of(size);
  std::string total = offset != 0 ? sizes({offset}) : "";
  for (const ir::Term& term : ir::Polynomial::terms_of(size)) {
    std::string product = term.coefficient != 1 ? sizes({term.coefficient}) : "";
    for (const ir::Atom& atom : term.factors) product = joined("Mul", product, factor(atom));
    total = joined("Add", total, product);
  }
  return total;
}

std::string Writer::sizes(const Shape& sizes) {
  if (ir::is_static(sizes)) return constant(Array::from(ir::value_of(sizes, {})));
  for (const auto& [shape, name] : level_.shapes) {
    if (shape == sizes) return name;
  }
  Names parts;
  for (const Size& size : sizes)
    parts.push_back(sizes.size() == 1 ? expression(size) : this->sizes({size}));
  std::string name =
      parts.size() == 1 ? parts[0] : add("Concat", parts, {{"axis", std::int64_t{0}}});
  level_.shapes.emplace_back(sizes, name);
  return name;
}

std::string Writer::own_constant(const Array& value) {
  return add("Constant", {}, {{"value", Data{.element = code_of(value.dtype()), .value = value}}});
}

std::string Writer::constant(const Array& value) {
  if (value.nbytes() > kSmallConstantBytes) return own_constant(value);
  std::string key = std::string(name_of(value.dtype())) + runtime::describe(value.shape());
  if (value.size() > 0) key.append(static_cast<const char*>(value.data()), value.nbytes());
  std::string& name = level_.small_constants[key];
  if (name.empty()) name = own_constant(value);
  return name;
}

std::string Writer::add(const char* op, Names inputs, Attributes attributes) {
  return add_many(op, std::move(inputs), std::move(attributes), 1)[0];
}

Names Writer::add_many(const char* op, Names inputs, Attributes attributes, std::size_t outputs) {
  Names names;
  while (names.size() < outputs) names.push_back(fresh());
  level_.nodes.push_back({op, std::move(inputs), names, std::move(attributes)});
  return names;
}

Names Writer::inlined(const ir::Graph& graph, const Names& inputs) {
  ir::TensorMap<std::string> outer = std::exchange(level_.names, {});
  for (std::size_t i = 0; i < inputs.size(); ++i) bind(graph.inputs[i], inputs[i]);
  // ONNX has no assertions, so the only effects that count are those that define sizes.
  for (const Tensor& effect : graph.effects) {
    if (ir::op_of(effect) == ir::Op::measure) (*this)(effect);
  }
  Names outputs = (*this)(graph.outputs);
  level_.names = std::move(outer);
  return outputs;
}

Attribute Writer::nested(const char* name, const std::vector<ir::Type>& inputs,
                         const std::vector<ir::Type>& outputs,
                         const std::function<Names(const Names&)>& build) {
  Level outer = std::exchange(level_, {});
  Names parameters;
  while (parameters.size() < inputs.size()) parameters.push_back(fresh());
  std::vector<Declaration> results;
  results.reserve(outputs.size());
  for (const ir::Type& type : outputs) results.push_back(declared(fresh(), type));
  Graph graph = finish(std::move(results), build(parameters));
  for (std::size_t i = 0; i < inputs.size(); ++i)
    graph.inputs.push_back(declared(parameters[i], inputs[i]));
  level_ = std::move(outer);
  return {name, std::make_shared<const Graph>(std::move(graph))};
}

Graph Writer::finish(std::vector<Declaration> outputs, const Names& values) {
  std::set<std::string> needed;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    // An output must have a name of its own, which a node of this very graph gives.
    level_.nodes.push_back({"Identity", {values[i]}, {outputs[i].name}});
    needed.insert(outputs[i].name);
  }
  Graph graph{.outputs = std::move(outputs)};
  for (auto node = level_.nodes.rbegin(); node != level_.nodes.rend(); ++node) {
    const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
    if (std::ranges::none_of(node->outputs, is_needed)) continue;
    note_inputs(*node, needed);
    graph.nodes.push_back(std::move(*node));
  }
  std::ranges::reverse(graph.nodes);
  return graph;
}

}  // namespace croton::onnx
