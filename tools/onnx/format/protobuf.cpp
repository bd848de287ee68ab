// Between the plain structs and protobuf's messages. Tensors' bytes are moved, not copied.

#include <fmt/core.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <cstring>
#include <set>
#include <utility>

#include "format/limits.hpp"
#include "format/tensors.hpp"
#include "host/reading.hpp"
#include "ir/sizes.hpp"
#include "schema.pb.h"

namespace croton::onnx {
namespace {

/// What `Attribute.kind` holds.
enum Kind : std::uint8_t {
  kReal = 1,
  kInteger,
  kText,
  kTensor,
  kGraph,
  kReals,
  kIntegers,
  kTexts,
  kSparseTensor = 11,
};
constexpr int kExternal = 1;
/// The version of the format that goes with the opset that Croton writes.
constexpr int kIrVersion = 9;
constexpr const char* kProducer = "croton";

template <class List, class Field>
List list_of(const Field& field) {
  return List(field.begin(), field.end());
}

/// The low `unit` bytes of each number.
template <class Field>
std::string packed(const Field& field, std::size_t unit) {
  std::string bytes(field.size() * unit, '\0');
  for (int i = 0; i < field.size(); ++i) std::memcpy(&bytes[i * unit], &field[i], unit);
  return bytes;
}

std::string take_bytes(wire::Tensor& tensor, DType dtype, std::size_t unit) {
  if (tensor.has_raw()) return std::move(*tensor.mutable_raw());
  if (dtype == float32) return packed(tensor.floats(), unit);
  if (dtype == float64) return packed(tensor.doubles(), unit);
  if (dtype == int64) return packed(tensor.wide(), unit);
  if (dtype == uint32 || dtype == uint64) return packed(tensor.unsigned_wide(), unit);
  return packed(tensor.narrow(), unit);
}

std::string plain_domain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

template <class Field>
Opsets opsets_of(const Field& field) {
  Opsets opsets;
  for (const wire::Opset& opset : field) opsets[plain_domain(opset.domain())] = opset.version();
  return opsets;
}

Declaration declaration_of(const wire::Declaration& message) {
  Declaration result{.name = message.name()};
  const wire::Type* type = &message.type();
  while (type->has_sequence() || type->has_maybe()) {
    result.is_container = true;
    type = &(type->has_sequence() ? type->sequence() : type->maybe()).item();
  }
  result.is_foreign = !type->has_tensor() && !type->unknown_fields().empty();
  result.element = type->tensor().element();
  if (!type->tensor().has_shape()) return result;
  if (std::cmp_greater(type->tensor().shape().sizes_size(), runtime::kMostStoredAxes)) {
    throw FormatError(fmt::format("the value {} has more than the limit of {} axes",
                                  quote(result.name), runtime::kMostStoredAxes));
  }
  result.shape.emplace();
  for (const wire::Shape::Size& size : type->tensor().shape().sizes()) {
    if (size.has_value() && size.value() >= 0) {
      result.shape->emplace_back(size.value());
    } else if (size.name().empty() || size.name() == "?") {
      result.shape->emplace_back(std::nullopt);
    } else {
      result.shape->emplace_back(size.name());
    }
  }
  return result;
}

std::map<std::string, std::string> entries_of(const wire::Tensor& tensor) {
  std::map<std::string, std::string> entries;
  for (const auto& entry : tensor.external()) entries[entry.key()] = entry.value();
  return entries;
}

/// Adds up the tensors whose bytes the model does not hold, before any takes memory.
class Claims {
 public:
  explicit Claims(const std::optional<std::string>& path) : path_(path) {}

  void add(const wire::Model& model) {
    add(model.graph());
    for (const wire::Function& function : model.functions()) {
      add_all(function.nodes());
      add_all(function.defaults());
    }
  }

  double bytes = 0;
  double bytes_of_files = 0;

 private:
  template <class Field>
  void add_all(const Field& field) {
    for (const auto& message : field) add(message);
  }

  void add(const wire::Graph& graph) {
    add_all(graph.nodes());
    add_all(graph.initializers());
    add_all(graph.sparse_initializers());
  }

  void add(const wire::Node& node) { add_all(node.attributes()); }

  void add(const wire::Attribute& attribute) {
    if (attribute.kind() == kGraph) add(attribute.graph());
    if (attribute.kind() == kTensor) add(attribute.tensor());
    if (attribute.kind() == kSparseTensor) add(attribute.sparse_tensor());
  }

  void add(const wire::SparseTensor& sparse) {
    const wire::Tensor& values = sparse.values();
    add(values);
    add(sparse.indices());
    if (!element_of(values.element()).dtype) return;
    const Stored dense(values.name(), values.element(), list_of<Integers>(sparse.shape()));
    bytes += static_cast<double>(dense.bytes_in_memory());
  }

