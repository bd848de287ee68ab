#include "linalg/in_steps.hpp"

#include "functions/arguments.hpp"
#include "linalg/matrices.hpp"

namespace croton::linalg {
namespace {

constexpr std::int64_t kLargestSide = 12;

Tensor row_of(const Tensor& x, std::int64_t row) {
  return functions::slice_axis(x, x.ndim() - 2, row, 1);
}

Tensor element_of(const Tensor& x, std::int64_t row, std::int64_t column) {
  return functions::slice_axis(row_of(x, row), x.ndim() - 1, column, 1);
}

}  // namespace

Tensors cholesky_in_steps(const ir::Node& node) {
  const Tensor& a = node.inputs[0];
  const std::int64_t side = a.shape(-1).value();
  if (side > kLargestSide) return {};
  std::vector<Tensors> factor(side);
  Tensor is_positive;
  for (std::int64_t i = 0; i < side; ++i) {
    for (std::int64_t j = 0; j <= i; ++j) {
      Tensor rest =
          i == j ? element_of(a, i, i) : 0.5 * element_of(a, i, j) + 0.5 * element_of(a, j, i);
      for (std::int64_t k = 0; k < j; ++k) rest = rest - factor[i][k] * factor[j][k];
      factor[i].push_back(i == j ? sqrt(rest) : rest / factor[j][j]);
      if (i == j) is_positive = i == 0 ? rest > 0 : is_positive & (rest > 0);
    }
  }
  Tensors rows;
  for (Tensors& row : factor) {
    row.resize(side, ir::zeros_of(ir::type_of(row[0])));
    for (Tensor& element : row) element = where(is_positive, element, NAN);
    rows.push_back(ir::concatenate(row, a.ndim() - 1));
  }
  return {ir::concatenate(rows, a.ndim() - 2)};
}

Tensors substitution_in_steps(const Tensor& a, const Tensor& b, bool lower, bool unit_diagonal) {
  const std::int64_t side = a.shape(-1).value();
  if (side > kLargestSide) return {};
  Tensors rows(side);
  for (std::int64_t step = 0; step < side; ++step) {
    const std::int64_t i = lower ? step : side - 1 - step;
    Tensor rest = row_of(b, i);
    for (std::int64_t k = 0; k < side; ++k) {
      if (rows[k].defined()) rest = rest - element_of(a, i, k) * rows[k];
    }
    rows[i] = unit_diagonal ? rest : rest / element_of(a, i, i);
  }
  return {ir::concatenate(rows, b.ndim() - 2)};
}

}  // namespace croton::linalg
