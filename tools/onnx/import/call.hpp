#pragma once

// What the translation of one ONNX node works from.

#include <unordered_map>

#include "format/model.hpp"
#include "import/broadcasting.hpp"
#include "ir/build.hpp"

namespace croton::onnx {

/// What a name in a graph stands for. An empty optional, or an input left out, has no field.
struct Value {
  Value() = default;
  Value(const Tensor& tensor, int bits = 0)
      : tensor(ir::with_weakness(tensor, false)), bits(bits) {}
  static Value sequence(Tensors items);
  static Value stacked_sequence(const Tensor& items);
  static Value failure();

  bool is_sequence() const { return items || stacked.defined(); }
  bool is_present() const { return tensor.defined() || is_sequence(); }

  Tensor tensor;
  /// A sequence, whose length is known at import.
  std::optional<Tensors> items;
  /// A sequence whose length is not, as the stack of its tensors.
  Tensor stacked;
  /// For integers narrower than the byte that holds them, their width.
  int bits = 0;
  /// For a matrix of packed weights, the form that `block_product` reads without storing floats.
  Tensor in_blocks;
  /// Whether it comes from something that was refused, so that its users need not be.
  bool failed = false;
};
using Values = std::vector<Value>;
inline Values values_of(const Tensors& tensors) { return {tensors.begin(), tensors.end()}; }
/// Refuses any value that is no ordinary tensor.
Tensors tensors_of(const Values& values);

using AttributeMap = std::map<std::string, const Attribute*, std::less<>>;

/// The names that a graph sees.
struct Scope {
  const Scope* outer = nullptr;
  const Opsets* opsets = nullptr;
  /// Within a function, the attributes of its call.
  const AttributeMap* arguments = nullptr;
  std::unordered_map<std::string, Value> values;
};

class Importer;

/// Notes what the translation reads, so that a node is refused if anything in it was not heeded.
class Call {
 public:
  Call(Importer& importer, const Scope& scope, const Node& node, Values inputs);

  const std::string& op() const { return node_.op; }
  std::int64_t opset() const { return scope_.opsets->at(node_.domain); }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool wants(int output) const { return output < output_count() && !node_.outputs[output].empty(); }

  // Inputs. Asking for one that is missing, or of the wrong kind, refuses the node.

  const Value& value(int input);
  Values values(int first = 0);
  bool has(int input) { return value(input).is_present(); }
  Tensor operator[](int input);
  /// Inputs that must have one type.
  Tensors alike(int first = 0, int end = INT32_MAX);
  Tensor with_rank(int input, int rank);
  Tensor with_rank_at_least(int input, int rank);
  /// An input of one element, without axes.
  Tensor scalar(int input);
  /// An input with halves as float32, and the way back to the type of input 0.
  Tensor wide(int input);
  Tensor narrowed(const Tensor& result);
  const Tensors& sequence(int input);

  // Sizes, which may come from data. The tensors are int64 scalars.

  /// The elements of an integer input. If it has a run-time length, that must be `expected`.
  Tensors scalars(int input, std::optional<std::size_t> expected = std::nullopt);
  std::optional<Size> known_size(const Tensor& count);
  /// One that is known may have any sign. For any other, a call fails unless it lies between 0 and
  /// `most`, which spares it a room.
  Size size(const Tensor& count, const std::optional<Size>& most = std::nullopt);
  Size size(int input) { return size(ir::cast(scalar(input), int64)); }
  Shape sizes(int input, std::optional<std::size_t> expected = std::nullopt);
  Size at_least_zero(const Tensor& count) { return data_sizes().at_least_zero(count); }
  DataSizes& data_sizes();
  Broadcaster& broadcaster();
  /// The tensors, ready for Croton to broadcast all but their last `kept` axes together.
  Tensors broadcast(Tensors tensors, int kept = 0);
  /// Makes the node's results depend on the effect.
  void require(const Tensor& effect);
  const Tensors& effects() const { return effects_; }
  /// See Guesses.
  bool guesses_contrary(int question = 0);

  // Values that decide a rank or an attribute. The node is refused unless they are known.