  void add(const wire::Tensor& tensor) {
    if (tensor.location() != kExternal || !element_of(tensor.element()).dtype) return;
    const Stored stored(tensor.name(), tensor.element(), list_of<Integers>(tensor.shape()));
    const ExternalFile file = stored.open_file(path_, entries_of(tensor));
    bytes += static_cast<double>(stored.bytes_in_memory());
    if (files_.insert(file.identity).second) bytes_of_files += static_cast<double>(file.length);
  }

  const std::optional<std::string>& path_;
  std::set<decltype(ExternalFile::identity)> files_;
};

/// Protobuf's limit on nesting bounds the recursion.
class Decoder {
 public:
  explicit Decoder(const std::optional<std::string>& path) : path_(path) {}

  Graph read(wire::Graph& message) const {
    Graph graph{.nodes = read_all<Node>(*message.mutable_nodes())};
    for (const auto& input : message.inputs()) graph.inputs.push_back(declaration_of(input));
    for (const auto& output : message.outputs()) graph.outputs.push_back(declaration_of(output));
    graph.initializers = read_all<Data>(*message.mutable_initializers());
    for (auto& sparse : *message.mutable_sparse_initializers())
      graph.initializers.push_back(read(sparse));
    return graph;
  }

  LocalFunction read(wire::Function& message) const {
    LocalFunction function{.body = {.nodes = read_all<Node>(*message.mutable_nodes())},
                           .opsets = opsets_of(message.opsets()),
                           .defaults = read_all<Attribute>(*message.mutable_defaults())};
    for (const std::string& name : message.inputs()) function.body.inputs.push_back({name});
    for (const std::string& name : message.outputs()) function.body.outputs.push_back({name});
    return function;
  }

 private:
  template <class Item, class Field>
  std::vector<Item> read_all(Field& field) const {
    std::vector<Item> items;
    items.reserve(field.size());
    for (auto& message : field) items.push_back(read(message));
    return items;
  }

  Data read(wire::Tensor& message) const {
    Data data{message.name(), message.element()};
    if (data.element <= 0) throw FormatError("the tensor " + quote(data.name) + " has no type");
    const std::optional<DType> dtype = element_of(data.element).dtype;
    if (!dtype) return data;
    const Stored stored(data.name, data.element, list_of<Integers>(message.shape()));
    data.value = message.location() == kExternal
                     ? stored.from_file(stored.open_file(path_, entries_of(message)))
                     : stored.from_bytes(take_bytes(message, *dtype, stored.unit()));
    return data;
  }

  Data read(wire::SparseTensor& message) const {
    Data data = read(*message.mutable_values());
    if (!element_of(data.element).dtype) return data;
    data.value = Stored(data.name, data.element, list_of<Integers>(message.shape()))
                     .from_sparse(data.value, read(*message.mutable_indices()).value);
    return data;
  }

  Attribute read(wire::Attribute& message) const {
    Attribute result{.name = message.name(), .reference = message.reference()};
    if (!result.reference.empty()) return result;
    switch (message.kind()) {
      case kReal: result.value = double{message.real()}; break;
      case kInteger: result.value = std::int64_t{message.integer()}; break;
      case kText: result.value = message.text(); break;
      case kTensor: result.value = read(*message.mutable_tensor()); break;
      case kGraph:
        result.value = std::make_shared<const Graph>(read(*message.mutable_graph()));
        break;
      case kReals: result.value = list_of<Reals>(message.reals()); break;
      case kIntegers: result.value = list_of<Integers>(message.integers()); break;
      case kTexts: result.value = list_of<Names>(message.texts()); break;
      case kSparseTensor: result.value = read(*message.mutable_sparse_tensor()); break;
      default: break;
    }
    return result;
  }

  Node read(wire::Node& message) const {
    if (message.op().empty())
      throw FormatError("the node " + quote(message.name()) + " names no operator");
    return {.op = message.op(),
            .inputs = list_of<Names>(message.inputs()),
            .outputs = list_of<Names>(message.outputs()),
            .attributes = read_all<Attribute>(*message.mutable_attributes()),
            .name = message.name(),
            .domain = plain_domain(message.domain()),
            .overload = message.overload()};
  }

  const std::optional<std::string>& path_;
};

/// Keeps what the source throws until protobuf has returned.
struct Input : google::protobuf::io::CopyingInputStream {
  explicit Input(const runtime::Source& source) : source(source) {}

  int Read(void* to, int most) override {
    try {
      return static_cast<int>(source(static_cast<char*>(to), most));
    } catch (...) {
      failure = std::current_exception();
      return -1;
    }
  }

