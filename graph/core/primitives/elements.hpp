#pragma once

// Element-by-element access, which the plain evaluations share.

#include "ir/primitive.hpp"
#include "scalar/scalar_op.hpp"
#include "values/extents.hpp"

namespace croton::ir {

/// Where each index of a shape lies in an array.
struct Placement {
  std::int64_t start = 0;
  runtime::Extents strides;
};

// The step of a view may be of any length if it is never taken.
inline std::int64_t wrapping_product(std::uint64_t a, std::uint64_t b) {
  return static_cast<std::int64_t>(a * b);
}
inline std::int64_t wrapping_sum(std::uint64_t a, std::uint64_t b) {
  return static_cast<std::int64_t>(a + b);
}

/// Copies one element, or combines it with the one that is there.
void put_element(const Array& to, std::int64_t at, const Array& from, std::int64_t source,
                 const ScalarOp* combine = nullptr);
/// The result of a view, whose elements lie in its input as `placement` says.
Arrays read_placed(const Evaluation& evaluation, const Placement& placement);
/// Puts all of `from` into `to`, as `placement` says.
void write_placed(const Array& to, const Placement& placement, const Array& from,
                  const ScalarOp* combine = nullptr);
/// The placement of the region of a slice or an insert, in its first input.
Placement place_region(const Evaluation& evaluation);

}  // namespace croton::ir
