#include "product.inc"

/* The lower factor of the symmetric part, or NaN. It is built transposed, four rows at a time. */
static void NAME(cholesky)(const void* const* in, void* const* out, const int64_t* n,
                           void* scratch) {
  const int64_t size = n[0];
  T* u = (T*)out[0];
  (void)scratch;
  NAME(symmetric_part)(u, (const T*)in[0], size);
  for (int64_t first = 0; first < size; first += 4) {
    const int64_t end = first + 4 < size ? first + 4 : size;
    NAME(subtract_product)(u + first * size + first, u + first, 1, size, u + first, size,
                           end - first, size - first, first);
    for (int64_t i = first; i < end; ++i) {
      T* row = u + i * size + i;
      for (int64_t j = first; j < i; ++j) {
        NAME(axpy)(row, -u[j * size + i], u + j * size + i, size - i);
      }
      if (!(row[0] > 0)) {
        NAME(fill)(u, (T)CT_NAN, size * size);
        return;
      }
      row[0] = SQRT(row[0]);
      NAME(divide)(row + 1, row[0], size - i - 1);
    }
  }
  for (int64_t i = 0; i < size; ++i) {
    for (int64_t j = 0; j < i; ++j) {
      u[i * size + j] = u[j * size + i];
      u[j * size + i] = 0;
    }
  }
}
