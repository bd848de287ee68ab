// Linear systems, and the factorisations that serve to solve them.

#include "library_routines.hpp"
#include "linalg/in_steps.hpp"
#include "linalg/matrices.hpp"
#include "routines/compiled_in.hpp"

namespace croton::linalg {

extern const ir::Primitive kLuSolve, kSolve, kSolveTriangular;

namespace {

template <class T>
struct Compiled {
#include "linalg/c/blocked_cholesky.inc"
#include "linalg/c/blocked_lu.inc"
#include "linalg/c/blocked_lu_solve.inc"
#include "linalg/c/blocked_solve_triangular.inc"
#include "linalg/c/lu_solve.inc"
};

Size widest_panel(const ir::Node& node) { return 96 * one_column(node); }

/// Substitution is fast while the matrix is in the cache, and one or two columns fill no tile.
Size excess_of_system(const ir::Node& node) {
  const Size &side = node.inputs[0].shape(-1), &columns = node.inputs.back().shape(-1);
  return minimum(side * side * columns - 128 * 128 * 128, columns - 2);
}

constexpr ir::BlockedForm kBlockedCholesky{BLOCKED_C(cholesky), no_scratch, side_beyond<112>};
constexpr ir::BlockedForm kBlockedLu{BLOCKED_C(lu), widest_panel, side_beyond<52>};
constexpr ir::BlockedForm kBlockedLuSolve{BLOCKED_C(lu_solve), no_scratch, excess_of_system};
constexpr ir::BlockedForm kBlockedSolveTriangular{BLOCKED_C(solve_triangular), no_scratch,
                                                  excess_of_system};

struct General {
  bool transposed = false;
  void list(auto& each) { each(transposed); }
};

struct Triangular {
  bool transposed = false;
  bool lower = false;
  bool unit_diagonal = false;
  void list(auto& each) { each(transposed, lower, unit_diagonal); }
};

// These take matrices with one batch.
using Solver = std::function<Tensor(const Tensor& a, const Tensor& b)>;

Solver solver_for(General system) {
  return [=](const Tensor& a, const Tensor& b) {
    return ir::make_composite(kSolve, {a, b}, {system})[0];
  };
}

Solver solver_for(Triangular system) {
  return [=](const Tensor& a, const Tensor& b) {
    return routines::call(kSolveTriangular, {a, b}, system)[0];
  };
}

/// Axes of `b` before a's batch become more columns, so that `a` is factorised once.
Tensor solve_by_columns(const Solver& solver, const Tensor& a, const Tensor& b) {
  const int extra = b.ndim() - a.ndim();
  if (extra == 0) return solver(a, b);
  const std::vector<int> outside = ir::axis_range(extra);
  const std::vector<int> inside = ir::axis_range(a.ndim() - 1, b.ndim() - 1);
  const Tensor moved = moveaxis(b, outside, inside);
  const Size columns = ir::product(ir::part(moved.shape(), a.ndim() - 1));
  const Tensor x = solver(a, ir::reshape(moved, ir::joined(batch_of(a), {b.shape(-2), columns})));
  return moveaxis(ir::reshape(x, moved.shape()), inside, outside);
}

template <class System>
Tensors batch_system(const ir::Batch& batch) {
  return {
      solve_by_columns(solver_for(batch.node.get<System>()), batch.inputs[0], batch.batched(1))};
}

/// (A + B i)(x + y i) = c + d i is the real system [A, -B; B, A] [x; y] = [c; d].
Tensor solve_in_parts(const Tensor& a, const Tensor& b) {
  const int rows = a.ndim() - 2;
  const auto stacked = [&](const Tensor& top, const Tensor& bottom) {
    return ir::concatenate({top, bottom}, rows);
  };
  const Tensor x = solver_for(General{})(
      ir::concatenate({stacked(real(a), imag(a)), stacked(-imag(a), real(a))}, rows + 1),
      stacked(real(b), imag(b)));
  const Size& side = b.shape(rows);
  return complex(functions::slice_axis(x, rows, 0, side),
                 functions::slice_axis(x, rows, side, side));
}

/// A whole public function.
Tensor solve_with(const Solver& solver, const Tensor& a, const Tensor& b) {
  const DType answer = answer_type({a, b});
  const Tensor matrix = squared_off(as_matrices(a, answer));
  const Tensor right = as_right_side(b, matrix, answer);
  const Shape batch = ir::common_shape({batch_of(matrix), batch_of(right)});
  const Tensor x =
      solve_by_columns(solver, with_batch(matrix, ir::part(batch, batch.size() + 2 - a.ndim())),
                       with_batch(right, batch));
  return ir::cast(b.ndim() == 1 ? squeeze(x, -1) : x, answer);
}

template <class System>
Tensors reverse_system(ir::Reverse& reverse) {
  System system = reverse.node.get<System>();
  system.transposed = !system.transposed;
  const Tensor for_b = solver_for(system)(reverse.input(0), reverse.cotangent());
  const int rank = for_b.ndim();
  const auto matrix = [&](int row, int column) {
    return ir::joined(ir::axis_range(rank - 2), {rank + row, rank + column});
  };
  const ir::Labels outer{matrix(0, 2), matrix(1, 2),
                         system.transposed ? matrix(0, 1) : matrix(1, 0)};
  return {ir::contract(-for_b, reverse.output(), outer, ir::chain_product(reverse.zeros)), for_b};
}

Tensors reverse_triangular(ir::Reverse& reverse) {
  Tensors gradients = keeping_zeros<reverse_system<Triangular>>(reverse);
  const auto& system = reverse.node.get<Triangular>();
  const Tensor above = distance_above(gradients[0].shape(-2), gradients[0].shape(-1));
  gradients[0] =
      where((system.lower ? -above : above) >= (system.unit_diagonal ? 1 : 0), gradients[0], 0);
  reverse.raise_zeros(ir::Zeros::unused);
  return gradients;
}

Tensors triangular_in_steps(const ir::Node& node) {
  const auto& [is_transposed, lower, unit_diagonal] = node.get<Triangular>();
  return substitution_in_steps(is_transposed ? transposed(node.inputs[0]) : node.inputs[0],
                               node.inputs[1], lower != is_transposed, unit_diagonal);
}

Tensors decompose_solve(const Tensors& inputs, const ir::Attributes& attributes) {
  return routines::call(kLuSolve, ir::joined(lu_of(inputs[0]), {inputs[1]}), attributes.typed);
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

// These two trust their swaps, so no file may hold them.
constinit const ir::Primitive kLu = routines::primitive(
    {.name = "lu",
     .signature = {"nn", "nn,#n"},
     .routine = {
         C_FOR_FLOATS(lu), nullptr, {Launcher::bands, &cuda_files::elimination}, &kBlockedLu}});
constinit const ir::Primitive kLuSolve =
    routines::primitive({.name = "lu_solve",
                         .signature = {"mm,#m,mn", "mn"},
                         .routine = {C_FOR_FLOATS(lu_solve),
                                     one_column,
                                     {Launcher::columns, &cuda_files::substitution},
                                     &kBlockedLuSolve}});

/// Inlined, the solves of a value and of its gradients share one `lu`.
constinit const ir::Primitive kSolve = composite({.name = "solve",
                                                  .reverse = keeping_zeros<reverse_system<General>>,
                                                  .batch = batch_system<General>,
                                                  .decompose = decompose_solve,
                                                  .read = ir::Typed::read<General>,
                                                  .signature = {"mm,mn", "mn"}});
constinit const ir::Primitive kSolveTriangular =
    routines::primitive({.name = "solve_triangular",
                         .reverse = reverse_triangular,
                         .batch = batch_system<Triangular>,
                         .read = ir::Typed::read<Triangular>,
                         .signature = {"mm,mn", "mn"},
                         .routine = {C_FOR_FLOATS(solve_triangular),
                                     one_column,
                                     {Launcher::columns, &cuda_files::substitution},
                                     &kBlockedSolveTriangular,
                                     triangular_in_steps}});
constinit const ir::Primitive kCholesky =
    routines::primitive({.name = "cholesky",
                         .reverse = keeping_zeros<reverse_cholesky>,
                         .signature = {"nn", "nn"},
                         .routine = {C_FOR_FLOATS(cholesky),
                                     nullptr,
                                     {Launcher::bands, &cuda_files::elimination},
                                     &kBlockedCholesky,
                                     cholesky_in_steps}});
const ir::Savable kSavable{&kSolve, &kSolveTriangular, &kCholesky};

Tensors lu_of(const Tensor& x) { return routines::call(kLu, {x}); }

Tensor cholesky(const Operand& x, CholeskyOptions options) {
  const ir::PublicCall call("cholesky", x.site());
  const DType answer = answer_type({x});
  const Tensor a = squared_off(as_matrices(x, answer));
  const Tensor factor = routines::call(kCholesky, {a})[0];
  return ir::cast(options.upper ? transposed(factor) : factor, answer);
}

Tensor cho_solve(const Operand& factor, const Operand& b, CholeskyOptions options) {
  const ir::PublicCall call("cho_solve", factor.site());
  const bool lower = !options.upper;
  const Solver both_halves = [=](const Tensor& a, const Tensor& right) {
    const Tensor half = solver_for(Triangular{!lower, lower})(a, right);
    return solver_for(Triangular{lower, lower})(a, half);
  };
  return solve_with(both_halves, factor, b);
}

Tensor solve_triangular(const Operand& a, const Operand& b, TriangularOptions options) {
  const ir::PublicCall call("solve_triangular", a.site());
  return solve_with(solver_for(Triangular{options.trans, options.lower, options.unit_diagonal}), a,
                    b);
}

Tensor solve(const Operand& a, const Operand& b) {
  const ir::PublicCall call("solve", a.site());
  return solve_with(is_complex(answer_type({a, b})) ? solve_in_parts : solver_for(General{}), a, b);
}

Tensor inv(const Operand& x) {
  const ir::PublicCall call("inv", x.site());
  const Tensor a = squared_off(x);
  return solve(a, identity_like(a));
}

}  // namespace croton::linalg
