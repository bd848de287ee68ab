// Reading and writing evenly spaced parts of a tensor: slice and insert, each the other's reverse.

#include "ir/build.hpp"
#include "primitives/core.hpp"
#include "primitives/elements.hpp"

namespace croton::ir {
namespace {

Tensors reverse_slice(Reverse& reverse) {
  reverse.raise_zeros(Zeros::unused);
  return {insert(zeros_of(type_of(reverse.input())), reverse.cotangent(), region_of(reverse.node),
                 &kAdd)};
}

Arrays evaluate_insert(const Evaluation& evaluation) {
  const Array result = evaluation.inputs[0].copy();
  write_placed(result, place_region(evaluation), evaluation.inputs[1],
               evaluation.node.attributes.scalar);
  return {result};
}

Tensors reverse_insert(Reverse& reverse) {
  const Region region = region_of(reverse.node);
  Tensor to_base = reverse.cotangent();
  if (reverse.node.attributes.scalar == nullptr && reverse.wanted[0]) {
    to_base = insert(to_base, zeros_of(type_of(reverse.input(1))), region);
    reverse.raise_zeros(Zeros::masked);
  }
  return {to_base, slice(reverse.cotangent(), region)};
}

bool is_whole(const Region& region, const Shape& shape) {
  return region.shape == shape &&
         std::ranges::all_of(region.starts, [](const Size& start) { return start == 0; }) &&
         std::ranges::all_of(region.steps, [](std::int64_t step) { return step == 1; });
}

}  // namespace

const Primitive kSlice{
    .name = "slice",
    .op = Op::slice,
    .evaluate = [](const Evaluation& e) { return read_placed(e, place_region(e)); },
    .reverse = reverse_slice,
    .batch = [](const Batch& b) -> Tensors {
      return {slice(b.batched(), region_of(b.node).batched(b.size))};
    },
    .read = Typed::read<Spacing>};

const Primitive kInsert{
    .name = "insert",
    .op = Op::insert,
    .evaluate = evaluate_insert,
    .reverse = reverse_insert,
    .batch = [](const Batch& b) -> Tensors {
      return {insert(b.batched(0), b.batched(1), region_of(b.node).batched(b.size),
                     b.node.attributes.scalar)};
    },
    .read = Typed::read<Spacing>};
const Savable kSavable{&kSlice, &kInsert};

Region Region::whole(const Shape& shape) {
  return {Shape(shape.size(), 0), std::vector<std::int64_t>(shape.size(), 1), shape};
}

Region Region::along(const Shape& shape, int axis, Size start, Size count, std::int64_t step) {
  Region region = whole(shape);
  region.starts[axis] = std::move(start);
  region.steps[axis] = step;
  region.shape[axis] = std::move(count);
  return region;
}

Region Region::batched(const Size& size) const {
  return {joined({0}, starts), joined({1}, steps), joined({size}, shape)};
}

Region region_of(const Node& node) {
  const auto& [starts, steps] = node.get<Spacing>();
  return {starts, steps, node.op == Op::slice ? node.types[0].shape : node.inputs[1].shape()};
}

Tensor slice(const Tensor& x, Region region) {
  if (is_whole(region, x.shape())) return x;
  return make_node(kSlice, {x}, {Spacing{std::move(region.starts), std::move(region.steps)}},
                   {x.dtype(), std::move(region.shape)});
}

Tensor insert(const Tensor& base, const Tensor& values, Region region, const ScalarOp* combine) {
  if (combine != nullptr && is_whole(region, base.shape())) return map(*combine, {base, values});
  return make_node(kInsert, {base, values},
                   {Spacing{std::move(region.starts), std::move(region.steps)}, combine},
                   type_of(base));
}

}  // namespace croton::ir
