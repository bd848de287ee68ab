// Functions of a symmetric matrix: f(V diag(w) V') = V diag(f(w)) V'.
//
// At tied eigenvalues V has no derivative, but the function has. In the basis V, its first
// derivative multiplies by the first divided differences of f, and its second sums over the second
// ones. Both are given as rules here, so that nothing is differentiated through `eigh`.

#include <cmath>

#include "control/control.hpp"
#include "croton/type_info.hpp"
#include "ir/rewrite.hpp"
#include "linalg/divided_differences.hpp"
#include "linalg/matrices.hpp"
#include "transforms/batching.hpp"

namespace croton::linalg {
namespace {

constexpr GradOptions kOrZero{.disconnected = Disconnected::zero};

struct Spectral {
  /// Takes one eigenvalue, and then the parameters: the other tensors that the function uses.
  ir::Graph body;
  /// Whether an eigenvalue that is negative only by rounding counts as 0.
  bool is_semidefinite = false;
};

/// The function at one batch of matrices.
class Expansion {
 public:
  Expansion(const Spectral& function, const Tensor& a, Tensors parameters)
      : body_(function.body), parameters_(std::move(parameters)), spectrum_(eigh(a)) {
    if (!function.is_semidefinite) return;
    Tensor& w = spectrum_.eigenvalues;
    const Tensor noise = 16 * finfo(w.dtype()).eps * per_row(largest_magnitude(w, 1));
    w = where((w < 0) & (w >= -noise), 0, w);
  }

  Tensor value() const {
    return matmul(vectors() * per_column(f()(points(), 0)), transposed(vectors()));
  }

  /// The derivative along a direction, which is also the gradient for that cotangent.
  Tensor change(const Tensor& direction) const {
    return turned_back(first_differences(f(), points()) * turned(direction));
  }

  /// The second derivative along two directions.
  Tensor curvature(const Tensor& first, const Tensor& second) const {
    const Tensor products = expand_dims(turned(first), -1) * expand_dims(turned(second), -3);
    return 2 * turned_back(sum(second_differences(f(), points()) * products, {.axis = -2}));
  }

 private:
  const Tensor& points() const { return spectrum_.eigenvalues; }
  const Tensor& vectors() const { return spectrum_.eigenvectors; }

  Tensor turned(const Tensor& x) const {
    return matmul(matmul(transposed(vectors()), symmetrised(x)), vectors());
  }
  Tensor turned_back(const Tensor& x) const {
    return symmetrised(matmul(matmul(vectors(), x), transposed(vectors())));
  }

  Derivatives f() const {
    return [this](const Tensor& x, int order) {
      const TensorFunction at_one = [&](const Tensors& point) -> Tensors {
        const Tensor w = ir::variable(point[0]);
        Tensor y = ir::instantiate(body_, ir::joined({w}, parameters_)).outputs[0];
        for (int done = 0; done < order; ++done) y = grad(y, w, kOrZero);
        return {y};
      };
      return each_element(at_one, x);
    };
  }

  /// One axis at a time, since a reshape would keep its neighbours from fusing.
  static Tensor each_element(const TensorFunction& fn, const Tensor& x) {
    if (x.ndim() == 0) return fn({x})[0];
    return ir::batch_call([&](const Tensors& row) -> Tensors { return {each_element(fn, row[0])}; },
                          {x}, {{x.dtype(), ir::part(x.shape(), 1)}}, x.shape(0), true)[0];
  }

