#include "rows.inc"

/* Elimination with partial pivoting, which gives U a second diagonal above the main one. Its rows
   are divided by their pivots at once, so the way back waits for no division. The inputs are b, and
   the main, lower and upper diagonals. */
CT_INLINE void NAME(solve_tridiagonal)(const void* const* in, void* const* out, const int64_t* n,
                                       void* scratch) {
  const int64_t size = n[0], columns = n[1];
  const T *b = (const T*)in[0], *main_diagonal = (const T*)in[1];
  const T *lower = (const T*)in[2], *upper = (const T*)in[3];
  T *x = (T*)out[0], *first = (T*)scratch, *second = first + size, pivot, beside;
  int64_t i = 0;
  if (size == 0 || n[3] != size - 1) {
    NAME(fill)(x, (T)CT_NAN, size * columns);
    return;
  }
  pivot = main_diagonal[0], beside = size > 1 ? upper[0] : 0;
  NAME(copy)(x, b, columns);
  for (; i + 1 < size; ++i) {
    T *row = x + i * columns, *next = row + columns;
    /* The next row, from the pivot's column on. */
    const T below = lower[i], middle = main_diagonal[i + 1];
    const T last = i + 2 < size ? upper[i + 1] : 0;
    NAME(copy)(next, b + (i + 1) * columns, columns);
    if (ABS(below) > ABS(pivot)) {
      const T eliminated = pivot;
      NAME(swap)(row, next, columns);
      NAME(divide)(row, below, columns);
      NAME(axpy)(next, -eliminated, row, columns);
      first[i] = middle / below, second[i] = last / below;
      pivot = beside - eliminated * first[i], beside = -eliminated * second[i];
    } else {
      if (pivot == 0) break;
      first[i] = beside / pivot, second[i] = 0;
      NAME(divide)(row, pivot, columns);
      NAME(axpy)(next, -below, row, columns);
      pivot = middle - below * first[i], beside = last;
    }
  }
  if (pivot == 0) {
    NAME(fill)(x, (T)CT_NAN, size * columns);
    return;
  }
  NAME(divide)(x + i * columns, pivot, columns);
  while (i-- > 0) {
    T* row = x + i * columns;
    if (i + 2 < size) NAME(axpy)(row, -second[i], row + 2 * columns, columns);
    NAME(axpy)(row, -first[i], row + columns, columns);
  }
}
