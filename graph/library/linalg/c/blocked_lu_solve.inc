#include "blocked_substitution.inc"

OUTLINED void NAME(blocked_lu_solve)(const void* const* in, void* const* out, const int64_t* n,
                                     void* scratch, NAME(team) team) {
  const int64_t size = n[0], columns = n[4], transposed = n[5], *swaps = (const int64_t*)in[1];
  const T* f = (const T*)in[0];
  T* x = (T*)out[0];
  (void)scratch;
  if (NAME(is_singular)(NAME(lu_factor)(f, size, 0, 0))) {
    NAME(fill)(x, (T)CT_NAN, size * columns);
    return;
  }
  NAME(copy)(x, (const T*)in[2], size * columns);
  if (!transposed) NAME(permute)(x, swaps, size, columns, 0);
  NAME(solve)(team, NAME(lu_factor)(f, size, transposed, 1), x, columns, columns);
  NAME(solve)(team, NAME(lu_factor)(f, size, transposed, 0), x, columns, columns);
  if (transposed) NAME(permute)(x, swaps, size, columns, 1);
}