  const runtime::Source& source;
  std::exception_ptr failure;
};

void write(const Graph& graph, wire::Graph& message);

void write(const Data& data, wire::Tensor& message) {
  message.set_name(data.name);
  message.set_element(data.element);
  message.mutable_shape()->Add(data.value.shape().begin(), data.value.shape().end());
  if (data.location.empty()) {
    message.set_raw(std::string(static_cast<const char*>(data.value.data()), data.value.nbytes()));
    return;
  }
  message.set_location(kExternal);
  for (const auto& [key, value] :
       {std::pair("location", data.location), std::pair("offset", std::to_string(data.offset)),
        std::pair("length", std::to_string(data.value.nbytes()))}) {
    wire::Tensor::Entry& entry = *message.add_external();
    entry.set_key(key);
    entry.set_value(value);
  }
}

void write(const Declaration& declaration, wire::Declaration& message) {
  message.set_name(declaration.name);
  wire::Type::Dense& type = *message.mutable_type()->mutable_tensor();
  type.set_element(declaration.element);
  if (!declaration.shape) return;
  wire::Shape& shape = *type.mutable_shape();
  for (const Size& size : *declaration.shape) {
    wire::Shape::Size& entry = *shape.add_sizes();
    const ir::Symbol* symbol = ir::as_symbol(size);
    if (size.is_static()) entry.set_value(size.value());
    if (symbol != nullptr && !symbol->name.empty()) entry.set_name(symbol->name);
  }
}

/// Only the kinds that export makes.
void write(const Attribute& attribute, wire::Attribute& message) {
  message.set_name(attribute.name);
  if (const auto* integer = std::get_if<std::int64_t>(&attribute.value)) {
    message.set_kind(kInteger);
    message.set_integer(*integer);
  } else if (const auto* real = std::get_if<double>(&attribute.value)) {
    message.set_kind(kReal);
    message.set_real(static_cast<float>(*real));
  } else if (const auto* text = std::get_if<std::string>(&attribute.value)) {
    message.set_kind(kText);
    message.set_text(*text);
  } else if (const auto* integers = std::get_if<Integers>(&attribute.value)) {
    message.set_kind(kIntegers);
    message.mutable_integers()->Add(integers->begin(), integers->end());
  } else if (const auto* data = std::get_if<Data>(&attribute.value)) {
    message.set_kind(kTensor);
    write(*data, *message.mutable_tensor());
  } else {
    message.set_kind(kGraph);
    write(*std::get<std::shared_ptr<const Graph>>(attribute.value), *message.mutable_graph());
  }
}

void write(const Graph& graph, wire::Graph& message) {
  message.set_name("croton");
  for (const Declaration& input : graph.inputs) write(input, *message.add_inputs());
  for (const Declaration& output : graph.outputs) write(output, *message.add_outputs());
  for (const Data& data : graph.initializers) write(data, *message.add_initializers());
  for (const Node& node : graph.nodes) {
    wire::Node& entry = *message.add_nodes();
    entry.set_op(node.op);
    for (const std::string& name : node.inputs) entry.add_inputs(name);
    for (const std::string& name : node.outputs) entry.add_outputs(name);
    for (const Attribute& attribute : node.attributes) write(attribute, *entry.add_attributes());
  }
}

}  // namespace

Model decode(const runtime::Source& source, const std::optional<std::string>& path,
             const Allowance& allowance) {
  constexpr int kBlockBytes = 1 << 17;
  wire::Model message;
  Input input(source);
  google::protobuf::io::CopyingInputStreamAdaptor stream(&input, kBlockBytes);
  google::protobuf::io::CodedInputStream coded(&stream);
  // A level is a graph, a node and an attribute. The innermost graph's types take a few more.
  coded.SetRecursionLimit(3 * kDeepestNesting + 16);
  const bool parsed = message.ParseFromCodedStream(&coded) && coded.ConsumedEntireMessage();
  if (input.failure) std::rethrow_exception(input.failure);
  if (!parsed) {
    throw FormatError(fmt::format(
        "it is no complete protobuf message within the limits of 2 GB and of graphs nested {} deep",
        kDeepestNesting));
  }
  if (!message.has_graph()) throw FormatError("it holds no graph");
  if (message.opsets().empty()) throw FormatError("it names no opset");

  Claims claims(path);
  claims.add(message);
  require_room(claims.bytes, claims.bytes_of_files + coded.CurrentPosition(), allowance);

  const Decoder decoder(path);
  Model model{decoder.read(*message.mutable_graph()), opsets_of(message.opsets()), {}, allowance};
  model.is_own = message.producer() == kProducer;
  for (wire::Function& function : *message.mutable_functions()) {
    const FunctionKey key{plain_domain(function.domain()), function.name(), function.overload()};
    if (!model.functions.emplace(key, decoder.read(function)).second)
      throw FormatError("it defines the function " + quote(function.name()) + " twice");
  }
  return model;
}

std::string encode(const Model& model) {
  wire::Model message;
  message.set_ir_version(kIrVersion);
  message.set_producer(kProducer);
  message.set_producer_version(CROTON_VERSION);
  write(model.graph, *message.mutable_graph());
  for (const auto& [domain, version] : model.opsets) {
    wire::Opset& opset = *message.add_opsets();
    opset.set_domain(domain);
    opset.set_version(version);
  }
  if (message.ByteSizeLong() > INT32_MAX)
    throw Error("an ONNX model of more than 2 GB needs external data: save it to a path");
  return message.SerializeAsString();
}

bool is_available() { return true; }

}  // namespace croton::onnx
