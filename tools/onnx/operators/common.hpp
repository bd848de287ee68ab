#pragma once

// What the files of operators share.

#include <cmath>

#include "croton/croton.hpp"
#include "functions/arguments.hpp"
#include "import/call.hpp"

namespace croton::onnx {

using functions::slice_axis;

inline std::vector<int> fixed_axes(Call& call, const Shape& axes, int rank) {
  Integers integers;
  for (const Size& axis : axes) integers.push_back(call.fixed(axis));
  return checked_axes(integers, rank);
}

/// A vector, shaped to broadcast along one axis of a tensor of that rank.
inline Tensor along(const Tensor& vector, int axis, int rank) {
  Shape shape(rank, 1);
  shape.at(axis) = vector.size();
  return ir::reshape(vector, shape);
}

inline Tensor per_channel(const Tensor& vector, const Tensor& x) {
  functions::require_rank_at_least(x, 2);
  return along(vector, 1, x.ndim());
}

template <class List>
void require_length(const List& list, std::size_t length, const char* name) {
  if (list.size() != length)
    ir::fail<ShapeError>("{} must have {} entries, not {}", name, length, list.size());
}

inline Tensor truth_of(const Value& value) {
  return ir::cast(reshape(tensors_of({value})[0], {}), bool_);
}

inline bool fixed_truth(Call& call, const Tensor& test) {
  return call.fixed(test).values<bool>()[0];
}

inline std::optional<bool> known_truth(Call& call, const Tensor& test) {
  const Known* known = call.known(test);
  if (known == nullptr || !known->is_numeric()) return std::nullopt;
  return known->array.values<bool>()[0];
}

/// The tensors of a sequence, along a new first axis.
Tensor stacked_items(Call& call, const Value& sequence);

/// Conv, for any operands: the quantised convolutions have the same attributes.
Tensor convolve(Call& call, const Tensor& x, const Tensor& kernel);

}  // namespace croton::onnx
