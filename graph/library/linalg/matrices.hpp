#pragma once

// What the linear algebra's functions and rules share.

#include "croton/elementwise.hpp"
#include "croton/linalg.hpp"
#include "croton/reductions.hpp"
#include "functions/arguments.hpp"
#include "routines/routine.hpp"

namespace croton::linalg {

/// The type of the results for these operands.
DType answer_type(const Tensors& operands);
/// A user's argument as a batch of matrices, in float32 or float64 to suit the answer's type.
Tensor as_matrices(const Tensor& x, DType answer);
/// The same for a right-hand side, which must have as many rows as `a`. A vector becomes a column.
Tensor as_right_side(const Tensor& b, const Tensor& a, DType answer);
/// `x`, whose matrices are required to be square.
Tensor squared_off(const Tensor& x);

inline Shape batch_of(const Tensor& x) { return ir::part(x.shape(), 0, x.ndim() - 2); }
/// The matrices of `x`, repeated as broadcasting would.
Tensor with_batch(const Tensor& x, const Shape& batch);
inline Tensor transposed(const Tensor& x) { return matrix_transpose(x); }
inline Tensor symmetrised(const Tensor& x) { return (x + transposed(x)) / 2; }
/// Each matrix's column numbers minus its row numbers: 0 on the diagonal.
Tensor distance_above(const Size& rows, const Size& columns);
/// Identity matrices in the shape and type of `x`.
Tensor identity_like(const Tensor& x);

// These give a batch of numbers or of vectors the axes to broadcast against matrices.
inline Tensor per_matrix(const Tensor& x) { return expand_dims(x, {-2, -1}); }
inline Tensor per_row(const Tensor& x) { return expand_dims(x, -1); }
inline Tensor per_column(const Tensor& x) { return expand_dims(x, -2); }

/// The columns of a matrix before, and from, a position.
inline Tensor columns_before(const Tensor& x, const Size& end) {
  return functions::slice_axis(x, x.ndim() - 1, 0, end);
}
inline Tensor columns_from(const Tensor& x, const Size& begin) {
  return functions::slice_axis(x, x.ndim() - 1, begin, x.shape(-1) - begin);
}

/// The greatest absolute value over the last `rank` axes, which is minus infinity for none.
Tensor largest_magnitude(const Tensor& x, int rank);

/// The routine's results: the factors and the swaps. They have no derivatives.
Tensors lu_of(const Tensor& x);

/// The cotangent of an orthogonal matrix's first `count` columns, given that of all. The others are
/// not unique, and are taken to move no more than they must to stay orthogonal.
Tensor fold_complement(const Tensor& q, const Tensor& cotangent, const Size& count);

/// Clears the NaN that a matrix with no answer would get although its results were not used.
Tensors keep_zeros(const ir::Reverse& reverse, Tensors gradients);

template <Tensors (*Rule)(ir::Reverse&)>
Tensors keeping_zeros(ir::Reverse& reverse) {
  return reverse.zeros == ir::Zeros::none ? Rule(reverse) : keep_zeros(reverse, Rule(reverse));
}

/// The most that the lesser side of the first input's matrices can be.
inline Size shorter_side(const ir::Node& node) {
  return minimum(ir::upper_bound(node.inputs[0].shape(-2)),
                 ir::upper_bound(node.inputs[0].shape(-1)));
}

/// The scratch of a routine that substitutes.
inline Size one_column(const ir::Node& node) {
  return routines::bytes_of(node, node.inputs[0].shape(-1));
}

inline Size no_scratch(const ir::Node& /*node*/) { return 0; }

// Where blocked forms take over. Each threshold is where they measured no slower in either type.

/// For square matrices with a side above `kSide`.
template <int kSide>
Size side_beyond(const ir::Node& node) {
  return node.inputs[0].shape(-1) - kSide;
}

/// For matrices that take more work than such a square, unless a side is too short to fill tiles.
inline Size work_beyond(const ir::Node& node, std::int64_t side, std::int64_t too_short) {
  const Size &rows = node.inputs[0].shape(-2), &columns = node.inputs[0].shape(-1);
  const Size shorter = minimum(rows, columns);
  return minimum(rows * columns * minimum(shorter, side) - side * side * side, shorter - too_short);
}

/// The elements that blocked_reflection.inc needs to apply `count` reflections to so many rows, and
/// enough more to round a routine's arrays up to cache lines.
inline Size spare_for(const Size& count, const Size& rows) {
  const Size block = minimum(count, 64);
  return 2 * block * (block + rows) + 256;
}

/// Fills in what most composites have in common.
constexpr ir::Primitive composite(ir::Primitive record) {
  record.op = ir::Op::composite;
  if (record.batch == nullptr) record.batch = ir::batch_by_shifting_axes;
  return record;
}

using routines::Launcher;

extern const ir::Primitive kDet;

}  // namespace croton::linalg
