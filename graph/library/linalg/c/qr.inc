#include "reflection.inc"

/* Householder's method, on the transpose. n: rows, columns, and whether Q is to be square. */
static void NAME(qr)(const void* const* in, void* const* out, const int64_t* n, void* scratch) {
  const int64_t rows = n[0], columns = n[1], count = rows < columns ? rows : columns;
  const int64_t kept = n[2] ? rows : count;
  T *r = (T*)out[1], *a = (T*)scratch, *q = a + rows * columns, *weights = q + kept * rows;
  NAME(transpose)(a, (const T*)in[0], rows, columns);
  NAME(fill)(r, 0, kept * columns);
  for (int64_t k = 0; k < count; ++k) {
    r[k * columns + k] = NAME(make_reflection)(a + k * rows + k, rows - k, weights + k);
    NAME(reflect)(a, k + 1, columns, rows, a + k * rows, k, weights[k]);
    for (int64_t j = k + 1; j < columns; ++j) r[k * columns + j] = a[j * rows + k];
  }
  NAME(multiply_reflections)(q, kept, rows, a, weights, count, 0);
  NAME(transpose)((T*)out[0], q, kept, rows);
}
