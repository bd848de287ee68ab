#include "blocked_substitution.inc"
#include "solve_triangular.inc"

OUTLINED void NAME(blocked_solve_triangular)(const void* const* in, void* const* out,
                                             const int64_t* n, void* scratch, NAME(team) team) {
  const NAME(triangle) a = NAME(given_triangle)((const T*)in[0], n);
  const int64_t columns = n[3];
  T* x = (T*)out[0];
  (void)scratch;
  if (NAME(is_singular)(a)) {
    NAME(fill)(x, (T)CT_NAN, a.size * columns);
    return;
  }
  NAME(copy)(x, (const T*)in[1], a.size * columns);
  NAME(solve)(team, a, x, columns, columns);
}