  ir::Graph body_;
  Tensors parameters_;
  EighResult spectrum_;
};

/// `a`, with a derivative of NaN. It marks where the rules end.
Tensor opaque(const Tensor& a) {
  return custom_gradient([](const Tensors& in) { return in; },
                         [](const Tensors& /*in*/, const Tensors& /*out*/,
                            const Tensors& seeds) -> Tensors { return {seeds[0] * NAN}; })({a})[0];
}

/// The cotangents of the parameters of `fn`, some of which may be integers.
Tensors for_parameters(const std::function<Tensor(const Tensors&)>& fn, Tensors parameters,
                       const Tensor& seed) {
  if (parameters.empty()) return {};
  std::ranges::transform(parameters, parameters.begin(), ir::variable);
  const Tensor y = fn(parameters);
  for (Tensor& each : parameters)
    each = is_floating(each.dtype()) ? vjp(y, each, seed, kOrZero) : Tensor();
  return parameters;
}

/// The first derivative, with a rule of its own. Forward mode reverses a rule for its cotangent,
/// which gives this again. `turns` says how often that may still happen.
Tensor change(const Spectral& function, const Tensor& a, const Tensor& direction,
              const Tensors& parameters, int turns) {
  if (turns == 0) return Expansion(function, opaque(a), parameters).change(direction);
  const TensorFunction forward = [&](const Tensors& in) -> Tensors {
    return {Expansion(function, in[0], ir::part(in, 2)).change(in[1])};
  };
  const GradientRule rule = [&](const Tensors& in, const Tensors& /*out*/, const Tensors& seeds) {
    const Tensors own = ir::part(in, 2);
    const auto plain = [&](const Tensors& varied) {
      return change(function, in[0], in[1], varied, 0);
    };
    return ir::joined({Expansion(function, opaque(in[0]), own).curvature(in[1], seeds[0]),
                       change(function, in[0], seeds[0], own, turns - 1)},
                      for_parameters(plain, own, seeds[0]));
  };
  return custom_gradient(forward, rule)(ir::joined({a, direction}, parameters))[0];
}

Tensor function_of(const std::function<Tensor(const Tensor&)>& fn, const Tensor& x,
                   bool is_semidefinite = false) {
  const DType answer = answer_type({x});
  const Tensor a = squared_off(as_matrices(x, answer));
  const std::uint64_t first_serial = ir::next_serial();
  const Tensor w = ir::placeholder({a.dtype(), {}});
  const Tensor y = ir::call_user(fn, w);
  if (y.ndim() != 0) {
    ir::fail<ShapeError>("the function takes one eigenvalue and must give a scalar, not {}",
                         ir::describe(y));
  }
  const auto [bodies, parameters] =
      ir::close_bodies({w}, {{ir::convert(y, a.dtype())}}, first_serial, false);
  const Spectral function{bodies[0], is_semidefinite};

  const auto value = [&](const Tensor& matrices, const Tensors& own) {
    return Expansion(function, matrices, own).value();
  };
  const TensorFunction forward = [&](const Tensors& in) -> Tensors {
    return {value(in[0], ir::part(in, 1))};
  };
  const GradientRule rule = [&](const Tensors& in, const Tensors& /*out*/, const Tensors& seeds) {
    const Tensors own = ir::part(in, 1);
    return ir::joined(
        {change(function, in[0], seeds[0], own, 2)},
        for_parameters([&](const Tensors& varied) { return value(in[0], varied); }, own, seeds[0]));
  };
  return ir::cast(custom_gradient(forward, rule)(ir::joined({a}, parameters))[0], answer);
}

}  // namespace

Tensor funm_symmetric(const Operand& x, const std::function<Tensor(const Tensor&)>& fn) {
  const ir::PublicCall call("funm_symmetric", x.site());
  return function_of(fn, x);
}

Tensor sqrtm_symmetric(const Operand& x) {
  const ir::PublicCall call("sqrtm_symmetric", x.site());
  return function_of([](const Tensor& w) { return sqrt(w); }, x, true);
}

Tensor inv_sqrtm_symmetric(const Operand& x) {
  const ir::PublicCall call("inv_sqrtm_symmetric", x.site());
  return function_of([](const Tensor& w) { return rsqrt(w); }, x);
}

Tensor logm_symmetric(const Operand& x) {
  const ir::PublicCall call("logm_symmetric", x.site());
  return function_of([](const Tensor& w) { return log(w); }, x);
}

}  // namespace croton::linalg
