#pragma once
#include "rows.inc"

/* Replaces an upper triangle by the lower factor, which it builds transposed. Gives 0 if the matrix
   is not positive definite. */
HELPER int NAME(cholesky_in_place)(T* u, int64_t stride, int64_t size) {
  for (int64_t i = 0; i < size; ++i) {
    T* row = u + i * stride + i;
    NAME(subtract_rows)(row, u + i, stride, u + i, stride, i, size - i);
    if (!(row[0] > 0)) return 0;
    row[0] = SQRT(row[0]);
    NAME(divide)(row + 1, row[0], size - i - 1);
  }
  for (int64_t i = 0; i < size; ++i) {
    for (int64_t j = 0; j < i; ++j) {
      u[i * stride + j] = u[j * stride + i];
      u[j * stride + i] = 0;
    }
  }
  return 1;
}

/* The lower factor of the symmetric part, or NaN. */
HELPER void NAME(cholesky)(const void* const* in, void* const* out, const int64_t* n,
                           void* scratch) {
  const int64_t size = n[0];
  T* u = (T*)out[0];
  (void)scratch;
  for (int64_t i = 0; i < size; ++i) NAME(symmetric_row)(u, (const T*)in[0], size, i);
  if (!NAME(cholesky_in_place)(u, size, size)) NAME(fill)(u, (T)CT_NAN, size * size);
}
