#include "blocked_reflection.inc"
#include "divide.inc"
#include "tridiagonal.inc"

HELPER void NAME(blocked_eigh)(const void* const* in, void* const* out, const int64_t* n,
                               void* scratch, NAME(team) team) {
  const int64_t size = n[0], wanted = n[2] != 0;
  T* a = (T*)NAME(take)(&scratch, size * size, sizeof(T));
  T* rows = (T*)NAME(take)(&scratch, wanted * size * size, sizeof(T));
  T* mix = (T*)NAME(take)(&scratch, wanted * size * size, sizeof(T));
  T *d = (T*)out[0], *e = (T*)NAME(take)(&scratch, 2 * size, sizeof(T)), *weights = e + size, unit;
  const NAME(basis) vectors = {rows, wanted * size}, none = {a, 0};
  const NAME(reflections) found = {a, weights, size, 1};
  NAME(progress) progress = {wanted ? 0 : size - 1, 0, SMALL};
  NAME(symmetric_part)(team, a, (const T*)in[0], size);
  unit = NAME(rescale)(a, size * size);
  if (!IS_NAN(unit)) {
    NAME(blocked_tridiagonalise)(team, a, size, d, e, weights, (T*)scratch);
    while (!wanted && NAME(sweep_symmetric)(d, e, size, &progress, none)) continue;
  }
  if (IS_NAN(unit) || progress.last > 0) {
    NAME(fill)(d, (T)CT_NAN, size);
    if (wanted) NAME(fill)((T*)out[1], (T)CT_NAN, size * size);
    return;
  }
  if (wanted) {
    NAME(identity)(rows, size, size);
    NAME(divide_and_conquer)(team, d, e, size, vectors, none, (T*)out[1], mix, scratch);
    NAME(reflect_back)(team, found, size - 1, rows, size, size, 0, (T*)scratch);
  }
  NAME(sort_values)(d, size, 1, vectors, none);
  NAME(scale)(d, unit, size);
  for (int64_t i = 0; i < size; ++i) NAME(fix_sign)(vectors, none, i);
  if (wanted) NAME(transpose_matrix)(team, (T*)out[1], size, rows, size, size, size);
}
