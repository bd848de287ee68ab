// Reading and writing at indices that are data: gather and scatter, each the other's reverse.

#include <functional>

#include "control/buffers.hpp"
#include "croton/operators.hpp"
#include "ir/coerce.hpp"
#include "primitives/core.hpp"
#include "primitives/elements.hpp"

namespace croton::ir {
namespace {

Arrays evaluate_checked_index(const Evaluation& evaluation) {
  const std::int64_t length = value_of(evaluation.node.get<OneSize>().size, evaluation.sizes);
  const Array result = evaluation.inputs[0].copy();
  for (std::int64_t& index : result.values<std::int64_t>()) {
    if (index < -length || index >= length) raise_failure(evaluation.node, index, length);
    if (index < 0) index += length;
  }
  return {result};
}

/// Calls `visit(position among the picked elements, position in the table)`, in order.
void for_each_picked(const Array& table, const Arrays& indices,
                     const std::function<void(std::int64_t, std::int64_t)>& visit) {
  const runtime::Extents strides = runtime::dense_strides(table.shape());
  const std::int64_t run = strides[indices.size() - 1];
  for (std::int64_t i = 0; i < indices[0].size(); ++i) {
    std::int64_t start = 0;
    for (std::size_t axis = 0; axis < indices.size(); ++axis) {
      const std::int64_t index = indices[axis].values<std::int64_t>()[i];
      // A graph from a file may lack its checked_index.
      if (run > 0 && (index < 0 || index >= table.shape()[axis]))
        fail<IndexError>("index {} is out of range for an axis of size {}", index,
                         table.shape()[axis]);
      start += run > 0 ? index * strides[axis] : 0;
    }
    for (std::int64_t k = 0; k < run; ++k) visit(i * run + k, start + k);
  }
}

Arrays evaluate_gather(const Evaluation& evaluation) {
  const Array& table = evaluation.inputs[0];
  const Array result = evaluation.result();
  for_each_picked(table, part(evaluation.inputs, 1), [&](std::int64_t picked, std::int64_t at) {
    put_element(result, picked, table, at);
  });
  return {result};
}

Arrays evaluate_scatter(const Evaluation& evaluation) {
  const Array result = evaluation.inputs[0].copy();
  for_each_picked(result, part(evaluation.inputs, 2), [&](std::int64_t picked, std::int64_t at) {
    put_element(result, at, evaluation.inputs[1], picked, evaluation.node.attributes.scalar);
  });
  return {result};
}

Tensors reverse_gather(Reverse& reverse) {
  // As for `where`: indices often choose the elements that are finite.
  reverse.raise_zeros(Zeros::masked);
  return {scatter(zeros_of(type_of(reverse.input())), reverse.cotangent(),
                  part(reverse.node.inputs, 1), &kAdd)};
}

Tensor turns_of(const Tensors& indices) {
  return reshape(iota({indices[0].size()}), indices[0].shape());
}

/// Which of the values are the last to be written to their place.
Tensor written_last(const Tensor& base, const Tensor& values, const Tensors& indices) {
  const Tensor last = last_at_same_place(base.shape(), indices) == turns_of(indices);
  return broadcast(last, values.shape(), axis_range(last.ndim()));
}

Tensor combined_by_place(const ScalarOp& op, const Shape& shape, const Tensor& values,
                         const Tensors& indices) {
  if (indices[0].size() == 1) return values;
  const bool are_few = is_small_part(values.shape(), shape);
  const Tensors places = are_few ? Tensors{last_at_same_place(shape, indices)} : indices;
  const Shape rows = are_few ? joined({indices[0].size()}, part(shape, indices.size())) : shape;
  const Tensor none = literal(identity_of(op, values.dtype()), values.dtype());
  return gather(scatter(broadcast(none, rows), values, places, &op), places);
}

Tensors reverse_scatter(Reverse& reverse) {
  const ScalarOp* combine = reverse.node.attributes.scalar;
  const Tensor& base = reverse.input(0);
  const Tensor& values = reverse.input(1);
  const Tensors indices = part(reverse.node.inputs, 2);
  const Tensor cotangent = reverse.cotangent();
  if (combine == &kAdd) return {cotangent, gather(cotangent, indices)};
  if (combine == nullptr) {
    reverse.raise_zeros(Zeros::masked);
    return {scatter(cotangent, zeros_of(type_of(values)), indices),
            where(written_last(base, values, indices), gather(cotangent, indices), 0)};
  }
  const Tensor before = gather(base, indices);
  // Not from the node's output: a loop may store that, and round the values otherwise next time.
  const Tensor result =
      map(*combine, {before, combined_by_place(*combine, base.shape(), values, indices)});
  const Tensor base_wins = (before == result) | (before != before);
  const Tensor value_wins = (values == result) | (values != values);
  const Tensor winners = cast(base_wins, base.dtype()) +
                         totals_by_place(base.shape(), cast(value_wins, base.dtype()), indices);
  const Tensor share = gather(cotangent, indices) / winners;
  reverse.raise_zeros(Zeros::unused);
  const Tensor to_base = where(base_wins, share, 0);
  return {scatter(cotangent, to_base, indices), where(value_wins, share, 0)};
}

/// The batched indices from input `first` on, after one that picks each item's own table.
Tensors indices_per_item(const Batch& batch, int first) {
  const Tensors indices = part(batch.all_batched(), first);
  return joined({iota(indices[0].shape())}, indices);
}

Tensors batch_gather(const Batch& batch) {
  if (!batch.is_batched(0)) return {gather(batch.inputs[0], part(batch.all_batched(), 1))};
  return {gather(batch.inputs[0], indices_per_item(batch, 1))};
}

Tensors batch_scatter(const Batch& batch) {
  return {scatter(batch.batched(0), batch.batched(1), indices_per_item(batch, 2),
                  batch.node.attributes.scalar)};
}

}  // namespace

const Primitive kCheckedIndex{.name = "checked_index",
                              .op = Op::checked_index,
                              .evaluate = evaluate_checked_index,
                              .batch = batch_by_shifting_axes,
                              .read = Typed::read<OneSize>};
const Primitive kGather{"gather", Op::gather, evaluate_gather, reverse_gather, batch_gather};
const Primitive kScatter{"scatter", Op::scatter, evaluate_scatter, reverse_scatter, batch_scatter};
const Savable kSavable{&kCheckedIndex, &kGather, &kScatter};

Tensor checked_index(const Tensor& index, const Size& length) {
  const Tensor wide = saturated_int64(index);
  return make_node(kCheckedIndex, {wide}, {OneSize{length}}, type_of(wide));
}

Tensor gather(const Tensor& x, const Tensors& indices) {
  if (indices.empty()) return x;
  return make_node(kGather, joined({x}, indices), {},
                   {x.dtype(), joined(indices[0].shape(), part(x.shape(), indices.size()))});
}

Tensor scatter(const Tensor& base, const Tensor& values, const Tensors& indices,
               const ScalarOp* combine) {
  if (indices.empty()) return combine != nullptr ? map(*combine, {base, values}) : values;
  return make_node(kScatter, joined({base, values}, indices), {.scalar = combine}, type_of(base));
}

Tensor last_at_same_place(const Shape& shape, const Tensors& indices) {
  if (indices[0].size() == 1) return zeros_of(type_of(indices[0]));
  // The plan fills no more of the zeros than is read.
  const Tensor places = zeros_of({int64, part(shape, 0, indices.size())});
  return gather(scatter(places, turns_of(indices), indices), indices);
}

Tensor totals_by_place(const Shape& shape, const Tensor& values, const Tensors& indices) {
  return combined_by_place(kAdd, shape, values, indices);
}

}  // namespace croton::ir
