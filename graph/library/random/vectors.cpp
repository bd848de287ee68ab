// The draws whose items are vectors.

#include "croton/derivatives.hpp"
#include "linalg/matrices.hpp"
#include "random/state.hpp"

namespace croton::random {
namespace {

Shape all_but_last(const Tensor& x) {
  functions::require_rank_at_least(x, 1);
  return ir::part(x.shape(), 0, x.ndim() - 1);
}

/// The probabilities, in which the last takes up what the others leave. A sum that is 1 but for
/// rounding changes nothing, so a last probability of 0 stays 0.
Tensor completed(const Tensor& given) {
  const Tensor p = ir::convert(stop_gradient(given), float64);
  const Tensor missing = 1 - sum(p, {.axis = -1, .keepdims = true});
  const double rounding = runtime::is_half(given.dtype()) ? 1e-2 : 1e-6;
  const Tensor is_last = ir::iota({p.shape(-1)}) == p.shape(-1) - 1;
  return where(is_last & (p >= 0) & ~(abs(missing) <= rounding), p + missing, p);
}

}  // namespace

Tensor Stream::multinomial(const Operand& n, const Operand& pvals,
                           const SampleOptions& options) const {
  const ir::PublicCall call("multinomial", n.site());
  const Noise noise =
      current()->draw(options.shape, {n, ir::zeros_of({bool_, all_but_last(pvals)})});
  const Tensor p = ir::stretch(completed(pvals), ir::joined(noise.shape(), {pvals.shape(-1)}));
  const Tensor trials = ir::stretch(ir::convert(stop_gradient(n), float64), noise.shape());
  return as_count(sample_multinomial(noise, trials, p), options.dtype);
}

Tensor Stream::dirichlet(const Operand& alpha, const SampleOptions& options) const {
  const ir::PublicCall call("dirichlet", alpha.site());
  const Shape batch = options.shape.value_or(all_but_last(alpha));
  return current()->reals(
      {ir::joined(batch, {alpha.shape(-1)}), options.dtype}, {alpha},
      [](const Noise& noise, const Tensors& in) { return sample_dirichlet(noise, in[0]); });
}

Tensor Stream::multivariate_normal(const Operand& mean, const Operand& cov,
                                   const MultivariateOptions& options) const {
  const ir::PublicCall call("multivariate_normal", mean.site());
  const std::string& method = options.method;
  if (method != "cholesky" && method != "eigh" && method != "svd") {
    ir::fail<Error>(R"(the method must be "cholesky", "eigh" or "svd", not "{}")", method);
  }
  const DType dtype = float_type(options.dtype, {mean, cov});
  // The factor is as precise as the covariance, whatever the draw's type.
  const DType working = itemsize(cov.dtype()) == 8 ? float64 : ir::working_type(dtype);
  const Tensor matrix = linalg::squared_off(linalg::as_matrices(cov, working));
  const Shape batch = options.shape ? *options.shape
                                    : ir::common_shape({all_but_last(mean), linalg::batch_of(cov)});
  functions::require_rank_at_least(mean, 1);
  const Shape shape = ir::joined(batch, {matrix.shape(-1)});
  const Tensor centre = functions::with_size(
      ir::convert(mean, working), mean.ndim() - 1, matrix.shape(-1),
      fmt::format("a mean of shape {} does not go with a covariance of shape {}",
                  ir::describe(mean.shape()), ir::describe(cov.shape())));
  const Tensor factor =
      method == "cholesky" ? linalg::cholesky(matrix) : linalg::sqrtm_symmetric(matrix);
  const Tensor rows = expand_dims(current()->draw(shape, {}).normal(working), -2);
  const Tensor offsets = squeeze(matmul(rows, matrix_transpose(factor)), -2);
  return ir::cast(ir::stretch(centre, shape) + ir::stretch(offsets, shape), dtype);
}

}  // namespace croton::random