  Array fixed(const Tensor& x);
  Shape fixed_sizes(int input);
  Integers fixed_integers(int input);
  std::int64_t fixed_integer(int input);
  Reals fixed_reals(int input);
  double fixed_real(int input);
  std::int64_t fixed(const Size& size);
  /// Whether `fixed` would succeed.
  bool is_fixed(const Tensor& x);
  /// Null unless the tensor is known whatever the shared values hold.
  const Known* known(const Tensor& x);
  /// A list that older opsets give as an attribute, and newer ones as an input.
  std::optional<Shape> list(const char* attribute, int input);
  /// The same, for one that may come from data.
  Tensors scalars(const char* attribute, int input, std::optional<std::size_t> expected);

  // Attributes. One without a default is required.

  bool has_attribute(std::string_view name) const { return attributes_.contains(name); }
  template <class T>
  const T& attribute(std::string_view name) {
    const T* found = std::get_if<T>(&find(name).value);
    if (found == nullptr) damaged("has an attribute " + quote(name) + " of the wrong type");
    return *found;
  }
  template <class T>
  T attribute(std::string_view name, const T& otherwise) {
    return has_attribute(name) ? attribute<T>(name) : otherwise;
  }
  std::int64_t integer(std::string_view name) { return attribute<std::int64_t>(name); }
  std::int64_t integer(std::string_view name, std::int64_t otherwise) {
    return attribute(name, otherwise);
  }
  std::int64_t positive(std::string_view name);
  bool flag(std::string_view name, bool otherwise = false) {
    return integer(name, otherwise ? 1 : 0) != 0;
  }
  double real(std::string_view name, float otherwise) { return attribute<double>(name, otherwise); }
  /// One of `choices`, by default the first.
  std::string choice(std::string_view name, std::initializer_list<std::string_view> choices);
  int axis(std::int64_t otherwise, int rank);
  DType dtype(std::string_view name, std::optional<DType> otherwise = std::nullopt);
  void ignore(std::initializer_list<std::string_view> names);
  const AttributeMap& attributes() const { return attributes_; }

  /// Translates the graph in an attribute, on these inputs.
  Values run(std::string_view name, const Values& inputs);
  const Graph& graph(std::string_view name) {
    return *attribute<std::shared_ptr<const Graph>>(name);
  }
  /// Translates another operator, with this node's attributes, on these inputs.
  Values translate_as(std::string_view op, Values inputs);
  /// A constant that `make` derives from `source`. Nodes that name the same `way` share it.
  Tensor rearranged(const Array& source, const std::string& way,
                    const std::function<Array()>& make);
  /// The first, or the second if the first is refused. If both are, the first refusal counts.
  Values either(const std::function<Values()>& first, const std::function<Values()>& second);
  /// For a translation whose number of nodes the model chooses.
  void spend(std::int64_t nodes);
  /// The backend refuses what cannot be compared with other runtimes' results.
  bool is_for_backend() const;

  /// Refuses the node for any attribute or input that was not read.
  void require_all_heeded() const;
  [[noreturn]] void damaged(const std::string& problem) const;

 private:
  const Attribute& find(std::string_view name);
  const Known& decided(const Tensor& x);

  Importer& importer_;
  const Scope& scope_;
  const Node& node_;
  Values inputs_;
  std::vector<bool> unread_inputs_;
  AttributeMap attributes_;
  AttributeMap unread_attributes_;
  Tensors effects_;
};

/// "Conv 'name'", or its first output's name if it has none.
std::string title_of(const Node& node);
int checked_axis(std::int64_t axis, int rank);
/// Keeps their order, and refuses repeats.
std::vector<int> checked_axes(const Integers& axes, int rank);
/// The value of a constant or an initialiser.
Value constant_value(const Data& data);

/// One row of the table of operators.
struct Operator {
  /// With its domain and a dot before it, unless it is a standard one.
  std::string_view name;
  /// The oldest opset whose meaning `translate` has.
  int since = 1;
  Values (*translate)(Call&) = nullptr;
  /// For the manual: what is refused, and which inputs must be known at import.
  std::string_view note;
};
using Operators = std::span<const Operator>;

Operators branch_operators();
Operators elementwise_operators();
Operators indexing_operators();
Operators loop_operators();
Operators network_operators();
Operators normalization_operators();
Operators packed_weight_operators();
Operators quantized_layer_operators();
Operators quantized_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resampling_operators();
Operators sequence_operators();
Operators shape_operators();
Operators signal_operators();
Operators spatial_operators();

const std::map<std::string_view, const Operator*>& all_operators();

}  // namespace croton::onnx
