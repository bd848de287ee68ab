#include "linalg/matrices.hpp"

namespace croton::linalg {

DType answer_type(const Tensors& operands) { return ir::quotient_type(ir::common_type(operands)); }

Tensor as_matrices(const Tensor& x, DType answer) {
  functions::require_rank_at_least(x, 2);
  return ir::convert(x, ir::working_type(answer));
}

Tensor as_right_side(const Tensor& b, const Tensor& a, DType answer) {
  functions::require_rank_at_least(b, 1);
  const Tensor right = as_matrices(b.ndim() == 1 ? per_row(b) : b, answer);
  return functions::with_size(
      right, right.ndim() - 2, a.shape(-2),
      fmt::format("cannot solve {} for {}", ir::describe(a.shape()), ir::describe(b.shape())));
}

Tensor squared_off(const Tensor& x) {
  functions::require_rank_at_least(x, 2);
  const Size& side = functions::plainer(x.shape(-2), x.shape(-1));
  return ir::conform(x, ir::joined(batch_of(x), {side, side}),
                     fmt::format("needs square matrices, not {}", ir::describe(x.shape())));
}

Tensor with_batch(const Tensor& x, const Shape& batch) {
  return ir::stretch(x, ir::joined(batch, {x.shape(-2), x.shape(-1)}));
}

Tensor distance_above(const Size& rows, const Size& columns) {
  return ir::iota({rows, columns}, 1) - ir::iota({rows, columns}, 0);
}

Tensor identity_like(const Tensor& x) {
  return ir::stretch(ir::cast(distance_above(x.shape(-2), x.shape(-1)) == 0, x.dtype()), x.shape());
}

Tensor largest_magnitude(const Tensor& x, int rank) {
  return ir::reduce(ir::kMaximum, abs(x), ir::axis_range(x.ndim() - rank, x.ndim()));
}

Tensor fold_complement(const Tensor& q, const Tensor& cotangent, const Size& count) {
  if (q.shape(-1) == count) return cotangent;
  const Tensor leak = matmul(transposed(columns_from(cotangent, count)), columns_before(q, count));
  return columns_before(cotangent, count) - matmul(columns_from(q, count), leak);
}

Tensors keep_zeros(const ir::Reverse& reverse, Tensors gradients) {
  const int batch_rank = routines::batch_rank_of(reverse.node);
  Tensor used = Operand(false);
  for (const Tensor& cotangent : reverse.cotangents) {
    if (!cotangent.defined()) continue;
    used = used | any(cotangent != 0, {.axis = ir::axis_range(batch_rank, cotangent.ndim())});
  }
  for (Tensor& gradient : gradients) {
    if (!gradient.defined()) continue;
    const Tensor per_item = expand_dims(used, ir::axis_range(batch_rank - gradient.ndim(), 0));
    gradient = where(isnan(gradient) & ~per_item, 0, gradient);
  }
  return gradients;
}

}  // namespace croton::linalg
