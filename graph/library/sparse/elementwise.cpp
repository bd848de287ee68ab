// Elementwise work on sparse matrices.

#include "croton/elementwise.hpp"

#include "ir/coerce.hpp"
#include "sparse/pattern.hpp"

namespace croton::sparse {
namespace {

enum class Kept : std::uint8_t { either, both };

using Operation = Tensor (*)(const Operand&, const Operand&);

/// Walks down each column of both patterns together.
Matrix merged(const Matrix& a, const Matrix& b, Kept kept, Operation operation) {
  const auto [rows, columns] = a.shape();
  if (a.shape() != b.shape()) {
    ir::fail<ShapeError>("sparse matrices must have one shape, not [{}, {}] and [{}, {}]", rows,
                         columns, b.shape().first, b.shape().second);
  }
  if (*a.pattern() == *b.pattern()) return {a.pattern(), operation(a.values(), b.values())};
  Integers indices, indptr{0}, from_a, from_b;
  for (std::int64_t column = 0; column < columns; ++column) {
    const auto row_at = [&](const Matrix& matrix, std::int32_t entry) {
      return entry < matrix.indptr()[column + 1] ? matrix.indices()[entry] : INT32_MAX;
    };
    std::int32_t i = a.indptr()[column], j = b.indptr()[column];
    for (std::int32_t row = 0; (row = std::min(row_at(a, i), row_at(b, j))) != INT32_MAX;) {
      const std::int32_t in_a = row_at(a, i) == row ? i++ : -1;
      const std::int32_t in_b = row_at(b, j) == row ? j++ : -1;
      if (kept == Kept::both && (in_a < 0 || in_b < 0)) continue;
      indices.push_back(row);
      from_a.push_back(in_a);
      from_b.push_back(in_b);
    }
    indptr.push_back(as_count(std::ssize(indices), "entries"));
  }
  return {std::make_shared<Pattern>(std::move(indices), std::move(indptr), rows),
          operation(values_at(a.values(), from_a), values_at(b.values(), from_b))};
}

/// The elements of `dense` at the entries. An axis that broadcasts is not indexed.
Tensor at_entries(const Matrix& matrix, const Tensor& dense) {
  if (dense.ndim() == 0) return dense;
  const Shape whole{matrix.shape().first, matrix.shape().second};
  if (dense.ndim() > 2) {
    ir::fail<ShapeError>("{} does not broadcast to the sparse matrix's shape, {}",
                         ir::describe(dense.shape()), ir::describe(whole));
  }
  const Shape given = ir::joined(Shape(2 - dense.ndim(), 1), dense.shape());
  const Tensors coordinates = matrix.pattern()->coordinates();
  Shape stretched{1, 1};
  Shape indexed;
  Tensors indices;
  for (const int axis : {0, 1}) {
    if (given[axis] == 1) continue;
    indexed.push_back(stretched[axis] = whole[axis]);
    indices.push_back(coordinates[axis]);
  }
  return ir::gather(ir::reshape(ir::stretch(dense, stretched), indexed), indices);
}

}  // namespace

Matrix add(const Matrix& a, const Matrix& b, Site site) {
  const ir::PublicCall call("add", site);
  return merged(a, b, Kept::either, croton::add);
}

Matrix subtract(const Matrix& a, const Matrix& b, Site site) {
  const ir::PublicCall call("subtract", site);
  return merged(a, b, Kept::either, croton::subtract);
}

Matrix multiply(const Matrix& a, const Matrix& b, Site site) {
  const ir::PublicCall call("multiply", site);
  return merged(a, b, Kept::both, croton::multiply);
}

Matrix multiply(const Matrix& a, const Operand& b) {
  const ir::PublicCall call("multiply", b.site());
  return {a.pattern(), a.values() * at_entries(a, b)};
}

Matrix divide(const Matrix& a, const Operand& b) {
  const ir::PublicCall call("divide", b.site());
  return {a.pattern(), a.values() / at_entries(a, b)};
}

}  // namespace croton::sparse
