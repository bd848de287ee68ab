#include "blocked_substitution.inc"
#include "cholesky.inc"

/* As cholesky_in_place. The block beside the first half is solved for above the diagonal, and
   mirrored below it, so that both operands of the update lie by rows. */
OUTLINED int NAME(cholesky_by_halves)(NAME(team) team, T* u, int64_t stride, int64_t size) {
  const int64_t half = NAME(half)(size), rest = size - half;
  const NAME(triangle) first = {u, stride, 1, half, 1, 0};
  T *above = u + half, *below = u + half * stride;
  if (size <= 96) return NAME(cholesky_in_place)(u, stride, size);
  if (!NAME(cholesky_by_halves)(team, u, stride, half)) return 0;
  NAME(solve)(team, first, above, stride, rest);
  NAME(transpose_matrix)(team, below, stride, above, stride, half, rest);
  NAME(multiply_upper)(team, below + half, stride, -1, NAME(by_rows)(below, stride),
                       NAME(by_rows)(above, stride), rest, half);
  for (int64_t i = 0; i < half; ++i) NAME(fill)(above + i * stride, 0, rest);
  return NAME(cholesky_by_halves)(team, below + half, stride, rest);
}

OUTLINED void NAME(blocked_cholesky)(const void* const* in, void* const* out, const int64_t* n,
                                     void* scratch, NAME(team) team) {
  const int64_t size = n[0];
  T* u = (T*)out[0];
  (void)scratch;
  NAME(symmetric_part)(team, u, (const T*)in[0], size);
  if (!NAME(cholesky_by_halves)(team, u, size, size)) NAME(fill)(u, (T)CT_NAN, size * size);
}
