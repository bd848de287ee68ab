#pragma once

#include <string_view>

#include "ir/node.hpp"
#include "ir/routine.hpp"
#include "ir/signature.hpp"

namespace croton::ir {

using Arrays = std::vector<Array>;

/// What a primitive's plain evaluation works from.
struct Evaluation {
  const Node& node;
  const Arrays& inputs;
  SizeMap& sizes;

  /// Uninitialised room for a result.
  Array result(int index = 0) const;
};

/// Why a cotangent may hold zeros that must stay zero when multiplied by infinity or NaN.
enum class Zeros : std::uint8_t {
  none,
  /// Elements that the result does not use, as after a slice. They survive singular derivatives.
  unused,
  /// Elements that `where` masked. They survive every product.
  masked,
};

/// What a reverse rule works from.
struct Reverse {
  const Node& node;
  Tensors outputs;
  /// One per output. With several outputs, an undefined one stands for zero.
  Tensors cotangents;
  /// Which inputs need a cotangent. Any other may be left undefined, as may one that is zero.
  std::vector<bool> wanted;
  /// What the cotangents hold. A rule that makes such zeros raises it, for its results.
  Zeros zeros = Zeros::none;
  /// None, or one per output. If defined, it is like the cotangent, but 0 only where that has no
  /// part in the result, and not where it is 0 by chance.
  Tensors usages;
  /// Whether the cotangent has just come through a slope that may be infinite, as a root's is at 0.
  bool is_steep = false;
  /// Whether it has just come through a function that levels off, on an operand that may be
  /// infinite.
  bool is_flattened = false;
  /// Set by a rule that differentiates a body, if it was given usages: those of the inputs, and
  /// whether their cotangents are steep.
  Tensors input_usages;
  bool leaves_steep = false;

  const Tensor& input(int index = 0) const { return node.inputs[index]; }
  const Tensor& output(int index = 0) const { return outputs[index]; }
  /// Zeros in place of an undefined one.
  Tensor cotangent(int index = 0) const;
  /// The cotangent itself if no more is known.
  Tensor usage(int index = 0) const;
  void raise_zeros(Zeros level) { zeros = std::max(zeros, level); }
};

/// What a batching rule works from. A batched tensor has one more axis, of `size`, in front.
struct Batch {
  const Node& node;
  /// At least one is batched.
  Tensors inputs;
  Size size;

  bool is_batched(int index) const { return inputs[index].ndim() > node.inputs[index].ndim(); }
  /// The input, broadcast if it is not batched.
  Tensor batched(int index = 0) const;
  Tensors all_batched() const;
  /// The shape of a batched result.
  Shape shape(int index = 0) const { return joined({size}, node.types[index].shape); }
};

/// Everything that Croton knows about one kind of node.
struct Primitive {
  std::string_view name;
  Op op;
  /// The oracle for generated code: short, plain and slow. Null if `decompose` serves.
  Arrays (*evaluate)(const Evaluation&) = nullptr;
  /// One cotangent per input, built from differentiable nodes. Without it the decomposition is
  /// differentiated, and with neither the derivative is zero.
  Tensors (*reverse)(Reverse&) = nullptr;
  /// The results, batched unless they are the same for the whole batch. Without it, or if it gives
  /// none, the decomposition is batched; with neither, the node runs in a loop.
  Tensors (*batch)(const Batch&) = nullptr;
  /// The same results from simpler nodes. Any size requirement that it makes is dropped.
  Tensors (*decompose)(const Tensors& inputs, const Attributes& attributes) = nullptr;
  /// Rebuilds its typed attributes from a saved file's fields. Null if it has none.
  Typed::Reader read = nullptr;
  /// For a routine, or a composite on a batch of matrices: the types of its inputs and results.
  Signature signature;
  /// For any other composite: whether a node's inputs, attributes and results go together.
  bool (*fits)(const Node&) = nullptr;
  /// For one whose first result may overflow long before its logarithm does: its sign, and the
  /// logarithm of its absolute value.
  Tensors (*signed_logarithm)(const Node&) = nullptr;
  Routine routine;
};

/// The results of a composite, whose types come from its decomposition.
Tensors make_composite(const Primitive& primitive, const Tensors& inputs, Attributes attributes);

/// A batching rule that gives the node its batched inputs, with every axis among its attributes
/// raised by 1.
Tensors batch_by_shifting_axes(const Batch& batch);

/// Lets saved files hold these primitives. One stands beside their definitions.
struct Savable {
  Savable(std::initializer_list<const Primitive*> primitives);
};
/// Null unless a primitive of that name is savable.
const Primitive* find_primitive(std::string_view name);

}  // namespace croton::ir
