#pragma once

// Matrices are the last two axes. The axes before them are a batch, and broadcast.
// Where no answer exists, as for a singular or indefinite matrix, the result is NaN.

#include <variant>

#include "croton/manipulation.hpp"
#include "croton/products.hpp"

namespace croton::linalg {

// Linear systems. A right-hand side with one axis is a vector; any other is a batch of matrices.

struct CholeskyOptions {
  /// Gives the transposed factor.
  bool upper = false;
};
/// The factor L of x = L L'. Takes the symmetric part of x, so the gradient is symmetric.
Tensor cholesky(const Operand& x, CholeskyOptions options = {});
/// Solves a x = b, given a's Cholesky factor.
Tensor cho_solve(const Operand& factor, const Operand& b, CholeskyOptions options = {});

struct TriangularOptions {
  /// Which triangle to read.
  bool lower = false;
  /// Solves a' x = b.
  bool trans = false;
  /// Takes the diagonal for ones, without reading it.
  bool unit_diagonal = false;
};
Tensor solve_triangular(const Operand& a, const Operand& b, TriangularOptions options = {});

Tensor solve(const Operand& a, const Operand& b);
Tensor inv(const Operand& x);
/// A negative `n` inverts.
Tensor matrix_power(const Operand& x, std::int64_t n);

/// Differentiable at singular matrices too.
Tensor det(const Operand& x);
struct SlogdetResult {
  Tensor sign;
  Tensor logabsdet;
};
SlogdetResult slogdet(const Operand& x);

// Factorisations.

struct QROptions {
  /// "reduced" or "complete".
  std::string mode = "reduced";
};
struct QRResult {
  Tensor Q;
  Tensor R;
};
QRResult qr(const Operand& x, const QROptions& options = {});

struct EighResult {
  /// Ascending.
  Tensor eigenvalues;
  /// One per column.
  Tensor eigenvectors;
};
/// Of the symmetric part of x, so the gradient is symmetric.
EighResult eigh(const Operand& x);
Tensor eigvalsh(const Operand& x);

struct SVDOptions {
  bool full_matrices = true;
};
struct SVDResult {
  Tensor U;
  /// Descending.
  Tensor S;
  Tensor Vh;
};
SVDResult svd(const Operand& x, SVDOptions options = {});
Tensor svdvals(const Operand& x);

// Matrices of any rank.

struct RankOptions {
  /// Singular values up to `rtol` times the largest count as zero. It broadcasts against the batch.
  /// The default is the type's epsilon times the longer side.
  std::optional<Operand> rtol;
};
Tensor matrix_rank(const Operand& x, const RankOptions& options = {});
Tensor pinv(const Operand& x, const RankOptions& options = {});

struct LstsqResult {
  Tensor solution;
  /// The sum of squared residuals of each right-hand side.
  Tensor residuals;
  Tensor rank;
  Tensor singular_values;
};
/// The shortest x that minimises the length of a x - b.
LstsqResult lstsq(const Operand& a, const Operand& b, const RankOptions& options = {});

// Norms neither overflow nor underflow on the way, and have gradient 0 at 0.

/// A number, "fro" or "nuc".
using NormOrder = std::variant<double, std::string>;

struct VectorNormOptions {
  Axes axis;
  bool keepdims = false;
  double ord = 2;
};
Tensor vector_norm(const Operand& x, const VectorNormOptions& options = {});

struct MatrixNormOptions {
  bool keepdims = false;
  /// "fro", "nuc", or plus or minus 1, 2 or infinity.
  NormOrder ord = "fro";
};
Tensor matrix_norm(const Operand& x, const MatrixNormOptions& options = {});

struct NormOptions {
  std::optional<NormOrder> ord;
  Axes axis;
  bool keepdims = false;
};
/// NumPy's: a vector norm over one axis and a matrix norm over two. With neither `ord` nor `axis`,
/// the length of the flattened tensor.
Tensor norm(const Operand& x, const NormOptions& options = {});

// Products and diagonals.

using croton::cross;
using croton::matmul;
using croton::matrix_transpose;
using croton::outer;
using croton::tensordot;
using croton::vecdot;

struct DiagonalOptions {
  /// Positive above the main diagonal.
  std::int64_t offset = 0;
};
Tensor diagonal(const Operand& x, DiagonalOptions options = {});

struct TraceOptions {
  std::int64_t offset = 0;
  std::optional<DType> dtype;
};
Tensor trace(const Operand& x, TraceOptions options = {});

}  // namespace croton::linalg

namespace croton {
using linalg::norm;
}
