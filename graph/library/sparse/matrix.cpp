// Making sparse matrices, and reading them.

#include <numeric>

#include "croton/elementwise.hpp"
#include "ir/coerce.hpp"
#include "sparse/pattern.hpp"

namespace croton::sparse {
namespace {

Tensor one_for_each(const Tensor& values, std::int64_t entries) {
  const Tensor strong = ir::convert(values, values.dtype());
  if (values.ndim() == 0) return ir::stretch(strong, {entries});
  const std::string message = fmt::format("needs one value for each of the {} entries, not {}",
                                          entries, ir::describe(values.shape()));
  if (values.ndim() != 1) ir::fail<ShapeError>("{}", message);
  return ir::conform(strong, {entries}, message);
}

/// Adds the values into zeros. Bools have no sum, so any true one counts.
Tensor added_at(const Shape& shape, const Tensor& values, const Tensors& places) {
  return ir::scatter(ir::zeros_of({values.dtype(), shape}), values, places,
                     values.dtype() == bool_ ? &ir::kMaximum : &ir::kAdd);
}

}  // namespace

Matrix::Matrix(const Operand& values, const Array& indices, const Array& indptr, Extents shape) {
  const ir::PublicCall call("sparse.Matrix", values.site());
  pattern_ = checked_pattern(indices, indptr, shape);
  values_ = one_for_each(values, pattern_->entries());
}

Matrix::Matrix(std::shared_ptr<const Pattern> pattern, Tensor values)
    : pattern_(std::move(pattern)), values_(std::move(values)) {}

const Integers& Matrix::indices() const { return pattern_->indices(); }
const Integers& Matrix::indptr() const { return pattern_->indptr(); }
Extents Matrix::shape() const { return {pattern_->rows(), pattern_->columns()}; }

Matrix Matrix::with_values(const Operand& values) const {
  const ir::PublicCall call("with_values", values.site());
  return {pattern_, one_for_each(values, pattern_->entries())};
}

Matrix Matrix::map(const std::function<Tensor(const Tensor&)>& fn, Site site) const {
  return with_values({fn(values_), site});
}

Matrix Matrix::transpose(Site site) const {
  if (original_ != nullptr) return *original_;
  const ir::PublicCall call("transpose", site);
  const auto& [pattern, sources] = pattern_->transpose();
  Matrix turned(pattern, values_at(values_, sources));
  turned.original_ = std::make_shared<Matrix>(*this);
  return turned;
}

Tensor Matrix::to_dense(Site site) const {
  const ir::PublicCall call("to_dense", site);
  return added_at({pattern_->rows(), pattern_->columns()}, values_, pattern_->coordinates());
}

Tensor Matrix::diagonal(std::int64_t offset, Site site) const {
  const ir::PublicCall call("diagonal", site);
  const auto [rows, columns] = shape();
  offset = std::clamp(offset, -rows, columns);
  Integers entries;
  for (std::int64_t j = std::max<std::int64_t>(offset, 0); j < std::min(columns, rows + offset);
       ++j) {
    const auto first = indices().begin(), end = first + indptr()[j + 1];
    const auto found = std::lower_bound(first + indptr()[j], end, j - offset);
    const bool is_stored = found != end && *found == j - offset;
    entries.push_back(is_stored ? static_cast<std::int32_t>(found - first) : -1);
  }
  return values_at(values_, entries);
}

Matrix from_coordinates(const Operand& values, const Array& rows, const Array& columns,
                        Extents shape) {
  const ir::PublicCall call("from_coordinates", values.site());
  const Integers down = integers_below(rows, as_count(shape.first, "rows"), "rows");
  const Integers across = integers_below(columns, as_count(shape.second, "columns"), "columns");
  if (down.size() != across.size())
    ir::fail<ShapeError>("there are {} rows but {} columns", down.size(), across.size());
  const Tensor given = one_for_each(values, std::ssize(down));
  const auto place = [&](std::int32_t k) { return std::pair(across[k], down[k]); };
  Integers order(down.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, place);

  Integers indices;
  Integers indptr(shape.second + 1);
  Integers entries(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) {
    if (i == 0 || place(order[i]) != place(order[i - 1])) {
      indices.push_back(down[order[i]]);
      ++indptr[across[order[i]] + 1];
    }
    entries[order[i]] = static_cast<std::int32_t>(indices.size() - 1);
  }
  std::partial_sum(indptr.begin(), indptr.end(), indptr.begin());
  const Tensor stored =
      indices.size() == order.size()
          ? values_at(given, order)
          : added_at({indices.size()}, given, {as_index(stored_integers(entries))});
  return {std::make_shared<Pattern>(std::move(indices), std::move(indptr), shape.first), stored};
}

}  // namespace croton::sparse
