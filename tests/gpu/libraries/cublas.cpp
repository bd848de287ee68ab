// A stand-in for libcublas.so.13. Matrices are stored by columns.

#include <fmt/core.h>

#include <map>

#include "stand_in.hpp"

using namespace croton;
using namespace croton::stand_in;

namespace {

enum Status : int { kSuccess = 0, kInvalidValue = 7, kNotSupported = 15 };
enum Compute : int { k32F = 68, k64F = 70, k32FastTf32 = 77 };

struct Handle {
  void* stream = nullptr;
  bool has_workspace = false;
};

/// A batch of matrices, of `rows` by `columns` once any transposition is done.
struct Matrices {
  const void* data;
  DType dtype;
  bool transposed;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t leading;
  std::int64_t stride;

  bool is_valid() const { return leading >= (transposed ? columns : rows) && stride >= 0; }
  std::int64_t at(std::int64_t item, std::int64_t row, std::int64_t column) const {
    return item * stride + (transposed ? row * leading + column : column * leading + row);
  }
  std::int64_t reach(std::int64_t items) const { return at(items - 1, rows - 1, columns - 1) + 1; }
};

DType dtype_numbered(int type) {
  return std::map<int, DType>{{0, float32}, {1, float64}, {2, float16}, {14, bfloat16}}.at(type);
}

void multiply(const Matrices& a, const Matrices& b, const Matrices& c, int items) {
  const std::vector<double> left = read_values(a.data, a.dtype, a.reach(items));
  const std::vector<double> right = read_values(b.data, b.dtype, b.reach(items));
  void* result = on_host(c.data, c.reach(items) * itemsize(c.dtype));
  for (int item = 0; item < items; ++item) {
    for (std::int64_t column = 0; column < c.columns; ++column) {
      for (std::int64_t row = 0; row < c.rows; ++row) {
        double sum = 0;
        for (std::int64_t k = 0; k < a.columns; ++k)
          sum += left[a.at(item, row, k)] * right[b.at(item, k, column)];
        write_value(result, c.dtype, c.at(item, row, column), sum);
      }
    }
  }
}

}  // namespace

extern "C" {

int cublasCreate_v2(Handle** handle) {
  if (const int status = setting_or("start", kSuccess)) return status;
  *handle = new Handle;
  return kSuccess;
}

int cublasDestroy_v2(Handle* handle) {
  delete handle;
  return kSuccess;
}

int cublasSetMathMode(Handle*, int) { return kSuccess; }

int cublasSetStream_v2(Handle* handle, void* stream) {
  *handle = {stream, false};
  return kSuccess;
}

int cublasSetWorkspace_v2(Handle* handle, void* workspace, std::size_t) {
  handle->has_workspace = workspace != nullptr;
  return kSuccess;
}

const char* cublasGetStatusName(int status) {
  return status == 13 ? "CUBLAS_STATUS_EXECUTION_FAILED" : "another status";
}

int cublasGemmStridedBatchedEx(Handle* handle, int transpose_a, int transpose_b, int m, int n,
                               int k, const void* alpha, const void* a, int type_a, int leading_a,
                               long long stride_a, const void* b, int type_b, int leading_b,
                               long long stride_b, const void* beta, void* c, int type_c,
                               int leading_c, long long stride_c, int items, int compute, int) {
  const Matrices left{a, dtype_numbered(type_a), transpose_a != 0, m, k, leading_a, stride_a};
  const Matrices right{b, dtype_numbered(type_b), transpose_b != 0, k, n, leading_b, stride_b};
  const Matrices result{c, dtype_numbered(type_c), false, m, n, leading_c, stride_c};
  record(fmt::format("gemm dtype={} result={} items={} m={} n={} k={} tf32={:d} workspace={:d}",
                     name_of(left.dtype), name_of(result.dtype), items, m, n, k,
                     compute == k32FastTf32, handle->has_workspace));
  if (const int status = setting_or("fail", kSuccess)) return status;
  if (m < 1 || n < 1 || k < 1 || items < 1 || !left.is_valid() || !right.is_valid() ||
      !result.is_valid() || !overwrites(alpha, beta, result.dtype))
    return kInvalidValue;
  const bool computes = left.dtype == float64
                            ? compute == k64F
                            : compute == k32F || (compute == k32FastTf32 && left.dtype == float32);
  const bool widens = left.dtype < float32 && result.dtype == float32;
  if (!computes || type_a != type_b || (type_a != type_c && !widens)) return kNotSupported;
  enqueue(handle->stream, [=] { multiply(left, right, result, items); });
  return kSuccess;
}

int cublasGemmEx(Handle* handle, int transpose_a, int transpose_b, int m, int n, int k,
                 const void* alpha, const void* a, int type_a, int leading_a, const void* b,
                 int type_b, int leading_b, const void* beta, void* c, int type_c, int leading_c,
                 int compute, int algorithm) {
  return cublasGemmStridedBatchedEx(handle, transpose_a, transpose_b, m, n, k, alpha, a, type_a,
                                    leading_a, 0, b, type_b, leading_b, 0, beta, c, type_c,
                                    leading_c, 0, 1, compute, algorithm);
}

}  // extern "C"
