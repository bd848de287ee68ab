#include "substitution.inc"

/* Solves a x = b, given lu's results for a. n: the inputs' shapes, and whether a is transposed. */
static void NAME(lu_solve)(const void* const* in, void* const* out, const int64_t* n,
                           void* scratch) {
  const int64_t size = n[0], columns = n[4], transposed = n[5], *swaps = (const int64_t*)in[1];
  const int64_t row = transposed ? size : 1, column = transposed ? 1 : size;
  T* x = (T*)out[0];
  NAME(copy)(x, (const T*)in[2], size * columns);
  for (int64_t i = 0; i < size && !transposed; ++i) {
    NAME(swap)(x + i * columns, x + swaps[i] * columns, columns);
  }
  for (int64_t lower = 1; lower >= 0; --lower) {
    const NAME(triangle) factor = {(const T*)in[0], row, column, size, lower, lower != transposed};
    NAME(substitute)(factor, x, columns, (T*)scratch);
  }
  for (int64_t i = size - 1; i >= 0 && transposed; --i) {
    NAME(swap)(x + i * columns, x + swaps[i] * columns, columns);
  }
}
