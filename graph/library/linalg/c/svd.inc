#include "sweep.inc"

/* Reduces the wide matrix `a` to d and e. It leaves the reflections of its rows in `a`, those of
   its columns in `down`, and the weights of both, one kind after the other, in `weights`. */
static void NAME(bidiagonalise)(T* a, int64_t size, int64_t length, T* d, T* e, T* down, T* weights,
                                T* spare) {
  for (int64_t k = 0; k < size; ++k) {
    const int64_t next = k + 1, rest = length - next;
    T *v = down + k * size, *weight = weights + size + k;
    d[k] = NAME(make_reflection)(a + k * length + k, length - k, weights + k);
    if (next == size) break;
    NAME(reflect)(a, next, size, length, a + k * length, k, weights[k]);
    for (int64_t i = next; i < size; ++i) v[i] = a[i * length + k];
    e[k] = NAME(make_reflection)(v + next, size - next, weight);
    NAME(fill)(spare, 0, rest);
    for (int64_t i = next; i < size; ++i) NAME(axpy)(spare, v[i], a + i * length + next, rest);
    for (int64_t i = next; i < size; ++i) {
      NAME(axpy)(a + i * length + next, -*weight * v[i], spare, rest);
    }
  }
}

/* Gives s, then u and vh if they are wanted. n: rows, columns, whether they are wanted, and
   whether both are to be square. */
static void NAME(svd)(const void* const* in, void* const* out, const int64_t* n, void* scratch) {
  const int64_t tall = n[0] >= n[1], size = n[tall], length = n[!tall], wanted = n[2] != 0;
  const int64_t kept = n[3] ? length : size;
  T *d = (T*)out[0], *a = (T*)scratch, *down = a + size * length, *e = down + size * size;
  T *weights = e + size, *spare = weights + 2 * size, unit;
  /* The singular vectors of whichever of the matrix and its transpose is tall. */
  const NAME(basis) right = {spare + length, wanted * size};
  const NAME(basis) left = {right.rows + size * right.length, wanted * length};
  const NAME(basis) u = tall ? left : right, vh = tall ? right : left;
  const int64_t u_count = tall ? kept : size, vh_count = tall ? size : kept;
  NAME(progress) progress = {size - 1, 0, SMALL};
  if (tall) NAME(transpose)(a, (const T*)in[0], length, size);
  if (!tall) NAME(copy)(a, (const T*)in[0], size * length);
  unit = NAME(rescale)(a, size * length);
  if (!IS_NAN(unit)) NAME(bidiagonalise)(a, size, length, d, e, down, weights, spare);
  if (!IS_NAN(unit) && wanted) {
    NAME(multiply_reflections)(left.rows, kept, length, a, weights, size, 0);
    NAME(multiply_reflections)(right.rows, size, size, down, weights + size, size - 1, 1);
  }
  while (!IS_NAN(unit) && NAME(sweep_bidiagonal)(d, e, size, &progress, left, right)) continue;
  if (IS_NAN(unit) || progress.last > 0) {
    NAME(fill)(d, (T)CT_NAN, size);
    NAME(fill)(right.rows, (T)CT_NAN, size * right.length + kept * left.length);
  } else {
    for (int64_t i = 0; i < size; ++i) {
      if (d[i] < 0) NAME(scale)(right.rows + i * right.length, -1, right.length);
      d[i] = ABS(d[i]) * unit;
      NAME(fix_sign)(u, vh, i);
    }
    NAME(sort_values)(d, size, -1, left, right);
  }
  if (!wanted) return;
  NAME(transpose)((T*)out[1], u.rows, u_count, u.length);
  NAME(copy)((T*)out[2], vh.rows, vh_count * vh.length);
}
