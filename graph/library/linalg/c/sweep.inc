#pragma once
#include "rotation.inc"

/* The QR iterations for eigenvalues and singular values. They work on a diagonal d and the one
   beside it, e, and rotate a basis along. A GPU runs this text too, with a basis of its own. */

/* The values after `last` are found. If it is above 0 when the sweeps end, they failed. */
typedef struct {
  int64_t last, steps;
  T negligible;
} NAME(progress);

/* The cosine and sine that turn (x, y) into (length, 0). Gives the length. */
HELPER T NAME(make_rotation)(T x, T y, T* c, T* s) {
  T unit = 1, length;
  if (!(x * x + y * y > SMALL && x * x + y * y < 1 / SMALL)) {
    unit = ABS(x) + ABS(y);
    x = unit == 0 ? 1 : x / unit;
    y = unit == 0 ? 0 : y / unit;
  }
  length = SQRT(x * x + y * y);
  *c = x / length;
  *s = y / length;
  return length * unit;
}

/* Wilkinson's shift: the eigenvalue of [[a, b], [b, d]] that is nearer to d. */
HELPER T NAME(shift)(T a, T b, T d) {
  T c, s;
  NAME(make_rotation)((a - d) / 2, b, &c, &s);
  return d - b * s / (c < 0 ? c - 1 : c + 1);
}

/* The start of the last block that has no negligible element in e. It ends at p->last. */
HELPER int64_t NAME(next_block)(const T* d, T* e, NAME(progress)* p) {
  for (int64_t i = p->last; i > 0; --i) {
    if (ABS(e[i - 1]) <= EPSILON / 4 * (ABS(d[i - 1]) + ABS(d[i])) + p->negligible) {
      e[i - 1] = 0;
      if (i < p->last) return i;
      --p->last, p->steps = 0;
    }
  }
  return 0;
}

/* Counts a step, and gives whether it may be taken. Small values are judged beside their
   neighbours, which keeps them accurate. If that stalls, they are judged beside the largest. */
HELPER int NAME(may_step)(const T* d, const T* e, int64_t size, NAME(progress)* p) {
  if (++p->steps == 10) {
    p->negligible = EPSILON * (NAME(largest)(d, size) + NAME(largest)(e, size - 1));
  }
  return p->steps <= 100;
}

/* One implicit QR step on a symmetric matrix. Gives 0 if there is none to take. */
HELPER int NAME(sweep_symmetric)(T* d, T* e, int64_t size, NAME(progress)* p, NAME(basis) basis) {
  const int64_t first = NAME(next_block)(d, e, p), last = p->last;
  T x, bulge, c, s;
  if (last <= 0 || !NAME(may_step)(d, e, size, p)) return 0;
  x = d[first] - NAME(shift)(d[last - 1], e[last - 1], d[last]), bulge = e[first];
  for (int64_t k = first; k < last; ++k) {
    const T length = NAME(make_rotation)(x, bulge, &c, &s);
    const T change = s * (d[k + 1] - d[k]) + 2 * c * e[k];
    if (k > first) e[k - 1] = length;
    d[k] += s * change;
    d[k + 1] -= s * change;
    x = e[k] = c * change - e[k];
    if (k + 1 < last) bulge = s * e[k + 1], e[k + 1] *= c;
    NAME(rotate)(basis, k, k + 1, c, s);
  }
  return 1;
}

/* Splits the block at d[zero], by rotating the element beside it out along its row. */
HELPER void NAME(clear_row)(T* d, T* e, int64_t zero, int64_t last, NAME(basis) left) {
  T bulge = e[zero], c, s;
  d[zero] = e[zero] = 0;
  for (int64_t k = zero + 1; k <= last; ++k) {
    d[k] = NAME(make_rotation)(d[k], bulge, &c, &s);
    if (k < last) bulge = -s * e[k], e[k] *= c;
    NAME(rotate)(left, k, zero, c, s);
  }
}

/* Golub and Kahan's implicit QR step. */
HELPER void NAME(bidiagonal_step)(T* d, T* e, int64_t first, int64_t last, NAME(basis) left,
                                  NAME(basis) right) {
  const T above = last - 1 > first ? e[last - 2] : 0, near = d[last - 1], beside = e[last - 1];
  const T target =
      NAME(shift)(near * near + above * above, near * beside, d[last] * d[last] + beside * beside);
  T x = d[first] * d[first] - target, bulge = d[first] * e[first], c, s;
  for (int64_t k = first; k < last; ++k) {
    const T length = NAME(make_rotation)(x, bulge, &c, &s);
    const T upper = c * e[k] - s * d[k], lower = c * d[k + 1];
    if (k > first) e[k - 1] = length;
    NAME(rotate)(right, k, k + 1, c, s);
    d[k] = NAME(make_rotation)(c * d[k] + s * e[k], s * d[k + 1], &c, &s);
    x = e[k] = c * upper + s * lower;
    d[k + 1] = c * lower - s * upper;
    if (k + 1 < last) bulge = s * e[k + 1], e[k + 1] *= c;
    NAME(rotate)(left, k, k + 1, c, s);
  }
}

/* One step or one split of a bidiagonal matrix. Gives 0 if there is none to take. */
HELPER int NAME(sweep_bidiagonal)(T* d, T* e, int64_t size, NAME(progress)* p, NAME(basis) left,
                                  NAME(basis) right) {
  const int64_t first = NAME(next_block)(d, e, p), last = p->last;
  int64_t zero = first;
  if (last <= 0) return 0;
  while (zero < last && !(ABS(d[zero]) <= p->negligible)) ++zero;
  if (zero < last) {
    NAME(clear_row)(d, e, zero, last, left);
    return 1;
  }
  if (!NAME(may_step)(d, e, size, p)) return 0;
  NAME(bidiagonal_step)(d, e, first, last, left, right);
  return 1;
}
