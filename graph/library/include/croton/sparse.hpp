#pragma once

// Sparse matrices whose pattern is fixed when the graph is built, and whose values are a tensor.

#include <functional>

#include "croton/axes.hpp"
#include "croton/derivatives.hpp"

namespace croton::sparse {

class Pattern;

/// Rows, then columns.
using Extents = std::pair<std::int64_t, std::int64_t>;

/// A matrix in compressed columns, with the rows of each column ascending. An entry of the pattern
/// stays in it even if its value is 0. Matrices are immutable and cheap to copy.
class Matrix {
 public:
  /// Column j holds `values[k]` in row `indices[k]`, for each k from `indptr[j]` to just before
  /// `indptr[j + 1]`. Both arrays are vectors of integers.
  Matrix(const Operand& values, const Array& indices, const Array& indptr, Extents shape);
  /// For the library's own use.
  Matrix(std::shared_ptr<const Pattern> pattern, Tensor values);

  const Tensor& values() const { return values_; }
  const std::vector<std::int32_t>& indices() const;
  const std::vector<std::int32_t>& indptr() const;
  Extents shape() const;
  DType dtype() const { return values_.dtype(); }
  const std::shared_ptr<const Pattern>& pattern() const { return pattern_; }

  /// The same pattern. One value serves for all entries.
  Matrix with_values(const Operand& values) const;
  /// `fn` of the stored values. The other elements stay 0, whatever `fn` makes of 0.
  Matrix map(const std::function<Tensor(const Tensor&)>& fn, Site site = Site::here()) const;
  Matrix transpose(Site site = Site::here()) const;

  Tensor to_dense(Site site = Site::here()) const;
  /// A positive offset lies above the main diagonal.
  Tensor diagonal(std::int64_t offset = 0, Site site = Site::here()) const;
  Tensor sum(const Axes& axis = {}, Site site = Site::here()) const;

 private:
  /// This matrix, or with `transposed` its transpose, times the first axis of `x`.
  Tensor times(const Tensor& x, bool transposed) const;
  friend Tensor matmul(const Matrix& a, const Operand& b);
  friend Tensor matmul(const Operand& a, const Matrix& b);

  std::shared_ptr<const Pattern> pattern_;
  Tensor values_;
  /// The matrix that this is the transpose of, if it was made so. Products then reorder no values.
  std::shared_ptr<const Matrix> original_;
};

/// Entries in any order. Those in one place are added up.
Matrix from_coordinates(const Operand& values, const Array& rows, const Array& columns,
                        Extents shape);

/// A row for each element of `y` and a column for each of `x`, in row-major order. The pattern is
/// found from the graph, and holds for any values of its inputs.
Matrix jacobian(const Operand& y, const Tensor& x, GradOptions options = {});
/// The same for the gradient of a scalar. `upper` leaves out what lies below the diagonal.
Matrix hessian(const Operand& cost, const Tensor& x, bool upper = false, GradOptions options = {});

// The dense operand is a vector, a matrix or a batch of matrices.
Tensor matmul(const Matrix& a, const Operand& b);
Tensor matmul(const Operand& a, const Matrix& b);
Matrix matmul(const Matrix& a, const Matrix& b, Site site = Site::here());

// Elementwise work. A sum has the entries of either pattern, and a product those of both.
Matrix add(const Matrix& a, const Matrix& b, Site site = Site::here());
Matrix subtract(const Matrix& a, const Matrix& b, Site site = Site::here());
Matrix multiply(const Matrix& a, const Matrix& b, Site site = Site::here());
// `b` broadcasts to the shape of `a`, and is read only at its entries.
Matrix multiply(const Matrix& a, const Operand& b);
Matrix divide(const Matrix& a, const Operand& b);

inline Matrix operator+(const Matrix& a, const Matrix& b) { return add(a, b); }
inline Matrix operator-(const Matrix& a, const Matrix& b) { return subtract(a, b); }
inline Matrix operator*(const Matrix& a, const Matrix& b) { return multiply(a, b); }
inline Matrix operator*(const Matrix& a, const Operand& b) { return multiply(a, b); }
inline Matrix operator*(const Operand& a, const Matrix& b) { return multiply(b, a); }
inline Matrix operator/(const Matrix& a, const Operand& b) { return divide(a, b); }
inline Matrix operator-(const Matrix& a) { return multiply(a, -1); }

}  // namespace croton::sparse
