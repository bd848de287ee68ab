#include "substitution.inc"

/* The cofactors, from lu's results. It divides by no pivot, so the matrix may be singular. */
static void NAME(lu_cofactors)(const void* const* in, void* const* out, const int64_t* n,
                               void* scratch) {
  const T* f = (const T*)in[0];
  const int64_t size = n[0], *swaps = (const int64_t*)in[1];
  const NAME(triangle) l_transposed = {f, size, 1, size, 0, 1};
  T *x = (T*)out[0], determinant = 1;
  for (int64_t i = 0; i < size; ++i) determinant = swaps[i] == i ? determinant : -determinant;
  NAME(fill)(x, 0, size * size);
  /* The cofactors of each leading block of U follow from those of the one before. */
  for (int64_t i = 0; i < size; ++i) {
    const T* column = f + i * size;
    for (int64_t j = 0; j < i; ++j) {
      NAME(axpy)(x + i * size, -column[j], x + j * size, j + 1);
      NAME(scale)(x + j * size, column[i], j + 1);
    }
    x[i * size + i] = determinant;
    determinant *= column[i];
  }
  NAME(substitute)(l_transposed, x, size, (T*)scratch);
  for (int64_t i = size - 1; i >= 0; --i) NAME(swap)(x + i * size, x + swaps[i] * size, size);
}
