#pragma once

// Builds ONNX graphs from Croton's, on demand: asking for a tensor's name writes what it needs.

#include <set>

#include "format/model.hpp"
#include "import/knowledge.hpp"

namespace croton::onnx {

using Attributes = std::vector<Attribute>;

class Writer {
 public:
  /// `wanted`, or a name like it that nothing else has.
  std::string reserve(const std::string& wanted);
  void bind(const Tensor& x, const std::string& name);
  /// `name` is a vector of one element.
  void bind(const ir::Symbol& symbol, const std::string& name) { symbols_[symbol] = name; }

  std::string operator()(const Tensor& x);
  Names operator()(const Tensors& tensors);
  /// Like that, but may leave a broadcast to the operator that reads the name.
  std::string unexpanded(const Tensor& x);
  /// A tensor that stands for a name, so that Croton's functions can go on from it.
  Tensor adopt(const std::string& name, const ir::Type& type);
  /// An int64 vector.
  std::string sizes(const Shape& sizes);
  std::string list(const std::vector<int>& axes) { return sizes({axes.begin(), axes.end()}); }
  std::string constant(const Array& value);
  /// One that no other node reads.
  std::string own_constant(const Array& value);

  std::string add(const char* op, Names inputs, Attributes attributes = {});
  Names add_many(const char* op, Names inputs, Attributes attributes, std::size_t outputs);

  /// Writes a closed graph on these inputs, in the present one.
  Names inlined(const ir::Graph& graph, const Names& inputs);
  /// A graph for an attribute. `build` gets the names of its inputs, and gives those of its
  /// outputs.
  Attribute nested(const char* name, const std::vector<ir::Type>& inputs,
                   const std::vector<ir::Type>& outputs,
                   const std::function<Names(const Names&)>& build);
  /// The present graph, without the nodes that its outputs do not need.
  Graph finish(std::vector<Declaration> outputs, const Names& values);

  Knowledge& knowledge() { return knowledge_; }
  /// What could not be written, each with the user's line.
  const std::set<std::string>& problems() const { return problems_; }

 private:
  /// What belongs to one ONNX graph.
  struct Level {
    std::vector<Node> nodes;
    ir::TensorMap<std::string> names;
    std::map<std::string, std::string> small_constants;
    std::vector<std::pair<Shape, std::string>> shapes;
  };

  std::string fresh();
  std::string expression(const Size& size);
  std::string factor(const ir::Atom& atom);

  Level level_;
  /// The graph is the user's own, so it needs no limit.
  NodeBudget budget_{Model{.allowance = {.nodes = INT64_MAX}}};
  Knowledge knowledge_{budget_};
  std::map<ir::Symbol, std::string> symbols_;
  std::set<std::string> reserved_;
  std::set<std::string> problems_;
  /// Keeps the keys of `names` alive.
  Tensors bound_;
  std::int64_t count_ = 0;
};

/// The names of a node's results, as one or a few ONNX nodes. Throws Error if ONNX has no way.
Names write_node(Writer& writer, const ir::Node& node);
std::string write_map(Writer& writer, const ir::Node& node);
/// Empty for a composite that has no operator of its own.
Names write_composite(Writer& writer, const ir::Node& node);
/// A `conv` node with a vector added to its channels.
std::string write_convolution(Writer& writer, const ir::Node& node, const Tensor& bias);
/// A `quantize` or `dequantize` node. Empty if ONNX's operator does not take its type.
Names write_on_grid(Writer& writer, const ir::Node& node);
/// A map that ends a layer on dequantised values, with the layer. Empty for any other.
std::string write_quantized_layer(Writer& writer, const ir::Node& node);

/// The same results from nodes that are nearer to ONNX's, or none if the node can be written as it
/// is.
Tensors in_simpler_terms(const ir::Node& node);
/// The same for a scalar operation on floats that has no operator.
Tensor float_formula(const ir::ScalarOp& op, const Tensors& in);

}  // namespace croton::onnx
