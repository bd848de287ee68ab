// Lyapunov equations, which are triangular in the basis of the Schur form.

#include "library_routines.hpp"
#include "linalg/matrices.hpp"
#include "routines/compiled_in.hpp"

namespace croton::linalg {

extern const ir::Primitive kSchur, kTriangularLyapunov, kLyapunov;

namespace {

template <class T>
struct Compiled {
#include "linalg/c/schur.inc"
#include "linalg/c/triangular_lyapunov.inc"
};

struct Equation {
  bool discrete = false;
  bool transposed = false;
  void list(auto& each) { each(discrete, transposed); }
};

Size schur_scratch(const ir::Node& node) {
  const Size& side = node.inputs[0].shape(-1);
  return routines::bytes_of(node, side * (2 * side + 10));
}

Size one_matrix(const ir::Node& node) { return one_column(node) * node.inputs[0].shape(-1); }

Tensor solution(const Tensor& a, const Tensor& q, Equation equation) {
  return ir::make_composite(kLyapunov, {a, q}, {equation})[0];
}

Tensors decompose_lyapunov(const Tensors& inputs, const ir::Attributes& attributes) {
  const Tensors form = routines::call(kSchur, {inputs[0]});
  Tensor h = form[0];
  Tensor z = form[1];
  if (attributes.typed.get<Equation>().transposed) {
    // In the reversed basis, the transpose is in Schur form too.
    h = flip(transposed(h), {.axis = {-2, -1}});
    z = flip(z, {.axis = -2});
  }
  const Tensor right = matmul(matmul(z, inputs[1]), transposed(z));
  const Tensor y = routines::call(kTriangularLyapunov, {h, right}, attributes.typed)[0];
  return {matmul(matmul(transposed(z), y), z)};
}

Tensors reverse_lyapunov(ir::Reverse& reverse) {
  const auto [discrete, is_transposed] = reverse.node.get<Equation>();
  const Tensor for_q = solution(reverse.input(0), reverse.cotangent(), {discrete, !is_transposed});
  const Tensor a = is_transposed ? transposed(reverse.input(0)) : reverse.input(0);
  const auto term = [&](const Tensor& left, const Tensor& right) {
    return discrete ? matmul(matmul(left, a), right) : -matmul(left, right);
  };
  const Tensor& x = reverse.output();
  const Tensor for_a = term(for_q, transposed(x)) + term(transposed(for_q), x);
  return {is_transposed ? transposed(for_a) : for_a, for_q};
}

Tensor solve_lyapunov(const Tensor& a, const Tensor& q, Equation equation) {
  const DType answer = answer_type({a, q});
  const Tensor matrix = squared_off(as_matrices(a, answer));
  const Tensor given = as_matrices(q, answer);
  const Tensor right = ir::conform(
      given, ir::joined(batch_of(given), {matrix.shape(-1), matrix.shape(-1)}),
      fmt::format("cannot solve {} for {}", ir::describe(a.shape()), ir::describe(q.shape())));
  const Shape batch = ir::common_shape({batch_of(matrix), batch_of(right)});
  return ir::cast(solution(with_batch(matrix, batch), with_batch(right, batch), equation), answer);
}

}  // namespace

// These two have no derivatives, and only the composite makes them.
constinit const ir::Primitive kSchur =
    routines::primitive({.name = "schur",
                         .signature = {"nn", "nn,nn"},
                         .routine = {C_FOR_FLOATS(schur), schur_scratch, {Launcher::matrices}}});
constinit const ir::Primitive kTriangularLyapunov = routines::primitive(
    {.name = "triangular_lyapunov",
     .signature = {"nn,nn", "nn"},
     .routine = {C_FOR_FLOATS(triangular_lyapunov), one_matrix, {Launcher::matrices}}});

/// Inlined, the solves of a value and of its gradients share one `schur`.
constinit const ir::Primitive kLyapunov = composite({.name = "lyapunov",
                                                     .reverse = keeping_zeros<reverse_lyapunov>,
                                                     .decompose = decompose_lyapunov,
                                                     .read = ir::Typed::read<Equation>,
                                                     .signature = {"nn,nn", "nn"}});
const ir::Savable kSavable{&kLyapunov};

Tensor solve_continuous_lyapunov(const Operand& a, const Operand& q) {
  const ir::PublicCall call("solve_continuous_lyapunov", a.site());
  return solve_lyapunov(a, q, {.discrete = false});
}

Tensor solve_discrete_lyapunov(const Operand& a, const Operand& q) {
  const ir::PublicCall call("solve_discrete_lyapunov", a.site());
  return solve_lyapunov(a, q, {.discrete = true});
}

}  // namespace croton::linalg
