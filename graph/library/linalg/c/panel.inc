#pragma once
#include "matrix.inc"
#include "reflection.inc"

/* What the reductions to two diagonals share. Each of their steps must read the rest of the matrix
   once, but need not write it: its updates are put off, until a product can apply many at once. */

enum { NAME(most_updates) = 32, NAME(most_parts) = 16 };

/* The true matrix is the stored one minus left' right, over their first `count` rows. Each part of
   a step sums into its own row of `sums`. */
typedef struct {
  T *a, *left, *right, *sums;
  int64_t rows, columns, count;
} NAME(panel);

/* It takes 32 (rows + columns) elements of `spare`, and then 16 columns or 32 rows for sums. */
HELPER NAME(panel) NAME(new_panel)(T* a, int64_t rows, int64_t columns, void* spare) {
  T* left = (T*)NAME(take)(&spare, NAME(most_updates) * rows, sizeof(T));
  T* right = (T*)NAME(take)(&spare, NAME(most_updates) * columns, sizeof(T));
  const NAME(panel) p = {a, left, right, (T*)spare, rows, columns, 0};
  return p;
}

/* Into how many parts a step that reads so many elements is cut. */
HELPER int64_t NAME(step_parts)(int64_t elements) {
  int64_t parts = elements < 4096 * WIDTH ? 1 : 2;
  while (parts < NAME(most_parts) && elements > 32768 * WIDTH * parts) parts *= 2;
  return parts;
}

/* Brings row k up to date from the diagonal on, and gives that part. */
HELPER T* NAME(settle_row)(const NAME(panel)* p, int64_t k) {
  T* row = p->a + k * p->columns + k;
  NAME(subtract_rows)(row, p->left + k, p->rows, p->right + k, p->columns, p->count,
                      p->columns - k);
  return row;
}

/* Gives the dot products of four rows of a with v, and adds multiples of four rows of b to w. The
   one hides the other's wait for memory. */
HELPER void NAME(dot_and_add)(T* dots, const T* a, const T* v, T* w, const T* factors, const T* b,
                              int64_t stride, int64_t n) {
  const T *a1 = a + stride, *a2 = a1 + stride, *a3 = a2 + stride;
  const T *b1 = b + stride, *b2 = b1 + stride, *b3 = b2 + stride;
  const T f0 = factors[0], f1 = factors[1], f2 = factors[2], f3 = factors[3];
  const int64_t whole = n - n % WIDTH;
  VECTOR s0 = {0}, s1 = s0, s2 = s0, s3 = s0;
  T t0 = 0, t1 = 0, t2 = 0, t3 = 0;
  for (int64_t i = 0; i < whole; i += WIDTH) {
    const VECTOR x = LOAD(v + i);
    s0 += x * LOAD(a + i), s1 += x * LOAD(a1 + i), s2 += x * LOAD(a2 + i), s3 += x * LOAD(a3 + i);
    AT(w + i) =
        LOAD(w + i) + f0 * LOAD(b + i) + f1 * LOAD(b1 + i) + f2 * LOAD(b2 + i) + f3 * LOAD(b3 + i);
  }
  for (int64_t i = whole; i < n; ++i) {
    t0 += v[i] * a[i], t1 += v[i] * a1[i], t2 += v[i] * a2[i], t3 += v[i] * a3[i];
    w[i] += f0 * b[i] + f1 * b1[i] + f2 * b2[i] + f3 * b3[i];
  }
  dots[0] = t0 + NAME(total)(&s0), dots[1] = t1 + NAME(total)(&s1);
  dots[2] = t2 + NAME(total)(&s2), dots[3] = t3 + NAME(total)(&s3);
}
