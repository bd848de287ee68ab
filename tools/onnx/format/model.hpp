#pragma once

// An ONNX model as plain structs, so that only protobuf.cpp needs protobuf's headers.

#include <map>
#include <variant>

#include "croton/tensor.hpp"
#include "host/files.hpp"

namespace croton::onnx {

using Names = std::vector<std::string>;
using Integers = std::vector<std::int64_t>;
using Reals = std::vector<double>;

/// One of ONNX's element types.
struct Element {
  std::string name;
  /// What holds it in Croton, if anything does.
  std::optional<DType> dtype;
  /// For integers narrower than a byte, their width. Otherwise 0.
  int bits = 0;
};
Element element_of(std::int64_t code);
int code_of(DType dtype);

/// A tensor in a model. It has a value only if its element type has a dtype.
struct Data {
  std::string name;
  int element = 0;
  Array value;
  /// When writing: the file that holds the value, if the model does not, and where in it.
  std::string location;
  std::uint64_t offset = 0;
};

/// An input or output of a graph.
struct Declaration {
  std::string name;
  /// 0 if it is not stated.
  int element = 0;
  std::optional<Shape> shape;
  /// Whether the type is a sequence or an optional, or neither of these and no tensor.
  bool is_container = false;
  bool is_foreign = false;
};

struct Graph;

struct Attribute {
  std::string name;
  /// Empty for the kinds that no supported operator needs.
  std::variant<std::monostate, std::int64_t, double, std::string, Integers, Reals, Names, Data,
               std::shared_ptr<const Graph>>
      value;
  /// Within a function: the attribute of the call that gives the value.
  std::string reference;
};

struct Node {
  std::string op;
  /// An empty name leaves out an optional input or output.
  Names inputs;
  Names outputs;
  std::vector<Attribute> attributes;
  std::string name;
  /// Empty for the standard operators.
  std::string domain;
  std::string overload;
};

struct Graph {
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  std::vector<Data> initializers;
  std::vector<Node> nodes;
};

/// The version of each domain.
using Opsets = std::map<std::string, std::int64_t>;

/// An operator that the model itself defines.
struct LocalFunction {
  Graph body;
  Opsets opsets;
  std::vector<Attribute> defaults;
};
/// Domain, name and overload.
using FunctionKey = std::tuple<std::string, std::string, std::string>;

/// How far a model may grow as it is loaded, however short it is.
struct Allowance {
  std::int64_t nodes = 1 << 20;
  std::int64_t bytes = 1 << 30;
};

struct Model {
  Graph graph;
  Opsets opsets;
  std::map<FunctionKey, LocalFunction> functions;
  Allowance allowance;
  /// Whether Croton wrote it, so that its initialisers were all shared values.
  bool is_own = false;
};

/// Throws FormatError, with only the cause. External data needs the model's `path`.
Model decode(const runtime::Source& source, const std::optional<std::string>& path,
             const Allowance& allowance = {});
std::string encode(const Model& model);
/// Whether Croton was built with protobuf. If not, `decode` and `encode` throw.
bool is_available();
inline constexpr const char* kUnavailable =
    "this Croton was built without ONNX: install protobuf (libprotobuf-dev and protobuf-compiler "
    "on Debian), and build again with -Donnx=enabled";

/// A model's text in quotes, made fit for a line of a message.
std::string quote(std::string_view text);

}  // namespace croton::onnx
