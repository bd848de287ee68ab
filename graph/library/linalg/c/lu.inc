#pragma once
#include "rows.inc"

/* Factorises the columns from `begin` to `end`, and swaps rows within those only. */
HELPER void NAME(eliminate)(T* f, int64_t* swaps, int64_t size, int64_t begin, int64_t end) {
  for (int64_t j = begin; j < end; ++j) {
    T *column = f + j * size, largest = ABS(column[j]);
    int64_t pivot = j;
    for (int64_t i = j + 1; i < size; ++i) {
      if (ABS(column[i]) > largest) largest = ABS(column[i]), pivot = i;
    }
    swaps[j] = pivot;
    for (int64_t k = begin; k < end && pivot != j; ++k) {
      NAME(swap)(f + k * size + j, f + k * size + pivot, 1);
    }
    if (largest != 0) NAME(divide)(column + j + 1, column[j], size - j - 1);
    for (int64_t k = j + 1; k < end; ++k) {
      NAME(axpy)(f + k * size + j + 1, -f[k * size + j], column + j + 1, size - j - 1);
    }
  }
}

/* P a = L U, with partial pivoting. Gives L below the diagonal and U on and above it, stored by
   columns, and the row that each row was swapped with in turn. */
HELPER void NAME(lu)(const void* const* in, void* const* out, const int64_t* n, void* scratch) {
  (void)scratch;
  NAME(transpose)((T*)out[0], (const T*)in[0], n[0], n[0]);
  NAME(eliminate)((T*)out[0], (int64_t*)out[1], n[0], 0, n[0]);
}
