#include "ir/build.hpp"
#include "primitives/core.hpp"
#include "primitives/elements.hpp"

namespace croton::ir {
namespace {

Arrays evaluate_concatenate(const Evaluation& evaluation) {
  const int axis = evaluation.node.get<OneAxis>().axis;
  const Array result = evaluation.result();
  Placement placement{0, runtime::dense_strides(result.shape())};
  for (const Array& input : evaluation.inputs) {
    write_placed(result, placement, input);
    placement.start += input.shape()[axis] * placement.strides[axis];
  }
  return {result};
}

Tensors reverse_concatenate(Reverse& reverse) {
  const int axis = reverse.node.get<OneAxis>().axis;
  Tensors cotangents;
  Size start = 0;
  for (const Tensor& input : reverse.node.inputs) {
    const Size& count = input.shape()[axis];
    cotangents.push_back(
        slice(reverse.cotangent(), Region::along(input.shape(), axis, start, count)));
    start = start + count;
  }
  return cotangents;
}

}  // namespace

const Primitive kConcatenate{.name = "concatenate",
                             .op = Op::concatenate,
                             .evaluate = evaluate_concatenate,
                             .reverse = reverse_concatenate,
                             .batch = batch_by_shifting_axes,
                             .read = Typed::read<OneAxis>};
const Savable kSavable{&kConcatenate};

Tensor concatenate(const Tensors& parts, int axis) {
  if (parts.size() == 1) return parts[0];
  Type type = type_of(parts[0]);
  type.shape[axis] = 0;
  for (const Tensor& part : parts) type.shape[axis] = type.shape[axis] + part.shape()[axis];
  return make_node(kConcatenate, parts, {OneAxis{axis}}, std::move(type));
}

}  // namespace croton::ir
