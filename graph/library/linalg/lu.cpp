// The LU factorisation in the forms that SciPy gives its users.

#include "croton/creation.hpp"
#include "linalg/matrices.hpp"
#include "ordering/swaps.hpp"

namespace croton::linalg {
namespace {

struct Swaps {
  bool undone = false;
};

/// The order in which the swaps leave so many rows, or the order that puts those back.
Tensor order_after(const Tensor& swaps, const Size& rows, Swaps way) {
  const int last = swaps.ndim() - 1;
  const Tensor idle = ir::iota(ir::joined(ir::part(swaps.shape(), 0, last), {rows}), last);
  const Tensor all =
      swaps.shape(-1) == rows ? swaps : ir::insert(idle, swaps, ir::Region::whole(swaps.shape()));
  return routines::swapped_order(all, way.undone);
}

Tensor rows_in_order(const Tensor& x, const Tensor& order) {
  const int rank = std::max(x.ndim(), order.ndim() + 1);
  const auto widened = [&](const Tensor& y) {
    return ir::reshape(y, ir::joined(Shape(rank - y.ndim(), 1), y.shape()));
  };
  if (order.ndim() == 1) return take(x, order, {.axis = -2});
  return take_along_axis(widened(x), widened(per_row(order)), {.axis = -2});
}

/// The leading rows and columns.
Tensor corner(const Tensor& x, const Size& rows, const Size& columns) {
  return ir::slice(x, ir::Region::whole(ir::joined(batch_of(x), {rows, columns})));
}

/// `x` in the corner of a square, whose other elements are `diagonal` times the identity's.
Tensor in_square(const Tensor& x, const Size& side, int diagonal) {
  if (x.shape(-2) == side && x.shape(-1) == side) return x;
  const Tensor zeros = ir::zeros_of({x.dtype(), ir::joined(batch_of(x), {side, side})});
  return ir::insert(diagonal * identity_like(zeros), x, ir::Region::whole(x.shape()));
}

Tensor lower_factor(const Tensor& packed) {
  const Tensor tall = columns_before(packed, minimum(packed.shape(-2), packed.shape(-1)));
  return where(distance_above(tall.shape(-2), tall.shape(-1)) < 0, tall, identity_like(tall));
}

Tensor upper_factor(const Tensor& packed) {
  return triu(corner(packed, minimum(packed.shape(-2), packed.shape(-1)), packed.shape(-1)));
}

/// A row of zeros is never preferred as a pivot, so padding changes none of the results.
Tensors decompose_factors(const Tensors& inputs, const ir::Attributes& /*attributes*/) {
  const Tensor& a = inputs[0];
  const Size &rows = a.shape(-2), &columns = a.shape(-1);
  const Tensors parts = lu_of(in_square(a, maximum(rows, columns), 0));
  return {corner(transposed(parts[0]), rows, columns),
          columns_before(parts[1], minimum(rows, columns))};
}

/// With factors that the identity makes square, let F = inv(L) P da inv(U). Then dL is L times the
/// part of F below the diagonal, and dU is the rest of F times U.
Tensors reverse_factors(ir::Reverse& reverse) {
  const Tensor& packed = reverse.output(0);
  const Size &rows = packed.shape(-2), &columns = packed.shape(-1);
  const Tensor l = in_square(lower_factor(packed), rows, 1);
  const Tensor u = in_square(upper_factor(packed), columns, 1);
  const Tensor seed = reverse.cotangent(0);
  const Tensor for_f =
      where(distance_above(rows, columns) < 0, matmul(transposed(l), tril(seed, {.k = -1})),
            matmul(triu(seed), transposed(u)));
  const Tensor swapped = solve_triangular(l, transposed(solve_triangular(u, transposed(for_f))),
                                          {.lower = true, .trans = true, .unit_diagonal = true});
  return {rows_in_order(swapped, order_after(reverse.output(1), rows, {.undone = true}))};
}

Tensor checked_swaps(const Tensor& pivots, const Tensor& packed) {
  functions::require_integers(pivots, "the pivots");
  functions::require_rank_at_least(pivots, 1);
  const Size& rows = packed.shape(-1);
  const Tensor swaps =
      functions::with_size(ir::saturated_int64(pivots), pivots.ndim() - 1, rows,
                           fmt::format("pivots of shape {} do not go with factors of shape {}",
                                       ir::describe(pivots.shape()), ir::describe(packed.shape())));
  return ir::after(swaps, {ir::check(all((swaps >= 0) & (swaps < rows)),
                                     "a pivot must be the number of a row, counted from 0")});
}

}  // namespace

constinit const ir::Primitive kLuFactor = composite({.name = "lu_factor",
                                                     .reverse = keeping_zeros<reverse_factors>,
                                                     .decompose = decompose_factors,
                                                     .signature = {"mn", "mn,#k"}});
const ir::Savable kSavable{&kLuFactor};

LUFactorResult lu_factor(const Operand& x) {
  const ir::PublicCall call("lu_factor", x.site());
  const DType answer = answer_type({x});
  const Tensors parts = ir::make_composite(kLuFactor, {as_matrices(x, answer)}, {});
  return {ir::cast(parts[0], answer), parts[1]};
}

LUResult lu(const Operand& x, LUOptions options) {
  const ir::PublicCall call("lu", x.site());
  const auto [packed, swaps] = lu_factor(x);
  const Size& rows = packed.shape(-2);
  const Tensor order = order_after(swaps, rows, {.undone = true});
  return {options.p_indices ? order : ir::cast(per_row(order) == ir::iota({rows}), packed.dtype()),
          lower_factor(packed), upper_factor(packed)};
}

Tensor lu_solve(const std::pair<Operand, Operand>& factors, const Operand& b,
                LUSolveOptions options) {
  const ir::PublicCall call("lu_solve", b.site());
  const DType answer = answer_type({factors.first, b});
  const Tensor packed = squared_off(as_matrices(factors.first, answer));
  const Tensor order = order_after(checked_swaps(factors.second, packed), packed.shape(-1),
                                   {.undone = options.trans});
  const auto through_l = [&](const Tensor& y) {
    return solve_triangular(packed, y,
                            {.lower = true, .trans = options.trans, .unit_diagonal = true});
  };
  const auto through_u = [&](const Tensor& y) {
    return solve_triangular(packed, y, {.trans = options.trans});
  };
  const Tensor right = as_right_side(b, packed, answer);
  const Tensor x = options.trans ? rows_in_order(through_l(through_u(right)), order)
                                 : through_u(through_l(rows_in_order(right, order)));
  return ir::cast(b.ndim() == 1 ? squeeze(x, -1) : x, answer);
}

}  // namespace croton::linalg
