// Functions of matrices whose small singular values count as zero.

#include "croton/type_info.hpp"
#include "linalg/matrices.hpp"

namespace croton::linalg {
namespace {

constexpr SVDOptions kReduced{.full_matrices = false};

/// One per matrix.
Tensor tolerance_for(const Tensor& a, const RankOptions& options) {
  const Tensor longest = ir::convert(ir::size_value(maximum(a.shape(-2), a.shape(-1))), a.dtype());
  const Tensor rtol = options.rtol ? Tensor(*options.rtol) : finfo(a.dtype()).eps * longest;
  return ir::stretch(ir::convert(rtol, a.dtype()), batch_of(a));
}

Tensor is_significant(const Tensor& s, const Tensor& tolerance) {
  return s > per_row(tolerance * largest_magnitude(s, 1));
}

Tensors decompose_pinv(const Tensors& inputs, const ir::Attributes& /*attributes*/) {
  const auto [u, s, vh] = svd(inputs[0], kReduced);
  const Tensor inverses = where(is_significant(s, inputs[1]), 1 / s, 0);
  return {matmul(transposed(vh) * per_column(inverses), transposed(u))};
}

/// The derivative at constant rank, which repeated singular values do not trouble. The products
/// are ordered for a tall matrix.
Tensors reverse_pinv(ir::Reverse& reverse) {
  const Tensor& a = reverse.input();
  const Tensor& p = reverse.output();
  const Tensor seed = transposed(reverse.cotangent());
  const Tensor left = matmul(seed, matmul(p, transposed(p)));
  const Tensor right = seed - matmul(seed, matmul(p, a));
  const Tensor inner = matmul(p, right) - matmul(reverse.cotangent(), transposed(p));
  return {left - matmul(a, matmul(p, left)) + matmul(transposed(p), inner), Tensor()};
}

}  // namespace

constinit const ir::Primitive kPinv = composite({.name = "pinv",
                                                 .reverse = keeping_zeros<reverse_pinv>,
                                                 .decompose = decompose_pinv,
                                                 .signature = {"mn,", "nm"}});
const ir::Savable kSavable{&kPinv};

Tensor matrix_rank(const Operand& x, const RankOptions& options) {
  const ir::PublicCall call("matrix_rank", x.site());
  const Tensor a = as_matrices(x, answer_type({x}));
  return sum(is_significant(svdvals(a), tolerance_for(a, options)), {.axis = -1});
}

Tensor pinv(const Operand& x, const RankOptions& options) {
  const ir::PublicCall call("pinv", x.site());
  const DType answer = answer_type({x});
  const Tensor a = as_matrices(x, answer);
  if (ir::provably_nonnegative(a.shape(-1) - a.shape(-2) - 1)) {
    return transposed(pinv(transposed(x), options));
  }
  return ir::cast(ir::make_composite(kPinv, {a, tolerance_for(a, options)}, {})[0], answer);
}

LstsqResult lstsq(const Operand& a, const Operand& b, const RankOptions& options) {
  const ir::PublicCall call("lstsq", a.site());
  const DType answer = answer_type({a, b});
  const Tensor matrix = as_matrices(a, answer);
  const Tensor right = as_right_side(b, matrix, answer);
  const Tensor x = matmul(pinv(matrix, options), right);
  const Tensor residuals = sum(square(matmul(matrix, x) - right), {.axis = -2});
  const Tensor s = svd(matrix, kReduced).S;
  const auto like_b = [&](const Tensor& columns) {
    return ir::cast(b.ndim() == 1 ? squeeze(columns, -1) : columns, answer);
  };
  return {.solution = like_b(x),
          .residuals = like_b(residuals),
          .rank = sum(is_significant(s, tolerance_for(matrix, options)), {.axis = -1}),
          .singular_values = ir::cast(s, answer)};
}

}  // namespace croton::linalg
