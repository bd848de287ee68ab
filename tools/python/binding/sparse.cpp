#include "croton/sparse.hpp"

#include "bind.hpp"

namespace croton::python {

using sparse::Extents;
using sparse::Matrix;

static constinit const Imported kMatrixClass("croton._sparse", "Matrix");

// Argument-dependent lookup finds the readers, so they cannot be in an unnamed namespace.

static Matrix read(const Argument& argument, As<Matrix>) {
  if (!kMatrixClass.is_type_of(argument.value)) argument.refuse("a sparse Matrix");
  return unwrap<Matrix>(argument.value);
}

namespace {

nb::object wrapped(const Matrix& matrix) { return wrap(kMatrixClass, matrix); }

template <Matrix (*kOperation)(const Matrix&, const Matrix&, Site)>
nb::object of_two(const Matrix& a, const Matrix& b) {
  return wrapped(kOperation(a, b, {}));
}

template <Matrix (*kOperation)(const Matrix&, const Operand&)>
nb::object with_dense(const Matrix& a, const Operand& b) {
  return wrapped(kOperation(a, b));
}

}  // namespace

void bind_sparse(const Binder& bind) {
  bind(
      "sparse::Matrix",
      +[](const Operand& values, const Array& indices, const Array& indptr, Extents shape) {
        return wrapped(Matrix(values, indices, indptr, shape));
      });
  bind(
      "sparse::from_coordinates",
      +[](const Operand& values, const Array& rows, const Array& columns, Extents shape) {
        return wrapped(sparse::from_coordinates(values, rows, columns, shape));
      });
  bind(
      "sparse::jacobian", +[](const Operand& y, const Tensor& x, GradOptions options) {
        return wrapped(sparse::jacobian(y, x, options));
      });
  bind(
      "sparse::hessian",
      +[](const Operand& cost, const Tensor& x, bool upper, GradOptions options) {
        return wrapped(sparse::hessian(cost, x, upper, options));
      });
  bind("sparse::values", +[](const Matrix& a) { return a.values(); });
  bind("sparse::indices", +[](const Matrix& a) { return Array::from(a.indices()); });
  bind("sparse::indptr", +[](const Matrix& a) { return Array::from(a.indptr()); });
  bind("sparse::shape", +[](const Matrix& a) { return a.shape(); });
  bind(
      "sparse::with_values",
      +[](const Matrix& a, const Operand& values) { return wrapped(a.with_values(values)); });
  bind("sparse::transpose", +[](const Matrix& a) { return wrapped(a.transpose({})); });
  bind("sparse::to_dense", +[](const Matrix& a) { return a.to_dense({}); });
  bind("sparse::diagonal", +[](const Matrix& a, std::int64_t k) { return a.diagonal(k, {}); });
  bind("sparse::sum", +[](const Matrix& a, const Axes& axis) { return a.sum(axis, {}); });
  bind("sparse::times_dense", +[](const Matrix& a, const Operand& b) { return matmul(a, b); });
  bind("sparse::dense_times", +[](const Operand& a, const Matrix& b) { return matmul(a, b); });
  bind("sparse::matmul", of_two<sparse::matmul>);
  bind("sparse::add", of_two<sparse::add>);
  bind("sparse::subtract", of_two<sparse::subtract>);
  bind("sparse::multiply", of_two<sparse::multiply>);
  bind("sparse::multiply_dense", with_dense<sparse::multiply>);
  bind("sparse::divide", with_dense<sparse::divide>);
}

}  // namespace croton::python
