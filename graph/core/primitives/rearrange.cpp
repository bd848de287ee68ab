// Views that show every element of their input: reshape, permute and broadcast.

#include "ir/build.hpp"
#include "primitives/core.hpp"
#include "primitives/elements.hpp"

namespace croton::ir {
namespace {

Arrays evaluate_permute(const Evaluation& evaluation) {
  const runtime::Extents strides = runtime::dense_strides(evaluation.inputs[0].shape());
  return read_placed(evaluation, {0, picked(strides, axes_of(evaluation.node))});
}

Arrays evaluate_broadcast(const Evaluation& evaluation) {
  const std::vector<int>& axes = axes_of(evaluation.node);
  const runtime::Extents dense = runtime::dense_strides(evaluation.inputs[0].shape());
  runtime::Extents strides(evaluation.node.types[0].shape.size());
  for (std::size_t axis = 0; axis < axes.size(); ++axis) strides[axes[axis]] = dense[axis];
  return read_placed(evaluation, {0, strides});
}

}  // namespace

const Primitive kReshape{
    "reshape", Op::reshape,
    [](const Evaluation& e) -> Arrays {
      return {e.inputs[0].reshape(value_of(e.node.types[0].shape, e.sizes))};
    },
    [](Reverse& r) -> Tensors { return {reshape(r.cotangent(), r.input().shape())}; },
    batch_by_shifting_axes};

const Primitive kPermute{.name = "permute",
                         .op = Op::permute,
                         .evaluate = evaluate_permute,
                         .reverse = [](Reverse& r) -> Tensors {
                           return {permute(r.cotangent(), inverse_order(axes_of(r.node)))};
                         },
                         .batch = [](const Batch& b) -> Tensors {
                           return {permute(b.batched(), with_batch_axis(axes_of(b.node)))};
                         },
                         .read = Typed::read<AxisList>};

const Primitive kBroadcast{
    .name = "broadcast",
    .op = Op::broadcast,
    .evaluate = evaluate_broadcast,
    .reverse = [](Reverse& r) -> Tensors {
      return {reduce(kAdd, r.cotangent(), other_axes(axes_of(r.node), r.output().ndim()))};
    },
    .batch = [](const Batch& b) -> Tensors {
      return {broadcast(b.batched(), b.shape(), with_batch_axis(axes_of(b.node)))};
    },
    .read = Typed::read<AxisList>};
const Savable kSavable{&kReshape, &kPermute, &kBroadcast};

Tensor reshape(const Tensor& x, Shape shape) {
  if (x.shape() == shape) return x;
  return make_node(kReshape, {x}, {}, {x.dtype(), std::move(shape)});
}

Tensor permute(const Tensor& x, std::vector<int> axes) {
  if (std::ranges::is_sorted(axes)) return x;
  Type type{x.dtype(), picked(x.shape(), axes)};
  return make_node(kPermute, {x}, {AxisList{std::move(axes)}}, std::move(type));
}

Tensor move_axis(const Tensor& x, int from, int to) {
  std::vector<int> order = other_axes({from}, x.ndim());
  order.insert(order.begin() + to, from);
  return permute(x, std::move(order));
}

Tensor broadcast(const Tensor& x, Shape shape, std::vector<int> axes) {
  if (x.shape() == shape) return x;
  return make_node(kBroadcast, {x}, {AxisList{std::move(axes)}}, {x.dtype(), std::move(shape)});
}

}  // namespace croton::ir
