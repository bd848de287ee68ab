#include "croton/derivatives.hpp"

#include "complex/parts.hpp"
#include "croton/operators.hpp"
#include "ir/coerce.hpp"
#include "ir/rewrite.hpp"
#include "rules/stabilize.hpp"
#include "transforms/batching.hpp"
#include "transforms/pull_back.hpp"

namespace croton {
namespace {

using namespace ir;

std::string title_of(const Tensor& x) {
  return x.name().empty() ? describe(x) : fmt::format("'{}' ({})", x.name(), describe(x));
}

/// A function of `x`, checked and stabilised, whose derivatives can be taken.
class Differentiable {
 public:
  Differentiable(const Tensors& y, const Tensors& x, GradOptions options)
      : y_(y), x_(x), copy_(checked_copy(y, x, options)) {}

  Tensors pull(const Tensors& cotangents, Zeros zeros) const {
    const Cotangents found = pull_back(copy_.outputs, seeds_of(cotangents, zeros), copy_.variables);
    return from_parts(finished(found, copy_.variables), x_);
  }

  Tensors push(const Tensors& tangents, Zeros zeros) const {
    const Cotangents found =
        push_through(copy_.outputs, seeds_of(tangents, zeros), copy_.variables);
    return from_parts(finished(found, copy_.outputs), y_);
  }

 private:
  Tensors finished(const Cotangents& found, const Tensors& like) const {
    Tensors derivatives;
    for (std::size_t i = 0; i < like.size(); ++i)
      derivatives.push_back(or_zeros(found[i].value, type_of(like[i])));
    return copy_.noting_swallowed(copy_.on_originals(derivatives));
  }

  static StableCopy checked_copy(const Tensors& y, const Tensors& x, GradOptions options) {
    for (const Tensor& tensor : joined(y, x)) {
      if (is_inexact(tensor.dtype())) continue;
      fail<DTypeError>("derivatives need floats, but got {}: convert it with astype",
                       title_of(tensor));
    }
    if (options.disconnected == Disconnected::raise) require_connected(y, x);
    return {in_parts(y), in_parts(x)};
  }

  static Cotangents seeds_of(const Tensors& values, Zeros zeros) {
    Cotangents seeds;
    for (const Tensor& value : in_parts(values)) seeds.push_back({value, zeros});
    return seeds;
  }

  static void require_connected(const Tensors& y, const Tensors& x) {
    TensorSet used = set_of(in_parts(y));
    for (const NodePtr& node : nodes_since(oldest_serial(in_parts(x)), in_parts(y))) {
      for (const Tensor& input : node->inputs) used.insert(input);
    }
    for (const Tensor& wanted : x) {
      if (std::ranges::any_of(in_parts({wanted}),
                              [&](const Tensor& each) { return used.contains(each); }))
        continue;
      fail<Error>(
          "the result does not depend on {}; pass disconnected=\"zero\" if that is intended",
          title_of(wanted));
    }
  }

  Tensors y_;
  Tensors x_;
  StableCopy copy_;
};

Tensors matching(const Tensors& seeds, const Tensors& primals, const char* what) {
  if (seeds.size() != primals.size()) {
    fail<ShapeError>("expected {} {}s, but got {}", primals.size(), what, seeds.size());
  }
  Tensors results;
  for (std::size_t i = 0; i < seeds.size(); ++i) {
    const Tensor seed = cast(seeds[i], primals[i].dtype());
    results.push_back(is_weak(seeds[i]) ? stretch(seed, primals[i].shape())
                                        : conform(seed, primals[i].shape(),
                                                  fmt::format("a {} must be shaped like {}", what,
                                                              title_of(primals[i]))));
  }
  return results;
}

void require_scalar(const Tensor& cost) {
  if (is_complex(cost.dtype()))
    fail<DTypeError>("the cost must be real, but is {}: use real, abs or vjp", describe(cost));
  if (cost.ndim() == 0) return;
  fail<ShapeError>("the cost must be a scalar, but has shape {}: sum it, or use jacobian",
                   describe(cost.shape()));
}

/// `linear` applied to every basis vector of `type`. The results' first axis runs over them.
Tensor on_basis(const Type& type, const TensorFunction& linear) {
  const Size count = product(type.shape);
  const Tensor identity = cast(iota({count, count}, 0) == iota({count, count}, 1), type.dtype);
  return batch_call(linear, {reshape(identity, joined({count}, type.shape))}, {type}, count,
                    true)[0];
}

}  // namespace

Tensors vjp(const Tensors& y, const Tensors& x, const Tensors& cotangents, GradOptions options,
            Site site) {
  const PublicCall call("vjp", site);
  const Differentiable f(y, x, options);
  const Tensors seeds = matching(cotangents, y, "cotangent");
  return placed_after(joined(y, seeds), f.pull(seeds, Zeros::unused));
}

Tensor vjp(const Operand& y, const Tensor& x, const Operand& cotangent, GradOptions options) {
  return vjp(Tensors{y}, Tensors{x}, Tensors{cotangent}, options, y.site())[0];
}

Tensors jvp(const Tensors& y, const Tensors& x, const Tensors& tangents, GradOptions options,
            Site site) {
  const PublicCall call("jvp", site);
  const Differentiable f(y, x, options);
  const Tensors seeds = matching(tangents, x, "tangent");
  return placed_after(joined(y, seeds), f.push(seeds, Zeros::unused));
}

Tensor jvp(const Operand& y, const Tensor& x, const Operand& tangent, GradOptions options) {
  return jvp(Tensors{y}, Tensors{x}, Tensors{tangent}, options, y.site())[0];
}

Tensors grad(const Operand& cost, const Tensors& wrt, GradOptions options) {
  const PublicCall call("grad", cost.site());
  require_scalar(cost);
  const Differentiable f({cost}, wrt, options);
  return placed_after({cost}, f.pull({filled(type_of(cost), 1)}, Zeros::none));
}

Tensor grad(const Operand& cost, const Tensor& wrt, GradOptions options) {
  return grad(cost, Tensors{wrt}, options)[0];
}

Tensor jacobian(const Operand& y, const Tensor& x, GradOptions options) {
  const PublicCall call("jacobian", y.site());
  if (is_complex(x.dtype())) {
    fail<DTypeError>(
        "no one matrix holds the derivatives for the complex {}: take them for real(x) and imag(x)",
        title_of(x));
  }
  if (is_complex(y.dtype())) {
    const int last = y.ndim() + x.ndim();
    return from_pairs(move_axis(jacobian(pairs_of(y), x, options), y.ndim(), last));
  }
  const Differentiable f({y}, {x}, options);
  const auto pull = [&](const Tensors& seed) { return f.pull(seed, Zeros::unused); };
  const auto push = [&](const Tensors& seed) { return f.push(seed, Zeros::unused); };
  // One pass per row or per column, whichever are fewer. A run-time size counts as large.
  const bool by_columns = x.size().is_static() && x.dtype() == y.dtype() &&
                          (!y.size().is_static() || x.size().value() < y.size().value());
  const Tensor matrix =
      by_columns ? move_axis(on_basis(type_of(x), push), 0, y.ndim()) : on_basis(type_of(y), pull);
  return placed_after({y}, {reshape(matrix, joined(y.shape(), x.shape()))})[0];
}

Tensor hessian(const Operand& cost, const Tensor& x, GradOptions options) {
  const PublicCall call("hessian", cost.site());
  return jacobian(grad(cost, x, options), x, options);
}

Tensor stop_gradient(const Operand& x) { return elementwise("stop_gradient", {x}, x.site()); }

}  // namespace croton
