#include "blocked_substitution.inc"
#include "lu_cofactors.inc"

OUTLINED void NAME(blocked_lu_cofactors)(const void* const* in, void* const* out, const int64_t* n,
                                         void* scratch, NAME(team) team) {
  const T* f = (const T*)in[0];
  const int64_t size = n[0], *swaps = (const int64_t*)in[1];
  T* x = (T*)out[0];
  (void)scratch;
  NAME(upper_cofactors)(x, f, swaps, size);
  NAME(solve)(team, NAME(lu_factor)(f, size, 1, 0), x, size, size);
  NAME(permute)(x, swaps, size, size, 1);
}
