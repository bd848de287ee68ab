#include "sweep.inc"

/* Reduces the upper triangle of `a` to d and e, and leaves the reflections in it. */
static void NAME(tridiagonalise)(T* a, int64_t size, T* d, T* e, T* weights) {
  for (int64_t k = 0; k < size; ++k) {
    const int64_t next = k + 1, rest = size - next;
    T *v = a + k * size, *w = d; /* The end of d is not in use yet. */
    d[k] = v[k];
    if (rest == 0) break;
    e[k] = NAME(make_reflection)(v + next, rest, weights + k);
    if (weights[k] == 0) continue;
    NAME(fill)(w + next, 0, rest);
    for (int64_t i = next; i < size; ++i) {
      const T* row = a + i * size + i;
      w[i] += NAME(dot)(row, v + i, size - i);
      NAME(axpy)(w + i + 1, v[i], row + 1, size - i - 1);
    }
    NAME(scale)(w + next, weights[k], rest);
    NAME(axpy)(w + next, -weights[k] / 2 * NAME(dot)(w + next, v + next, rest), v + next, rest);
    for (int64_t i = next; i < size; ++i) {
      NAME(axpy)(a + i * size + i, -v[i], w + i, size - i);
      NAME(axpy)(a + i * size + i, -w[i], v + i, size - i);
    }
  }
}

/* The eigenvalues of the symmetric part. n: the shape, and whether to give the vectors too. */
static void NAME(eigh)(const void* const* in, void* const* out, const int64_t* n, void* scratch) {
  const int64_t size = n[0], wanted = n[2] != 0;
  T *d = (T*)out[0], *a = (T*)scratch, *e = a + size * size, *weights = e + size, unit;
  const NAME(basis) vectors = {weights + size, wanted * size}, none = {a, 0};
  NAME(progress) progress = {size - 1, 0, SMALL};
  for (int64_t i = 0; i < size; ++i) NAME(symmetric_row)(a, (const T*)in[0], size, i);
  unit = NAME(rescale)(a, size * size);
  if (!IS_NAN(unit)) {
    NAME(tridiagonalise)(a, size, d, e, weights);
    if (wanted) NAME(multiply_reflections)(vectors.rows, size, size, a, weights, size - 1, 1);
    while (NAME(sweep_symmetric)(d, e, size, &progress, vectors)) continue;
  }
  if (IS_NAN(unit) || progress.last > 0) {
    NAME(fill)(d, (T)CT_NAN, size);
    if (wanted) NAME(fill)((T*)out[1], (T)CT_NAN, size * size);
    return;
  }
  NAME(sort_values)(d, size, 1, vectors, none);
  NAME(scale)(d, unit, size);
  for (int64_t i = 0; i < size; ++i) NAME(fix_sign)(vectors, none, i);
  if (wanted) NAME(transpose)((T*)out[1], vectors.rows, size, size);
}
