#pragma once
#include "rows.inc"

/* Takes multiples of the n elements after x[0] from those of four columns, which begin with the
   multipliers. */
CT_INLINE void NAME(eliminate_four)(T* columns, int64_t stride, const T* x, int64_t n) {
  const int64_t whole = n - n % WIDTH;
  T factors[4];
  CT_UNROLLED for (int k = 0; k < 4; ++k) factors[k] = columns[k * stride];
  for (int64_t i = 1; i <= n - whole; ++i) {
    const T value = x[i];
    CT_UNROLLED for (int k = 0; k < 4; ++k) columns[k * stride + i] -= factors[k] * value;
  }
  /* Vectors count from the end, so each step loads the very ones that the last step stored. */
  for (int64_t i = n - whole + 1; i <= n; i += WIDTH) {
    const VECTOR values = LOAD(x + i);
    CT_UNROLLED for (int k = 0; k < 4; ++k) AT(columns + k * stride + i) -= factors[k] * values;
  }
}

/* Factorises the columns from `begin` to `end`, and swaps rows within those only. */
CT_INLINE void NAME(eliminate)(T* f, int64_t* swaps, int64_t size, int64_t begin, int64_t end) {
  for (int64_t j = begin; j < end; ++j) {
    T *column = f + j * size, largest = ABS(column[j]);
    int64_t pivot = j, rest = j + 1;
    for (int64_t i = j + 1; i < size; ++i) {
      if (ABS(column[i]) > largest) largest = ABS(column[i]), pivot = i;
    }
    swaps[j] = pivot;
    for (int64_t k = begin; k < end && pivot != j; ++k) {
      NAME(swap)(f + k * size + j, f + k * size + pivot, 1);
    }
    if (largest != 0) NAME(divide)(column + j + 1, column[j], size - j - 1);
    for (; rest + 4 <= end; rest += 4) {
      NAME(eliminate_four)(f + rest * size + j, size, column + j, size - j - 1);
    }
    for (int64_t k = rest; k < end; ++k) {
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
