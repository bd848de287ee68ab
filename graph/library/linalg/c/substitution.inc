#pragma once
#include "triangle.inc"

/* One of lu's factors, or of their transposes. */
HELPER NAME(triangle) NAME(lu_factor)(const T* f, int64_t size, int64_t transposed, int64_t lower) {
  const int64_t row = transposed ? size : 1, column = transposed ? 1 : size;
  const NAME(triangle) factor = {f, row, column, size, lower, lower != transposed};
  return factor;
}

/* Applies lu's swaps to the rows of x, or undoes them. */
HELPER void NAME(permute)(T* x, const int64_t* swaps, int64_t size, int64_t columns, int undo) {
  for (int64_t done = 0; done < size; ++done) {
    const int64_t i = undo ? size - 1 - done : done;
    NAME(swap)(x + i * columns, x + swaps[i] * columns, columns);
  }
}

HELPER void NAME(substitute_vector)(NAME(triangle) a, T* x) {
  for (int64_t done = 0; done < a.size; ++done) {
    const int64_t i = a.lower ? done : a.size - 1 - done;
    const int64_t known = a.lower ? 0 : i + 1, unknown = a.lower ? i + 1 : 0;
    if (a.column == 1) x[i] -= NAME(dot)(a.values + i * a.row + known, x + known, done);
    if (!a.unit_diagonal) x[i] /= a.values[i * (a.row + a.column)];
    if (a.column == 1) continue;
    NAME(axpy)(x + unknown, -x[i], a.values + i * a.column + unknown, a.size - 1 - done);
  }
}

CT_INLINE void NAME(substitute_rows)(NAME(triangle) a, T* x, int64_t stride, int64_t columns) {
  int64_t i = 0;
  if (!a.lower) { /* Read from its end, an upper triangle is a lower one. */
    a.values += (a.size - 1) * (a.row + a.column);
    x += (a.size - 1) * stride;
    a.row = -a.row, a.column = -a.column, stride = -stride;
  }
  for (; i < (columns < WIDTH ? a.size : a.size % 4); ++i) {
    NAME(substitute_row)(&a, i, x, stride, columns);
  }
  for (; i < a.size; i += 4) NAME(substitute_four)(&a, i, x, stride, columns);
}

HELPER int NAME(is_singular)(NAME(triangle) a) {
  for (int64_t i = 0; i < a.size && !a.unit_diagonal; ++i) {
    if (a.values[i * (a.row + a.column)] == 0) return 1;
  }
  return 0;
}

/* Replaces x by the solution y of a y = x, or by NaN if a is singular. `spare` holds one column. */
HELPER void NAME(substitute)(NAME(triangle) a, T* x, int64_t columns, T* spare) {
  if (NAME(is_singular)(a)) {
    NAME(fill)(x, (T)CT_NAN, a.size * columns);
    return;
  }
  if (a.size <= 4 || (columns >= WIDTH && columns > 1)) {
    /* Panels that stay in the cache. The last takes what is left over. */
    for (int64_t j = 0, width; j < columns && a.size > 0; j += width) {
      width = columns - j < 128 ? columns - j : 64;
      NAME(substitute_rows)(a, x + j, columns, width);
    }
    return;
  }
  for (int64_t j = 0; j < columns; ++j) {
    for (int64_t i = 0; i < a.size; ++i) spare[i] = x[i * columns + j];
    NAME(substitute_vector)(a, spare);
    for (int64_t i = 0; i < a.size; ++i) x[i * columns + j] = spare[i];
  }
}
