#pragma once
#include "rows.inc"

/* Steps of forward substitution. Each replaces some rows of x by those of the solution y of
   a y = x, for a lower triangle, given that the rows before them are solved. */

/* Element (i, j) is values[i * row + j * column], where one of the two strides is 1. */
typedef struct {
  const T* values;
  int64_t row, column, size, lower, unit_diagonal;
} NAME(triangle);

CT_INLINE void NAME(substitute_row)(const NAME(triangle)* a, int64_t i, T* x, int64_t stride,
                                    int64_t columns) {
  const T* row = a->values + i * a->row;
  for (int64_t p = 0; p < i; ++p) {
    NAME(axpy)(x + i * stride, -row[p * a->column], x + p * stride, columns);
  }
  if (!a->unit_diagonal) NAME(divide)(x + i * stride, row[i * a->column], columns);
}

/* Four rows at once, which stay in registers two vectors at a time. It needs WIDTH columns,
   or none. */
CT_INLINE void NAME(substitute_four)(const NAME(triangle)* a, int64_t first, T* x, int64_t stride,
                                     int64_t columns) {
  const int64_t row = a->row, column = a->column, unit_diagonal = a->unit_diagonal;
  const int64_t vectors = (columns + WIDTH - 1) / WIDTH;
  const T* factors = a->values + first * row;
  T* own = x + first * stride;
  /* The last vector moves back to fit. It may overlap only its partner, so an odd one out comes
     first, and is its own partner. */
  for (int64_t pair = -(vectors % 2); pair < vectors; pair += 2) {
    const int64_t left = pair < 0 ? 0 : pair * WIDTH;
    const int64_t right = pair + 2 < vectors ? (pair + 1) * WIDTH : columns - WIDTH;
    VECTOR l[4], r[4];
    CT_UNROLLED for (int i = 0; i < 4; ++i) {
      l[i] = LOAD(own + i * stride + left), r[i] = LOAD(own + i * stride + right);
    }
    for (int64_t p = 0; p < first; ++p) {
      const VECTOR known_l = LOAD(x + p * stride + left), known_r = LOAD(x + p * stride + right);
      CT_UNROLLED for (int i = 0; i < 4; ++i) {
        const T factor = factors[i * row + p * column];
        l[i] -= factor * known_l, r[i] -= factor * known_r;
      }
    }
    CT_UNROLLED for (int i = 0; i < 4; ++i) {
      const T* corner = factors + i * row + first * column;
      CT_UNROLLED for (int p = 0; p < i; ++p) {
        l[i] -= corner[p * column] * l[p], r[i] -= corner[p * column] * r[p];
      }
      if (!unit_diagonal) l[i] /= corner[i * column], r[i] /= corner[i * column];
      AT(own + i * stride + left) = l[i], AT(own + i * stride + right) = r[i];
    }
  }
}
