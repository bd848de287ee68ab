#pragma once
#include "substitution.inc"

/* The cofactors of U, with the sign of the swaps. Those of each leading block follow from those of
   the one before. */
HELPER void NAME(upper_cofactors)(T* x, const T* f, const int64_t* swaps, int64_t size) {
  T determinant = 1;
  for (int64_t i = 0; i < size; ++i) determinant = swaps[i] == i ? determinant : -determinant;
  NAME(fill)(x, 0, size * size);
  for (int64_t i = 0; i < size; ++i) {
    const T* column = f + i * size;
    for (int64_t j = 0; j < i; ++j) {
      NAME(axpy)(x + i * size, -column[j], x + j * size, j + 1);
      NAME(scale)(x + j * size, column[i], j + 1);
    }
    x[i * size + i] = determinant;
    determinant *= column[i];
  }
}

/* The cofactors, from lu's results. It divides by no pivot, so the matrix may be singular. */
HELPER void NAME(lu_cofactors)(const void* const* in, void* const* out, const int64_t* n,
                               void* scratch) {
  const T* f = (const T*)in[0];
  const int64_t size = n[0], *swaps = (const int64_t*)in[1];
  T* x = (T*)out[0];
  NAME(upper_cofactors)(x, f, swaps, size);
  NAME(substitute)(NAME(lu_factor)(f, size, 1, 0), x, size, (T*)scratch);
  NAME(permute)(x, swaps, size, size, 1);
}
