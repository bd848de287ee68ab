// The determinant is a polynomial, so it has derivatives at singular matrices too. The first two
// orders are found without inverting the matrix, as are all orders up to 3 by 3.

#include <numbers>

#include "croton/creation.hpp"
#include "ir/verify.hpp"
#include "library_routines.hpp"
#include "linalg/matrices.hpp"
#include "routines/compiled_in.hpp"

namespace croton::linalg {

extern const ir::Primitive kLuDeterminant, kLuCofactors, kCofactors, kCofactorChange;

namespace {

template <class T>
struct Compiled {
#include "linalg/c/blocked_lu_cofactors.inc"
#include "linalg/c/lu_determinant.inc"
};

constexpr ir::BlockedForm kBlockedCofactors{BLOCKED_C(lu_cofactors), no_scratch, side_beyond<128>};

/// The determinant, its mantissa and its exponent.
Tensors determinant_parts(const Tensor& a) { return routines::call(kLuDeterminant, lu_of(a)); }

Tensor cofactors(const Tensor& a) {
  const Size& side = a.shape(-1);
  const auto rolled = [&](int down, int across) {
    return roll(a, {down, across}, {.axis = {-2, -1}});
  };
  if (side == 1) return ones_like(a);
  if (side == 2) return rolled(1, 1) * (2 * identity_like(a) - 1);
  if (side == 3) return rolled(1, 1) * rolled(2, 2) - rolled(1, 2) * rolled(2, 1);
  return ir::make_composite(kCofactors, {a}, {})[0];
}

/// The derivative of the cofactors along `direction`, which may have more batch axes in front.
Tensor cofactor_change(const Tensor& a, const Tensor& direction) {
  return ir::make_composite(kCofactorChange, {a, direction}, {})[0];
}

Tensors decompose_det(const Tensors& inputs, const ir::Attributes& /*attributes*/) {
  return {determinant_parts(inputs[0])[0]};
}

Tensors reverse_det(ir::Reverse& reverse) {
  return {per_matrix(reverse.cotangent()) * cofactors(reverse.input())};
}

Tensors decompose_slogdet(const Tensors& inputs, const ir::Attributes& /*attributes*/) {
  const Tensors parts = determinant_parts(inputs[0]);
  return {sign(parts[1]), log(abs(parts[1])) + parts[2] * std::numbers::ln2};
}

Tensors reverse_slogdet(ir::Reverse& reverse) {
  reverse.cotangents[0] = Tensor();  // The sign is flat.
  if (!reverse.cotangents[1].defined()) return {Tensor()};
  return {per_matrix(reverse.cotangent(1)) * transposed(inv(reverse.input()))};
}

Tensors decompose_cofactors(const Tensors& inputs, const ir::Attributes& /*attributes*/) {
  return routines::call(kLuCofactors, lu_of(inputs[0]));
}

Tensors reverse_cofactors(ir::Reverse& reverse) {
  return {cofactor_change(reverse.input(), reverse.cotangent())};
}

/// In the bases of the singular vectors, it takes only products of all singular values but two.
Tensors decompose_change(const Tensors& inputs, const ir::Attributes& /*attributes*/) {
  const auto [u, s, vh] = svd(inputs[0]);
  const Size& side = s.shape(-1);
  const Shape cube{side, side, side};
  const Tensor left_out =
      (ir::iota(cube, 2) == ir::iota(cube, 0)) | (ir::iota(cube, 2) == ir::iota(cube, 1));
  const Tensor on_diagonal = distance_above(side, side) == 0;
  const Tensor products =
      where(on_diagonal, 0, prod(where(left_out, 1, per_column(per_column(s))), {.axis = -1}));
  const Tensor turned = matmul(matmul(transposed(u), inputs[1]), transposed(vh));
  const Tensor change = where(on_diagonal, matmul(products, per_row(linalg::diagonal(turned))),
                              -products * transposed(turned));
  return {per_matrix(sign(det(matmul(u, vh)))) * matmul(matmul(u, change), vh)};
}

Tensors reverse_change(ir::Reverse& reverse) {
  const Tensor& a = reverse.input(0);
  const Tensor x = solve(a, reverse.input(1));
  const Tensor y = solve(a, reverse.cotangent());
  const auto trace_of = [](const Tensor& matrix) { return per_matrix(linalg::trace(matrix)); };
  const Tensor terms = (trace_of(x) * trace_of(y) - trace_of(matmul(x, y))) * identity_like(a) -
                       trace_of(y) * x - trace_of(x) * y + matmul(x, y) + matmul(y, x);
  const Tensor total = sum(terms, {.axis = ir::axis_range(terms.ndim() - a.ndim())});
  return {per_matrix(det(a)) * solve(transposed(a), transposed(total)),
          cofactor_change(a, reverse.cotangent())};
}

/// A Hessian has many directions and one matrix, which is decomposed once.
Tensors batch_change(const ir::Batch& batch) {
  const Tensor direction = batch.batched(1);
  Tensor a = batch.inputs[0];
  if (batch.is_batched(0)) {
    a = ir::spread(a, direction.shape(), ir::axis_range(1, 1 + direction.ndim() - a.ndim()));
  }
  return {cofactor_change(a, direction)};
}

/// The direction may have more batch axes in front.
bool change_fits(const ir::Node& node) {
  if (node.inputs.size() != 2 || node.attributes.scalar != nullptr) return false;
  const ir::Type& direction = ir::type_of(node.inputs[1]);
  const int extra = node.inputs[1].ndim() - node.inputs[0].ndim();
  return extra >= 0 && ir::alike(node.types, {direction}) &&
         ir::alike(kCofactors.signature.result_types({node.inputs[0]}, {}),
                   {{direction.dtype, ir::part(direction.shape, extra)}});
}

Tensors signed_logarithm(const ir::Node& det) {
  const auto [sign, logarithm] = slogdet(det.inputs[0]);
  return {sign, logarithm};
}

}  // namespace

// These two trust their swaps, so no file may hold them.
constinit const ir::Primitive kLuDeterminant = routines::primitive(
    {.name = "lu_determinant",
     .signature = {"nn,#n", ",,"},
     .routine = {
         C_FOR_FLOATS(lu_determinant), nullptr, {Launcher::matrices, &cuda_files::elimination}}});
constinit const ir::Primitive kLuCofactors =
    routines::primitive({.name = "lu_cofactors",
                         .signature = {"nn,#n", "nn"},
                         .routine = {C_FOR_FLOATS(lu_cofactors),
                                     one_column,
                                     {Launcher::columns, &cuda_files::substitution},
                                     &kBlockedCofactors}});

constinit const ir::Primitive kDet = composite({.name = "det",
                                                .reverse = keeping_zeros<reverse_det>,
                                                .decompose = decompose_det,
                                                .signature = {"nn", ""},
                                                .signed_logarithm = signed_logarithm});
constinit const ir::Primitive kSlogdet = composite({.name = "slogdet",
                                                    .reverse = keeping_zeros<reverse_slogdet>,
                                                    .decompose = decompose_slogdet,
                                                    .signature = {"nn", ","}});
constinit const ir::Primitive kCofactors = composite({.name = "cofactors",
                                                      .reverse = keeping_zeros<reverse_cofactors>,
                                                      .decompose = decompose_cofactors,
                                                      .signature = {"nn", "nn"}});
constinit const ir::Primitive kCofactorChange = composite({.name = "cofactor_change",
                                                           .reverse = reverse_change,
                                                           .batch = batch_change,
                                                           .decompose = decompose_change,
                                                           .fits = change_fits});
const ir::Savable kSavable{&kDet, &kSlogdet, &kCofactors, &kCofactorChange};

Tensor det(const Operand& x) {
  const ir::PublicCall call("det", x.site());
  const DType answer = answer_type({x});
  return ir::cast(ir::make_composite(kDet, {squared_off(as_matrices(x, answer))}, {})[0], answer);
}

SlogdetResult slogdet(const Operand& x) {
  const ir::PublicCall call("slogdet", x.site());
  const DType answer = answer_type({x});
  const Tensors parts = ir::make_composite(kSlogdet, {squared_off(as_matrices(x, answer))}, {});
  return {ir::cast(parts[0], answer), ir::cast(parts[1], answer)};
}

}  // namespace croton::linalg
