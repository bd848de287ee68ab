#pragma once
#include "rows.inc"

/* c -= a b, for up to four rows of c. The rows of b and c lie `stride` apart, and a's element
   (i, p) is a[i * a_row + p * a_column]. */
HELPER void NAME(subtract_product)(T* c, const T* a, int64_t a_row, int64_t a_column, const T* b,
                                   int64_t stride, int64_t rows, int64_t columns, int64_t depth) {
  /* Rows that are missing repeat the first, and their sums are dropped. */
  const T *a1 = a + (rows > 1) * a_row, *a2 = a + (rows > 2) * 2 * a_row;
  const T* a3 = a + (rows > 3) * 3 * a_row;
  if (columns < 2 * WIDTH) {
    for (int64_t p = 0; p < depth; ++p) {
      for (int64_t i = 0; i < rows; ++i) {
        NAME(axpy)(c + i * stride, -a[i * a_row + p * a_column], b + p * stride, columns);
      }
    }
    return;
  }
  for (int64_t j = 0; j < columns && depth > 0; j += 2 * WIDTH) {
    /* The last tile moves back to fit. */
    const int64_t start = j + 2 * WIDTH <= columns ? j : columns - 2 * WIDTH;
    VECTOR s0 = {0}, s1 = s0, s2 = s0, s3 = s0, s4 = s0, s5 = s0, s6 = s0, s7 = s0;
    T tile[8 * WIDTH];
    for (int64_t p = 0, at = 0; p < depth; ++p, at += a_column) {
      const VECTOR left = LOAD(b + p * stride + start);
      const VECTOR right = LOAD(b + p * stride + start + WIDTH);
      s0 += a[at] * left, s1 += a[at] * right;
      s2 += a1[at] * left, s3 += a1[at] * right;
      s4 += a2[at] * left, s5 += a2[at] * right;
      s6 += a3[at] * left, s7 += a3[at] * right;
    }
    AT(tile) = s0, AT(tile + WIDTH) = s1, AT(tile + 2 * WIDTH) = s2, AT(tile + 3 * WIDTH) = s3;
    AT(tile + 4 * WIDTH) = s4, AT(tile + 5 * WIDTH) = s5;
    AT(tile + 6 * WIDTH) = s6, AT(tile + 7 * WIDTH) = s7;
    for (int64_t i = 0; i < rows; ++i) {
      T* to = c + i * stride + start;
      const T* sums = tile + i * 2 * WIDTH;
      if (start == j) {
        AT(to) -= LOAD(sums);
        AT(to + WIDTH) -= LOAD(sums + WIDTH);
      } else {
        for (int64_t k = j - start; k < 2 * WIDTH; ++k) to[k] -= sums[k];
      }
    }
  }
}
