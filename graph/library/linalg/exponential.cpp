// The matrix exponential.
//
// The routine takes a jet: a matrix whose elements are polynomials in infinitesimals, each of which
// squares to 0. With e and f, the four parts of the jet x + e a + f b + e f c lie along the third
// axis from the end. As exp(x + e a) = exp(x) + e (the derivative along a), the routine's
// derivative is the same routine with one more infinitesimal, and so on to any order.

#include "library_routines.hpp"
#include "linalg/matrices.hpp"
#include "routines/compiled_in.hpp"

namespace croton::linalg {

extern const ir::Primitive kExpm;

namespace {

template <class T>
struct Compiled {
#include "linalg/c/blocked_expm.inc"
};

Size work(const ir::Node& node) {
  const Tensor& jet = node.inputs[0];
  return (5 * jet.shape(-3) * jet.shape(-1) + 1) * jet.shape(-1);
}

Size scratch(const ir::Node& node) { return routines::bytes_of(node, work(node)); }

constexpr ir::BlockedForm kBlocked{BLOCKED_C(expm), scratch, side_beyond<12>};

/// The sum of the products of two jets' elements is the last part of trace(adjoint(a) b).
Tensor adjoint(const Tensor& jet) { return transposed(flip(jet, {.axis = -3})); }

Tensors reverse_expm(ir::Reverse& reverse) {
  const Tensor& jet = reverse.input();
  const int axis = jet.ndim() - 3;
  const Tensor longer = ir::concatenate({jet, adjoint(reverse.cotangent())}, axis);
  const Size& parts = jet.shape(axis);
  return {adjoint(functions::slice_axis(routines::call(kExpm, {longer})[0], axis, parts, parts))};
}

}  // namespace

constinit const ir::Primitive kExpm = routines::primitive(
    {.name = "expm",
     .reverse = keeping_zeros<reverse_expm>,
     .signature = {"pnn", "pnn"},
     .routine = {C_FOR_FLOATS(expm),
                 scratch,
                 {.launcher = Launcher::matrices, .source = &cuda_files::exponential, .work = work},
                 &kBlocked}});
const ir::Savable kSavable{&kExpm};

Tensor expm(const Operand& x) {
  const ir::PublicCall call("expm", x.site());
  const DType answer = answer_type({x});
  const Tensor jet = expand_dims(squared_off(as_matrices(x, answer)), -3);
  return ir::cast(squeeze(routines::call(kExpm, {jet})[0], -3), answer);
}

}  // namespace croton::linalg
