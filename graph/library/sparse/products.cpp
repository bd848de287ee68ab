// Products of sparse matrices, and the sums along their axes, which are products with ones.

#include "croton/derivatives.hpp"
#include "croton/elementwise.hpp"
#include "croton/manipulation.hpp"
#include "croton/reductions.hpp"
#include "functions/arguments.hpp"
#include "sparse/pattern.hpp"

namespace croton::sparse {
namespace {

/// The reverse of a gather is a scatter, which neither vectors nor threads can share. So the rule
/// multiplies by the transpose instead. That product has such a rule too, `turns` - 1 more times,
/// which serves forward mode and second derivatives.
Tensor product(const Pattern& pattern, const Tensor& values, const Tensor& x, bool transposed,
               int turns) {
  const TensorFunction forward = [&](const Tensors& in) -> Tensors {
    return {pattern.bands(transposed, x.ndim() == 1).product(in[0], in[1])};
  };
  if (turns == 0 || !is_floating(x.dtype())) return forward({values, x})[0];
  const GradientRule rule = [&](const Tensors& in, const Tensors& /*out*/,
                                const Tensors& seeds) -> Tensors {
    const Tensors coordinates = pattern.coordinates();
    const Tensor terms = ir::gather(seeds[0], {coordinates[transposed ? 1 : 0]}) *
                         ir::gather(in[1], {coordinates[transposed ? 0 : 1]});
    return {sum(terms, {.axis = ir::axis_range(1, terms.ndim())}),
            product(pattern, in[0], seeds[0], !transposed, turns - 1)};
  };
  return custom_gradient(forward, rule)({values, x})[0];
}

std::string described(const Matrix& a) {
  return fmt::format("sparse [{}, {}]", a.shape().first, a.shape().second);
}

}  // namespace

Tensor Matrix::times(const Tensor& x, bool transposed) const {
  if (original_ != nullptr) return original_->times(x, !transposed);
  const DType dtype = ir::common_type({values_, x});
  const DType working = ir::working_type(dtype);
  return ir::cast(
      product(*pattern_, ir::convert(values_, working), ir::convert(x, working), transposed, 2),
      dtype);
}

Tensor Matrix::sum(const Axes& axis, Site site) const {
  const ir::PublicCall call("sum", site);
  const std::vector<int> axes = functions::sorted_axes(axis, 2);
  Tensor total = croton::sum(values_);
  if (axes.empty()) return ir::cast(to_dense(), total.dtype());
  if (axes.size() == 2) return total;
  const bool is_down = axes[0] == 0;
  return times(ir::filled({total.dtype(), {is_down ? shape().first : shape().second}}, 1), is_down);
}

Tensor matmul(const Matrix& a, const Operand& b) {
  const ir::PublicCall call("matmul", b.site());
  functions::require_rank_at_least(b, 1);
  const int axis = std::max(b.ndim() - 2, 0);
  const Tensor x = functions::with_size(
      b, axis, a.shape().second,
      fmt::format("cannot multiply {} by {}", described(a), ir::describe(b.shape())));
  return ir::move_axis(a.times(ir::move_axis(x, axis, 0), false), 0, axis);
}

Tensor matmul(const Operand& a, const Matrix& b) {
  const ir::PublicCall call("matmul", a.site());
  functions::require_rank_at_least(a, 1);
  const int axis = a.ndim() - 1;
  const Tensor x = functions::with_size(
      a, axis, b.shape().first,
      fmt::format("cannot multiply {} by {}", ir::describe(a.shape()), described(b)));
  return ir::move_axis(b.times(ir::move_axis(x, axis, 0), true), 0, axis);
}

/// The result's values are linear in those of `b`. So they are the product of those with another
/// sparse matrix, which has a column for each entry of `b`, and in it a column of `a`.
Matrix matmul(const Matrix& a, const Matrix& b, Site site) {
  const ir::PublicCall call("matmul", site);
  if (a.shape().second != b.shape().first)
    ir::fail<ShapeError>("cannot multiply {} by {}", described(a), described(b));
  Integers indices, indptr{0};
  Integers targets, starts{0}, factors;
  Integers entry_of_row(a.shape().first, -1);
  for (std::int64_t column = 0; column < b.shape().second; ++column) {
    const std::size_t first_term = factors.size();
    const std::int32_t first_entry = indptr.back();
    for (std::int32_t entry = b.indptr()[column]; entry < b.indptr()[column + 1]; ++entry) {
      const std::int32_t inner = b.indices()[entry];
      for (std::int32_t factor = a.indptr()[inner]; factor < a.indptr()[inner + 1]; ++factor) {
        factors.push_back(factor);
        const std::int32_t row = a.indices()[factor];
        if (entry_of_row[row] < first_entry) indices.push_back(row);
        entry_of_row[row] = first_entry;
      }
      starts.push_back(as_count(std::ssize(factors), "terms in a product"));
    }
    indptr.push_back(static_cast<std::int32_t>(indices.size()));
    std::sort(indices.begin() + first_entry, indices.end());
    for (std::int32_t entry = first_entry; entry < indptr.back(); ++entry)
      entry_of_row[indices[entry]] = entry;
    for (std::size_t term = first_term; term < factors.size(); ++term)
      targets.push_back(entry_of_row[a.indices()[factors[term]]]);
  }
  const Matrix terms(
      std::make_shared<Pattern>(std::move(targets), std::move(starts), indptr.back()),
      values_at(a.values(), factors));
  return {std::make_shared<Pattern>(std::move(indices), std::move(indptr), a.shape().first),
          matmul(terms, b.values())};
}

}  // namespace croton::sparse
