#include "primitives/elements.hpp"

#include <array>
#include <cstring>

namespace croton::ir {
namespace {

/// A graph from a file may claim any place. Arithmetic on sizes refuses to overflow.
void require_inside(const Array& array, const Placement& placement, const runtime::Extents& shape) {
  if (runtime::element_count(shape) == 0) return;
  Size lowest = placement.start;
  Size highest = placement.start;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    Size& end = placement.strides[axis] < 0 ? lowest : highest;
    end = end + Size(placement.strides[axis]) * (shape[axis] - 1);
  }
  if (lowest.value() < 0 || highest.value() >= array.size())
    fail<IndexError>("a view reaches outside an array of shape {}",
                     runtime::describe(array.shape()));
}

}  // namespace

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
  require_inside(evaluation.inputs[0], placement, result.shape());
  for (runtime::Odometer at(result.shape()); !at.done(); at.advance()) {
    put_element(result, at.position(), evaluation.inputs[0],
                placement.start + at.offset(placement.strides));
  }
  return {result};
}

void write_placed(const Array& to, const Placement& placement, const Array& from,
                  const ScalarOp* combine) {
  require_inside(to, placement, from.shape());
  for (runtime::Odometer at(from.shape()); !at.done(); at.advance()) {
    put_element(to, placement.start + at.offset(placement.strides), from, at.position(), combine);
  }
}

Placement place_region(const Evaluation& evaluation) {
  const auto& [starts, steps] = evaluation.node.get<Spacing>();
  Placement placement{0, runtime::dense_strides(evaluation.inputs[0].shape())};
  for (std::size_t axis = 0; axis < placement.strides.size(); ++axis) {
    placement.start = wrapping_sum(
        placement.start,
        wrapping_product(value_of(starts[axis], evaluation.sizes), placement.strides[axis]));
    placement.strides[axis] = wrapping_product(placement.strides[axis], steps[axis]);
  }
  return placement;
}

}  // namespace croton::ir
