#pragma once

#include <variant>

#include "croton/tensor.hpp"

namespace croton {

Tensor zeros(const Shape& shape, DType dtype = float64, Site site = Site::here());
Tensor ones(const Shape& shape, DType dtype = float64, Site site = Site::here());
/// Holds zeros: a graph has no uninitialised values.
Tensor empty(const Shape& shape, DType dtype = float64, Site site = Site::here());
/// `value` may be any tensor that broadcasts to the shape. The type defaults to its type.
Tensor full(const Shape& shape, const Operand& value, std::optional<DType> dtype = std::nullopt);

Tensor zeros_like(const Operand& x, std::optional<DType> dtype = std::nullopt);
Tensor ones_like(const Operand& x, std::optional<DType> dtype = std::nullopt);
Tensor empty_like(const Operand& x, std::optional<DType> dtype = std::nullopt);
Tensor full_like(const Operand& x, const Operand& value, std::optional<DType> dtype = std::nullopt);

using SizeOrReal = std::variant<Size, double>;

/// Counts from `start` to just before `stop`: in int64, or in float64 if any argument is real.
/// Run-time sizes may be the ends of a range of integers.
Tensor arange(const SizeOrReal& start, const SizeOrReal& stop, const SizeOrReal& step = 1,
              std::optional<DType> dtype = std::nullopt, Site site = Site::here());
Tensor arange(const SizeOrReal& stop, std::optional<DType> dtype = std::nullopt,
              Site site = Site::here());

struct LinspaceOptions {
  std::optional<DType> dtype;
  bool endpoint = true;
};
/// `num` evenly spaced values along a new first axis. The ends may be tensors.
Tensor linspace(const Operand& start, const Operand& stop, const Size& num,
                LinspaceOptions options = {});

struct EyeOptions {
  /// Defaults to the number of rows.
  std::optional<Size> n_cols;
  /// The diagonal. A positive one lies above the main one.
  std::int64_t k = 0;
  DType dtype = float64;
};
/// Ones on a diagonal.
Tensor eye(const Size& n_rows, const EyeOptions& options = {}, Site site = Site::here());
Tensor identity(const Size& n_rows, DType dtype = float64, Site site = Site::here());
/// Ones on and below a diagonal.
Tensor tri(const Size& n_rows, const EyeOptions& options = {}, Site site = Site::here());

struct WhichDiagonal {
  std::int64_t k = 0;
};
/// Zeros above a diagonal of the last two axes.
Tensor tril(const Operand& x, WhichDiagonal options = {});
/// Zeros below a diagonal of the last two axes.
Tensor triu(const Operand& x, WhichDiagonal options = {});
/// The matrix with a vector on its diagonal, or the diagonal of a matrix.
Tensor diag(const Operand& x, WhichDiagonal options = {});

struct MeshgridOptions {
  /// "xy" swaps the first two axes; "ij" does not.
  std::string indexing = "xy";
};
Tensors meshgrid(const Tensors& vectors, const MeshgridOptions& options = {},
                 Site site = Site::here());

struct OneHotOptions {
  DType dtype = float64;
  int axis = -1;
};
/// A new axis that holds 1 at each label. A label outside [0, num_classes) gives only zeros.
Tensor one_hot(const Operand& labels, const Size& num_classes, OneHotOptions options = {});

}  // namespace croton
