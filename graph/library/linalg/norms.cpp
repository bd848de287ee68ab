#include <cmath>

#include "linalg/matrices.hpp"
#include "primitives/norm.hpp"

namespace croton::linalg {
namespace {

/// Over sorted axes, for values that are not negative. The greatest of none is 0.
Tensor extreme_of(const Tensor& sizes, const std::vector<int>& axes, bool greatest) {
  if (!greatest) return min(sizes, {.axis = axes});
  const Tensor result = ir::reduce(ir::kMaximum, sizes, axes);
  return where(result < 0, 0, result);
}

Tensor norm_of_vectors(const Tensor& x, const std::vector<int>& axes, double order) {
  if (is_complex(x.dtype())) return norm_of_vectors(abs(x), axes, order);
  if (std::isnan(order)) ir::fail<Error>("the order must not be NaN");
  if (std::isinf(order)) return extreme_of(abs(x), axes, order > 0);
  if (order == 0) return ir::reduce(ir::kAdd, ir::cast(x != 0, x.dtype()), axes);
  if (order == 1) return ir::reduce(ir::kAdd, abs(x), axes);
  return ir::make_composite(ir::kNorm, {x}, {ir::Norm{axes, order}})[0];
}

Tensor norm_of_matrices(const Tensor& x, const NormOrder& order) {
  const int rank = x.ndim();
  if (order == NormOrder("fro")) return norm_of_vectors(x, {rank - 2, rank - 1}, 2);
  // abs gives a singular value of 0 the slope 0.
  if (order == NormOrder("nuc")) return sum(abs(svdvals(x)), {.axis = -1});
  const double* number = std::get_if<double>(&order);
  const double size = number != nullptr ? std::abs(*number) : 0;
  if (size != 1 && size != 2 && !std::isinf(size)) {
    std::visit(
        [](const auto& given) {
          ir::fail<Error>("a matrix's order must be fro, nuc, or plus or minus 1, 2 or inf, not {}",
                          given);
        },
        order);
  }
  const Tensor candidates =
      size == 2 ? abs(svdvals(x)) : sum(abs(x), {.axis = size == 1 ? -2 : -1});
  return extreme_of(candidates, {rank - 2}, *number > 0);
}

Tensor finished(const Tensor& norms, const Tensor& x, const std::vector<int>& axes, bool keepdims) {
  return ir::cast(keepdims ? expand_dims(norms, axes) : norms, real_type(answer_type({x})));
}

}  // namespace

Tensor vector_norm(const Operand& x, const VectorNormOptions& options) {
  const ir::PublicCall call("vector_norm", x.site());
  const std::vector<int> axes = functions::sorted_axes(options.axis, x.ndim());
  const Tensor vectors = ir::convert(x, ir::working_type(answer_type({x})));
  return finished(norm_of_vectors(vectors, axes, options.ord), x, axes, options.keepdims);
}

Tensor matrix_norm(const Operand& x, const MatrixNormOptions& options) {
  const ir::PublicCall call("matrix_norm", x.site());
  const Tensor norms = norm_of_matrices(as_matrices(x, answer_type({x})), options.ord);
  return finished(norms, x, {-2, -1}, options.keepdims);
}

Tensor norm(const Operand& x, const NormOptions& options) {
  const ir::PublicCall call("norm", x.site());
  const std::vector<int> axes = functions::listed_axes(options.axis, x.ndim());
  if (!options.ord) return vector_norm(x, {.axis = axes, .keepdims = options.keepdims});
  if (axes.size() == 2) {
    const Tensor norms = matrix_norm(moveaxis(x, axes, {-2, -1}), {.ord = *options.ord});
    return finished(norms, x, axes, options.keepdims);
  }
  if (axes.size() != 1) {
    ir::fail<ShapeError>("an order needs one axis or two, not {} of {}", axes.size(),
                         ir::describe(x));
  }
  if (const auto* name = std::get_if<std::string>(&*options.ord)) {
    ir::fail<Error>("a vector's order must be a number, not {}", *name);
  }
  return vector_norm(
      x, {.axis = axes, .keepdims = options.keepdims, .ord = std::get<double>(*options.ord)});
}

}  // namespace croton::linalg
