#include "substitution.inc"

/* Solves a x = b, given lu's results for a. n: the inputs' shapes, and whether a is transposed. */
static void NAME(lu_solve)(const void* const* in, void* const* out, const int64_t* n,
                           void* scratch) {
  const int64_t size = n[0], columns = n[4], transposed = n[5], *swaps = (const int64_t*)in[1];
  T* x = (T*)out[0];
  NAME(copy)(x, (const T*)in[2], size * columns);
  if (!transposed) NAME(permute)(x, swaps, size, columns, 0);
  for (int64_t lower = 1; lower >= 0; --lower) {
    const NAME(triangle) factor = NAME(lu_factor)((const T*)in[0], size, transposed, lower);
    NAME(substitute)(factor, x, columns, (T*)scratch);
  }
  if (transposed) NAME(permute)(x, swaps, size, columns, 1);
}
