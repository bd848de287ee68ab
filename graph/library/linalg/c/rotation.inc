#pragma once
#include "reflection.inc"

/* Vectors, one per row. The length is 0 if they are not wanted. */
typedef struct {
  T* rows;
  int64_t length;
} NAME(basis);

HELPER void NAME(rotate_pair)(T* x, T* y, int64_t n, T c, T s) {
  const int64_t whole = n - n % WIDTH;
  for (int64_t i = 0; i < whole; i += WIDTH) {
    const VECTOR a = LOAD(x + i), b = LOAD(y + i);
    AT(x + i) = c * a + s * b;
    AT(y + i) = c * b - s * a;
  }
  for (int64_t i = whole; i < n; ++i) {
    const T a = x[i], b = y[i];
    x[i] = c * a + s * b;
    y[i] = c * b - s * a;
  }
}

HELPER void NAME(rotate)(NAME(basis) basis, int64_t first, int64_t second, T c, T s) {
  const int64_t n = basis.length;
  NAME(rotate_pair)(basis.rows + first * n, basis.rows + second * n, n, c, s);
}

/* Sorts the values, ascending if the direction is 1, with the vectors of both bases. */
HELPER void NAME(sort_values)(T* d, int64_t size, T direction, NAME(basis) a, NAME(basis) b) {
  for (int64_t i = 0; i < size; ++i) {
    int64_t best = i;
    T least = direction * d[i];
    for (int64_t j = i + 1; j < size; ++j) {
      if (direction * d[j] < least) least = direction * d[j], best = j;
    }
    NAME(swap)(d + i, d + best, 1);
    NAME(swap)(a.rows + i * a.length, a.rows + best * a.length, a.length);
    NAME(swap)(b.rows + i * b.length, b.rows + best * b.length, b.length);
  }
}

/* Makes the first large element of a's i-th vector positive, and flips b's along. The sign is
   arbitrary, but should not depend on rounding, so the threshold avoids common ratios. */
HELPER void NAME(fix_sign)(NAME(basis) a, NAME(basis) b, int64_t i) {
  const T *x = a.rows + i * a.length, large = (T)0.61 * NAME(largest)(x, a.length);
  int64_t j = 0;
  while (j < a.length && ABS(x[j]) < large) ++j;
  if (j == a.length || x[j] > 0) return;
  NAME(scale)(a.rows + i * a.length, -1, a.length);
  NAME(scale)(b.rows + i * b.length, -1, b.length);
}
