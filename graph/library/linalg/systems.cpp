// Linear systems, and the factorisations that serve to solve them.

#include "linalg/matrices.hpp"

namespace croton::linalg {
namespace {

using Integers = std::vector<std::int64_t>;
/// Takes matrices with one batch.
using Solver = Tensor (*)(const Tensor& a, const Tensor& b, const Integers& flags);

Tensor general_solver(const Tensor& a, const Tensor& b, const Integers& flags) {
  return ir::make_composite(kSolve, {a, b}, {.integers = flags})[0];
}

Tensor triangular_solver(const Tensor& a, const Tensor& b, const Integers& flags) {
  return routines::call(kSolveTriangular, {a, b}, 2, flags,
                        {{b.dtype(), {b.shape(-2), b.shape(-1)}}})[0];
}

/// Axes of `b` before a's batch become more columns, so that `a` is factorised once.
Tensor solve_by_columns(Solver solver, const Tensor& a, const Tensor& b, const Integers& flags) {
  const int extra = b.ndim() - a.ndim();
  if (extra == 0) return solver(a, b, flags);
  const std::vector<int> outside = ir::axis_range(extra);
  const std::vector<int> inside = ir::axis_range(a.ndim() - 1, b.ndim() - 1);
  const Tensor moved = moveaxis(b, outside, inside);
  const Size columns = ir::product(ir::part(moved.shape(), a.ndim() - 1));
  const Tensor x =
      solver(a, ir::reshape(moved, ir::joined(batch_of(a), {b.shape(-2), columns})), flags);
  return moveaxis(ir::reshape(x, moved.shape()), inside, outside);
}

template <Solver Solve>
Tensors batch_system(const ir::Batch& batch) {
  return {
      solve_by_columns(Solve, batch.inputs[0], batch.batched(1), batch.node.attributes.integers)};
}

/// A whole public function.
Tensor solve_with(Solver solver, const Tensor& a, const Tensor& b, const Integers& flags) {
  const DType answer = answer_type({a, b});
  const Tensor matrix = squared_off(as_matrices(a, answer));
  const Tensor right = as_right_side(b, matrix, answer);
  const Shape batch = ir::common_shape({batch_of(matrix), batch_of(right)});
  const Tensor x =
      solve_by_columns(solver, with_batch(matrix, ir::part(batch, batch.size() + 2 - a.ndim())),
                       with_batch(right, batch), flags);
  return ir::cast(b.ndim() == 1 ? squeeze(x, -1) : x, answer);
}

/// The first flag of both solvers says whether `a` is transposed.
template <Solver Solve>
Tensors reverse_system(ir::Reverse& reverse) {
  Integers flags = reverse.node.attributes.integers;
  flags[0] = 1 - flags[0];
  const Tensor for_b = Solve(reverse.input(0), reverse.cotangent(), flags);
  const int rank = for_b.ndim();
  const auto matrix = [&](int row, int column) {
    return ir::joined(ir::axis_range(rank - 2), {rank + row, rank + column});
  };
  const ir::Labels outer{matrix(0, 2), matrix(1, 2), flags[0] != 0 ? matrix(0, 1) : matrix(1, 0)};
  return {ir::contract(-for_b, reverse.output(), outer, ir::chain_product(reverse.zeros)), for_b};
}

Tensors reverse_triangular(ir::Reverse& reverse) {
  Tensors gradients = keeping_zeros<reverse_system<triangular_solver>>(reverse);
  const Integers& flags = reverse.node.attributes.integers;
  const Tensor above = distance_above(gradients[0].shape(-2), gradients[0].shape(-1));
  gradients[0] = where((flags[1] != 0 ? -above : above) >= flags[2], gradients[0], 0);
  reverse.raise_zeros(ir::Zeros::unused);
  return gradients;
}

Tensors decompose_solve(const Tensors& inputs, const ir::Attributes& attributes) {
  const Tensor& b = inputs[1];
  return routines::call(kLuSolve, ir::joined(lu_of(inputs[0]), {b}), 2, attributes.integers,
                        {{b.dtype(), {b.shape(-2), b.shape(-1)}}});
}

Tensors reverse_cholesky(ir::Reverse& reverse) {
  const Tensor& factor = reverse.output();
  const Tensor product = matmul(transposed(factor), reverse.cotangent());
  const Tensor above = distance_above(factor.shape(-2), factor.shape(-1));
  const Tensor mirrored = where(above <= 0, product, transposed(product)) / 2;
  const TriangularOptions undo{.lower = true, .trans = true};
  return {symmetrised(
      solve_triangular(factor, transposed(solve_triangular(factor, mirrored, undo)), undo))};
}

}  // namespace

constinit const ir::Primitive kLu = routines::primitive<"lu">();
constinit const ir::Primitive kLuSolve = routines::primitive<"lu_solve", one_column>();
/// Inlined, the solves of a value and of its gradients share one `lu`.
constinit const ir::Primitive kSolve =
    composite("solve", decompose_solve, keeping_zeros<reverse_system<general_solver>>,
              batch_system<general_solver>);
constinit const ir::Primitive kSolveTriangular =
    routines::primitive<"solve_triangular", one_column>(reverse_triangular,
                                                        batch_system<triangular_solver>);
constinit const ir::Primitive kCholesky =
    routines::primitive<"cholesky">(keeping_zeros<reverse_cholesky>);

Tensors lu_of(const Tensor& x) {
  const Size& side = x.shape(-1);
  return routines::call(kLu, {x}, 2, {}, {{x.dtype(), {side, side}}, {int64, {side}}});
}

Tensor cholesky(const Operand& x, CholeskyOptions options) {
  const ir::PublicCall call("cholesky", x.site());
  const DType answer = answer_type({x});
  const Tensor a = squared_off(as_matrices(x, answer));
  const Tensor factor =
      routines::call(kCholesky, {a}, 2, {}, {{a.dtype(), {a.shape(-2), a.shape(-1)}}})[0];
  return ir::cast(options.upper ? transposed(factor) : factor, answer);
}

Tensor cho_solve(const Operand& factor, const Operand& b, CholeskyOptions options) {
  const ir::PublicCall call("cho_solve", factor.site());
  const Solver both_halves = [](const Tensor& a, const Tensor& right, const Integers& lower) {
    const Tensor half = triangular_solver(a, right, {1 - lower[0], lower[0], 0});
    return triangular_solver(a, half, {lower[0], lower[0], 0});
  };
  return solve_with(both_halves, factor, b, {!options.upper});
}

Tensor solve_triangular(const Operand& a, const Operand& b, TriangularOptions options) {
  const ir::PublicCall call("solve_triangular", a.site());
  return solve_with(triangular_solver, a, b, {options.trans, options.lower, options.unit_diagonal});
}

Tensor solve(const Operand& a, const Operand& b) {
  const ir::PublicCall call("solve", a.site());
  return solve_with(general_solver, a, b, {0});
}

Tensor inv(const Operand& x) {
  const ir::PublicCall call("inv", x.site());
  const Tensor a = squared_off(x);
  return solve(a, identity_like(a));
}

}  // namespace croton::linalg
