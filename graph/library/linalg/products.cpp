#include "linalg/matrices.hpp"

namespace croton::linalg {

Tensor matrix_power(const Operand& x, std::int64_t n) {
  const ir::PublicCall call("matrix_power", x.site());
  Tensor factor = n < 0 ? inv(x) : squared_off(x);
  Tensor result;
  for (std::int64_t left = n; left != 0; left /= 2) {
    if (left % 2 != 0) result = result.defined() ? matmul(result, factor) : factor;
    factor = matmul(factor, factor);
  }
  return n == 0 ? identity_like(factor) : result;
}

Tensor diagonal(const Operand& x, DiagonalOptions options) {
  const ir::PublicCall call("diagonal", x.site());
  return croton::diagonal(x, {.offset = options.offset, .axis1 = -2, .axis2 = -1});
}

Tensor trace(const Operand& x, TraceOptions options) {
  const ir::PublicCall call("trace", x.site());
  return sum(linalg::diagonal(x, {options.offset}), {.axis = -1, .dtype = options.dtype});
}

Tensor block_diag(const Tensors& blocks, Site site) {
  const ir::PublicCall call("block_diag", site);
  if (blocks.empty()) ir::fail<ShapeError>("needs at least one block");
  const DType dtype = ir::common_type(blocks);
  Tensors matrices;
  std::vector<Shape> batches;
  Size rows = 0, columns = 0;
  for (const Tensor& block : blocks) {
    const Tensor& matrix = matrices.emplace_back(atleast_2d(ir::convert(block, dtype)));
    batches.push_back(batch_of(matrix));
    rows = rows + matrix.shape(-2);
    columns = columns + matrix.shape(-1);
  }
  const Shape batch = ir::common_shape(batches);
  Tensor result = ir::zeros_of({dtype, ir::joined(batch, {rows, columns})});
  rows = columns = 0;
  for (const Tensor& matrix : matrices) {
    const Tensor block = with_batch(matrix, batch);
    ir::Region place = ir::Region::whole(block.shape());
    place.starts = ir::joined(Shape(batch.size(), 0), {rows, columns});
    result = ir::insert(result, block, place);
    rows = rows + matrix.shape(-2);
    columns = columns + matrix.shape(-1);
  }
  return result;
}

}  // namespace croton::linalg
