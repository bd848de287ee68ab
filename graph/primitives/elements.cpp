#include "primitives/elements.hpp"

#include <array>
#include <cstring>

namespace croton::ir {

void put_element(const Array& to, std::int64_t at, const Array& from, std::int64_t source,
                 const ScalarOp* combine) {
  if (combine == nullptr) {
    const auto bytes = static_cast<std::int64_t>(itemsize(to.dtype()));
    std::memcpy(static_cast<char*>(to.data()) + at * bytes,
                static_cast<const char*>(from.data()) + source * bytes, bytes);
    return;
  }
  const std::array operands{runtime::load(to, at), runtime::load(from, source)};
  runtime::store(to, at, evaluate(*combine, operands, to.dtype(), to.dtype()));
}

Arrays read_placed(const Evaluation& evaluation, const Placement& placement) {
  const Array result = evaluation.result();
  for (runtime::Odometer at(result.shape()); !at.done(); at.advance()) {
    put_element(result, at.position(), evaluation.inputs[0],
                placement.start + at.offset(placement.strides));
  }
  return {result};
}

void write_placed(const Array& to, const Placement& placement, const Array& from,
                  const ScalarOp* combine) {
  for (runtime::Odometer at(from.shape()); !at.done(); at.advance()) {
    put_element(to, placement.start + at.offset(placement.strides), from, at.position(), combine);
  }
}

Placement place_region(const Evaluation& evaluation) {
  const Attributes& attributes = evaluation.node.attributes;
  Placement placement{0, runtime::dense_strides(evaluation.inputs[0].shape())};
  for (std::size_t axis = 0; axis < placement.strides.size(); ++axis) {
    placement.start += value_of(attributes.sizes[axis], evaluation.sizes) * placement.strides[axis];
    placement.strides[axis] *= attributes.integers[axis];
  }
  return placement;
}

}  // namespace croton::ir
