#include "product.inc"

/* Eliminates column j from the columns before `end`, and gives the row that it swapped with. */
static int64_t NAME(eliminate)(T* f, int64_t size, int64_t j, int64_t end) {
  T *column = f + j * size, largest = ABS(column[j]);
  int64_t pivot = j;
  for (int64_t i = j + 1; i < size; ++i) {
    if (ABS(column[i]) > largest) largest = ABS(column[i]), pivot = i;
  }
  for (int64_t k = 0; k < size && pivot != j; ++k) {
    NAME(swap)(f + k * size + j, f + k * size + pivot, 1);
  }
  if (largest != 0) NAME(divide)(column + j + 1, column[j], size - j - 1);
  for (int64_t k = j + 1; k < end; ++k) {
    NAME(axpy)(f + k * size + j + 1, -f[k * size + j], column + j + 1, size - j - 1);
  }
  return pivot;
}

/* P a = L U, with partial pivoting. Gives L below the diagonal and U on and above it, stored by
   columns, and the row that each row was swapped with in turn. */
static void NAME(lu)(const void* const* in, void* const* out, const int64_t* n, void* scratch) {
  const int64_t size = n[0];
  T* f = (T*)out[0];
  int64_t* swaps = (int64_t*)out[1];
  (void)scratch;
  NAME(transpose)(f, (const T*)in[0], size, size);
  for (int64_t first = 0; first < size; first += 8) {
    const int64_t end = first + 8 < size ? first + 8 : size;
    for (int64_t j = first; j < end; ++j) swaps[j] = NAME(eliminate)(f, size, j, end);
    for (int64_t k = end; k < size; k += 4) {
      const int64_t count = size - k < 4 ? size - k : 4;
      T* columns = f + k * size;
      for (int64_t j = first; j < end; ++j) {
        for (int64_t i = j + 1; i < end; ++i) {
          const T factor = f[j * size + i];
          for (int64_t c = 0; c < count; ++c)
            columns[c * size + i] -= factor * columns[c * size + j];
        }
      }
      NAME(subtract_product)(columns + end, columns + first, size, 1, f + first * size + end, size,
                             count, size - end, end - first);
    }
  }
}
