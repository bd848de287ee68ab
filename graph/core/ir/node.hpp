#pragma once

#include "croton/tensor.hpp"
#include "ir/attributes.hpp"
#include "ir/origin.hpp"
#include "ir/sizes.hpp"

namespace croton::ir {

struct Primitive;
struct ScalarOp;
struct Walk;

/// The kinds of node. ir/build.hpp says what each computes; here are the attributes that it has.
enum class Op : std::uint8_t {
  input,     // Named
  constant,  // Constant
  shared,    // Storage
  size,      // OneSize
  iota,
  salt,

  map,       // scalar
  reduce,    // scalar, AxisList
  contract,  // scalar: the product; AxisList: the labels of both inputs, then of the result

  reshape,
  permute,    // AxisList: the input axis of each result axis
  broadcast,  // AxisList: the result axis of each input axis
  slice,      // Spacing
  window,     // Sliding

  insert,         // Spacing; scalar: how to combine, or null to overwrite
  concatenate,    // OneAxis
  checked_index,  // OneSize: the axis's length
  gather,
  scatter,  // scalar, as insert

  routine,     // its own
  callback,    // Calling
  composite,   // its own
  custom,      // Passing; bodies: the rule of its derivative
  all_reduce,  // scalar, Turn

  scan,        // Loop; bodies: step
  while_loop,  // bodies: test, step
  cond,        // bodies: if true, if false
  library,     // its own; bodies: the same from generated code, unless the back end has that

  // These give their first input.
  after,
  read,  // Turn

  // Effects: nodes that matter even if no value needs them. Each gives a dummy bool.
  require,  // Requirement
  check,    // Assertion
  print,    // Printing
  measure,  // OneSize: the symbol that it defines
  update,
  barrier,
};

class OpSet {
 public:
  constexpr OpSet(std::initializer_list<Op> ops = {}) {
    for (const Op op : ops) bits_ |= std::uint64_t{1} << static_cast<unsigned>(op);
  }
  constexpr bool meets(OpSet other) const { return (bits_ & other.bits_) != 0; }
  constexpr void add(OpSet other) { bits_ |= other.bits_; }

 private:
  std::uint64_t bits_ = 0;
};

struct Type {
  DType dtype = float64;
  Shape shape;

  bool operator==(const Type&) const = default;
};

/// A closed graph: every value comes from `inputs` or from constants.
struct Graph {
  Tensors inputs;
  Tensors outputs;
  /// Effects to run first, in order. Empty until `function` has taken out the `after` nodes.
  Tensors effects;
  /// Spares later walks, for as long as the effects and outputs are those that it began from.
  std::shared_ptr<const Walk> walk;
};

struct Attributes {
  Typed typed;
  const ScalarOp* scalar = nullptr;
  std::vector<Graph> bodies;
};

/// One immutable operation. Its inputs need no broadcasting or promotion.
struct Node {
  /// Grows with the time of creation, so a node can depend only on smaller ones. Result i has the
  /// number serial + i.
  std::uint64_t serial = 0;
  /// The kinds of this node and of all that it depends on, in bodies too. A pass that finds nothing
  /// for it here need not walk any further.
  OpSet below;
  Tensors inputs;
  Op op = Op::input;
  const Primitive* primitive = nullptr;
  Attributes attributes;
  std::vector<Type> types;
  Origin origin;

  template <class Struct>
  const Struct& get() const {
    return attributes.typed.get<Struct>();
  }

  ~Node();
};

using NodePtr = std::shared_ptr<const Node>;

struct Access {
  static const NodePtr& node(const Tensor& tensor) { return tensor.node_; }
  static int index(const Tensor& tensor) { return tensor.index_; }
  static bool weak(const Tensor& tensor) { return tensor.weak_; }
  static Tensor make(NodePtr node, int index, bool weak) {
    Tensor tensor;
    tensor.node_ = std::move(node);
    tensor.index_ = index;
    tensor.weak_ = weak;
    return tensor;
  }
};

[[noreturn]] void fail_undefined();

inline const NodePtr& pointer_of(const Tensor& tensor) {
  if (!tensor.defined()) fail_undefined();
  return Access::node(tensor);
}
inline const Node& node_of(const Tensor& tensor) { return *pointer_of(tensor); }
inline int index_of(const Tensor& tensor) { return Access::index(tensor); }
inline const Type& type_of(const Tensor& tensor) { return node_of(tensor).types[index_of(tensor)]; }
inline Op op_of(const Tensor& tensor) { return node_of(tensor).op; }
inline Tensor output_of(NodePtr node, int index = 0) {
  return Access::make(std::move(node), index, false);
}
Tensors outputs_of(const NodePtr& node);
std::vector<Type> types_of(const Tensors& tensors);

/// Whether the tensor is a number or a size, which takes the type of what it meets.
inline bool is_weak(const Tensor& tensor) { return Access::weak(tensor); }
inline Tensor with_weakness(const Tensor& tensor, bool weak) {
  return Access::make(pointer_of(tensor), index_of(tensor), weak);
}

constexpr bool is_view(Op op) { return op >= Op::reshape && op <= Op::window; }
constexpr bool is_effect(Op op) { return op >= Op::require; }
constexpr bool is_control_flow(Op op) { return op >= Op::scan && op <= Op::cond; }
/// Whether its bodies are code that runs, unlike the rule of a derivative.
constexpr bool runs_bodies(Op op) { return is_control_flow(op) || op == Op::library; }
inline constexpr OpSet kRunningBodies{Op::scan, Op::while_loop, Op::cond, Op::library};

inline const std::vector<int>& axes_of(const Node& node) { return node.get<AxisList>().axes; }
inline const Array& array_of(const Node& constant) { return constant.get<Constant>().value; }
inline SharedState& state_of(const Node& shared) { return *shared.get<Storage>().state; }
/// All the sizes among the attributes, for a node of any kind.
inline const Shape& sizes_of(const Node& node) { return node.attributes.typed.fields().sizes; }

/// A node with the current origin, and nothing checked or added.
NodePtr new_node(const Primitive& primitive, Tensors inputs, Attributes attributes,
                 std::vector<Type> types);
/// The results of a new node, placed after the measures of any sizes that it introduces. A leaf or
/// an effect takes those as further inputs.
Tensors make_nodes(const Primitive& primitive, Tensors inputs, Attributes attributes,
                   std::vector<Type> types);
Tensor make_node(const Primitive& primitive, Tensors inputs, Attributes attributes, Type type);

/// Smaller than the serial of any node made from now on, and larger than all earlier ones.
std::uint64_t next_serial();

/// "float32[batch, 784]"
std::string describe(const Type& type);
inline std::string describe(const Tensor& tensor) { return describe(type_of(tensor)); }

/// Items [begin, end) of a list.
template <class Item>
std::vector<Item> part(const std::vector<Item>& items, std::size_t begin,
                       std::size_t end = SIZE_MAX) {
  return {items.begin() + begin, items.begin() + std::min(end, items.size())};
}

template <class Item>
std::vector<Item> joined(std::vector<Item> first, const std::vector<Item>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The items at `positions`, in that order.
template <class Item>
std::vector<Item> picked(const std::vector<Item>& items, const std::vector<int>& positions) {
  std::vector<Item> result;
  result.reserve(positions.size());
  for (const int position : positions) result.push_back(items[position]);
  return result;
}

template <class Items, class Item>
bool contains(const Items& items, const Item& item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

}  // namespace croton::ir
