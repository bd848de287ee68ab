#include "reflection.inc"

/* The real Schur form, a = z' h z, by Francis's QR iteration. h is upper triangular but for blocks
   of 2 by 2 on its diagonal. Rows of h lie `stride` apart, which keeps a column's elements from
   competing for the same cache lines. */
typedef struct {
  T *h, *z;
  int64_t size, stride;
} NAME(similarity);

/* Zeros h below its first subdiagonal, and begins z. `spare` holds a matrix and two rows. */
HELPER void NAME(make_hessenberg)(NAME(similarity) s, T* spare) {
  const int64_t size = s.size;
  T *weights = spare + size * size, *sums = weights + size;
  for (int64_t k = 0; k + 1 < size; ++k) {
    const int64_t next = k + 1, rest = size - next;
    T* v = spare + k * size;
    for (int64_t i = next; i < size; ++i) v[i] = s.h[i * s.stride + k], s.h[i * s.stride + k] = 0;
    s.h[next * s.stride + k] = NAME(make_reflection)(v + next, rest, weights + k);
    if (weights[k] == 0) continue;
    NAME(fill)(sums, 0, rest);
    for (int64_t i = next; i < size; ++i) NAME(axpy)(sums, v[i], s.h + i * s.stride + next, rest);
    for (int64_t i = 0; i < size; ++i) {
      T* row = s.h + i * s.stride + next;
      if (i >= next) NAME(axpy)(row, -weights[k] * v[i], sums, rest);
      NAME(axpy)(row, -weights[k] * NAME(dot)(row, v + next, rest), v + next, rest);
    }
  }
  NAME(multiply_reflections)(s.z, size, size, spare, weights, size - 1, 1);
}

/* Applies I - weight v v' to n columns of three rows. v begins with 1. */
HELPER void NAME(reflect_three)(T* a, T* b, T* c, int64_t n, T v1, T v2, T weight) {
  const int64_t whole = n - n % WIDTH;
  for (int64_t i = 0; i < whole; i += WIDTH) {
    const VECTOR x = LOAD(a + i), y = LOAD(b + i), z = LOAD(c + i);
    const VECTOR sum = weight * (x + v1 * y + v2 * z);
    AT(c + i) = z - v2 * sum, AT(b + i) = y - v1 * sum, AT(a + i) = x - sum;
  }
  for (int64_t i = whole; i < n; ++i) {
    const T x = a[i], y = b[i], z = c[i], sum = weight * (x + v1 * y + v2 * z);
    c[i] = z - v2 * sum, b[i] = y - v1 * sum, a[i] = x - sum;
  }
}

/* One step on the rows from `first` to `last`, with two shifts: the eigenvalues of a matrix that
   has p and q on its diagonal, and `corners` as the product of its other elements. */
HELPER void NAME(francis_step)(NAME(similarity) s, int64_t first, int64_t last, T p, T q,
                               T corners) {
  const int64_t stride = s.stride;
  const T *top = s.h + first * (stride + 1), below = top[stride];
  T v[3], weight;
  v[0] = (top[0] - p) * (top[0] - q) - corners + top[1] * below;
  v[1] = below * ((top[0] - p) + (top[stride + 1] - q));
  v[2] = below * top[2 * stride + 1];
  for (int64_t k = first; k < last; ++k) {
    /* The last reflection has two rows. With v[2] = 0, its second can stand for the third. */
    const int64_t third = k + 1 < last ? 2 : 1, rows = k + 3 < last ? k + 4 : last + 1;
    T *corner = s.h + k * (stride + 1), *z = s.z + k * s.size, head;
    if (k > first) {
      v[0] = corner[-1], v[1] = corner[stride - 1], v[2] = third == 2 ? corner[2 * stride - 1] : 0;
    }
    head = NAME(make_reflection)(v, 3, &weight);
    if (k > first) corner[-1] = head, corner[stride - 1] = corner[third * stride - 1] = 0;
    NAME(reflect_three)(corner, corner + stride, corner + third * stride, s.size - k, v[1], v[2],
                        weight);
    NAME(reflect_three)(z, z + s.size, z + third * s.size, s.size, v[1], v[2], weight);
    for (int64_t i = 0; i < rows; ++i) {
      T* row = s.h + i * stride + k;
      const T x = row[0], y = row[1], w = row[third], sum = weight * (x + v[1] * y + v[2] * w);
      row[third] = w - v[2] * sum, row[1] = y - v[1] * sum, row[0] = x - sum;
    }
  }
}

/* The first row of the block that ends with `last`, after zeroing what parts it from the rest. */
HELPER int64_t NAME(split_off)(NAME(similarity) s, int64_t last, T negligible) {
  for (; last > 0; --last) {
    T* corner = s.h + last * (s.stride + 1);
    if (ABS(corner[-1]) <= EPSILON * (ABS(corner[0]) + ABS(corner[-s.stride - 1])) + negligible) {
      corner[-1] = 0;
      break;
    }
  }
  return last;
}

/* Gives 0 if it does not converge. */
HELPER int NAME(iterate_schur)(NAME(similarity) s, T norm) {
  int steps = 0;
  for (int64_t last = s.size - 1; last > 1;) {
    /* A block that is slow to split need only be accurate beside the whole matrix. */
    const int64_t first = NAME(split_off)(s, last, EPSILON * norm * (steps < 20 ? EPSILON : 1));
    const T *end = s.h + last * (s.stride + 1), *before = end - s.stride - 1;
    if (last - first < 2) {
      last = first - 1, steps = 0;
    } else if (++steps > 1000) {
      return 0;
    } else {
      /* Now and then, unrelated shifts break a cycle. */
      const T reach = ABS(end[-1]) + ABS(before[-1]), shift = end[0] + (T)0.7 * reach;
      const int is_stuck = steps % 10 == 0;
      NAME(francis_step)(s, first, last, is_stuck ? shift : end[0], is_stuck ? shift : before[0],
                         is_stuck ? (T)-0.4 * reach * reach : end[-1] * before[1]);
    }
  }
  return 1;
}

/* Gives h and z, or NaN. */
HELPER void NAME(schur)(const void* const* in, void* const* out, const int64_t* n, void* scratch) {
  const int64_t size = n[0], area = size * size, stride = size | 8;
  const NAME(similarity) s = {(T*)scratch, (T*)out[1], size, stride};
  T *h = (T*)out[0], unit;
  NAME(copy)(h, (const T*)in[0], area);
  unit = NAME(rescale)(h, area);
  if (!IS_NAN(unit)) {
    for (int64_t i = 0; i < size; ++i) NAME(copy)(s.h + i * stride, h + i * size, size);
    NAME(make_hessenberg)(s, s.h + size * stride);
  }
  if (IS_NAN(unit) || !NAME(iterate_schur)(s, NAME(largest)(h, area))) {
    NAME(fill)(h, (T)CT_NAN, area);
    NAME(fill)(s.z, (T)CT_NAN, area);
    return;
  }
  for (int64_t i = 0; i < size; ++i) NAME(copy)(h + i * size, s.h + i * stride, size);
  NAME(scale)(h, unit, area);
}
