#pragma once
#include "triangle.inc"

/* Finishes the block of four rows and columns on the diagonal, given the rows before it. */
CT_INLINE int NAME(cholesky_corner)(T* u, int64_t stride, int64_t first) {
  T *corner = u + first * (stride + 1), s[4][4];
  CT_UNROLLED for (int i = 0; i < 4; ++i) {
    CT_UNROLLED for (int j = i; j < 4; ++j) s[i][j] = corner[i * stride + j];
  }
  for (int64_t p = 0; p < first; ++p) {
    const T* above = u + p * stride + first;
    CT_UNROLLED for (int i = 0; i < 4; ++i) {
      CT_UNROLLED for (int j = i; j < 4; ++j) s[i][j] -= above[i] * above[j];
    }
  }
  CT_UNROLLED for (int i = 0; i < 4; ++i) {
    if (!(s[i][i] > 0)) return 0;
    corner[i * stride + i] = s[i][i] = SQRT(s[i][i]);
    CT_UNROLLED for (int j = i + 1; j < 4; ++j) {
      corner[i * stride + j] = s[i][j] /= s[i][i];
      CT_UNROLLED for (int k = i + 1; k <= j; ++k) s[k][j] -= s[i][k] * s[i][j];
    }
  }
  return 1;
}

/* Replaces an upper triangle by the lower factor, which it builds transposed. Gives 0 if the matrix
   is not positive definite. */
CT_INLINE int NAME(cholesky_in_place)(T* u, int64_t stride, int64_t size) {
  const NAME(triangle) factor = {u, 1, stride, size, 1, 0};
  for (int64_t i = 0; i < size; ++i) {
    const int64_t beside = size - i - 4;
    T* row = u + i * stride + i;
    /* The first test is for the compiler, which drops this branch for a small static size. */
    if (size >= WIDTH + 4 && beside % 4 == 0 && (beside == 0 || beside >= WIDTH)) {
      if (!NAME(cholesky_corner)(u, stride, i)) return 0;
      NAME(substitute_four)(&factor, i, u + i + 4, stride, beside);
      i += 3;
      continue;
    }
    for (int64_t p = 0; p < i; ++p) {
      NAME(axpy)(row, -u[p * stride + i], u + p * stride + i, size - i);
    }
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
CT_INLINE void NAME(cholesky)(const void* const* in, void* const* out, const int64_t* n,
                              void* scratch) {
  const int64_t size = n[0];
  T* u = (T*)out[0];
  (void)scratch;
  for (int64_t i = 0; i < size; ++i) NAME(symmetric_row)(u, (const T*)in[0], size, i);
  if (!NAME(cholesky_in_place)(u, size, size)) NAME(fill)(u, (T)CT_NAN, size * size);
}
