#pragma once

// Matrices are the last two axes. The axes before them are a batch, and broadcast.
// Where no answer exists, as for a singular or indefinite matrix, the result is NaN.

#include <functional>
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
/// `lower` and `upper` are one shorter than `diagonal`. It pivots, and takes linear time.
Tensor solve_tridiagonal(const Operand& lower, const Operand& diagonal, const Operand& upper,
                         const Operand& b);
/// The x for which a x + x a' = q.
Tensor solve_continuous_lyapunov(const Operand& a, const Operand& q);
/// The x for which x = a x a' + q.
Tensor solve_discrete_lyapunov(const Operand& a, const Operand& q);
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

struct LUOptions {
  /// Gives P as the indices for which x = L[P] U.
  bool p_indices = false;
};
struct LUResult {
  Tensor P;
  Tensor L;
  Tensor U;
};
/// x = P L U, with partial pivoting.
LUResult lu(const Operand& x, LUOptions options = {});

struct LUFactorResult {
  /// U, and below it L without its diagonal of ones.
  Tensor lu;
  /// The row that each row was swapped with, in turn.
  Tensor piv;
};
LUFactorResult lu_factor(const Operand& x);

struct LUSolveOptions {
  /// Solves a' x = b.
  bool trans = false;
};
/// Solves a x = b, given the two results of lu_factor(a).
Tensor lu_solve(const std::pair<Operand, Operand>& factors, const Operand& b,
                LUSolveOptions options = {});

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

// Functions of a matrix.

/// The exponential.
Tensor expm(const Operand& x);

/// The symmetric part of x, with `fn` applied to each of its eigenvalues, a scalar. The first two
/// derivatives are right at tied eigenvalues too.
Tensor funm_symmetric(const Operand& x, const std::function<Tensor(const Tensor&)>& fn);
/// For a positive semidefinite matrix.
Tensor sqrtm_symmetric(const Operand& x);
// These two are for a positive definite one.
Tensor inv_sqrtm_symmetric(const Operand& x);
Tensor logm_symmetric(const Operand& x);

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

/// The blocks along a diagonal, and zeros elsewhere. A vector is a block of one row.
Tensor block_diag(const Tensors& blocks, Site site = Site::here());

}  // namespace croton::linalg

namespace croton {
using linalg::norm;
}
