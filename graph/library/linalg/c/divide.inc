#pragma once
#include "merge.inc"

/* Divide and conquer, for the vectors of a symmetric tridiagonal or an upper bidiagonal matrix. */

HELPER NAME(block) NAME(sub_block)(NAME(block) b, int64_t begin, int64_t size, int64_t extra) {
  b.size = size, b.extra = extra;
  b.d += begin, b.e += begin, b.numbers += 7 * begin, b.integers += 3 * begin;
  b.old += begin * (b.stride + 1), b.mix += begin * (b.stride + 1);
  b.right.rows += begin * (b.right.length + 1);
  if (b.left.length > 0) b.left.rows += begin * (b.left.length + 1);
  return b;
}

/* Finds z: the last column of the first half's vectors and the first of the second's, times the
   elements that were taken out between the halves. */
HELPER void NAME(find_z)(const NAME(block)* b, T first, T second) {
  T* z = b->numbers;
  for (int64_t i = 0; i < b->size + b->extra; ++i) {
    const T* row = b->right.rows + i * b->right.length + b->half;
    z[i] = i < b->half ? first * row[-1] : second * row[0];
  }
  /* Two vectors that the halves map to 0 are rotated into one that the whole does, and another. */
  if (b->extra) {
    T c, s;
    z[b->half - 1] = NAME(make_rotation)(z[b->half - 1], z[b->size], &c, &s);
    NAME(rotate_block)(b->right, b->half - 1, b->size, b->size + 1, c, s);
  }
}

/* Decomposes one of an array of blocks. */
OUTLINED void NAME(conquer)(void* blocks, int64_t index, int worker) {
  NAME(block) b = ((const NAME(block)*)blocks)[index], halves[2];
  const int64_t is_singular = b.left.length > 0;
  T first, second;
  if (b.size + is_singular < 2) return;
  if (!b.team.host) b.team = NAME(alone)(b.team, worker);
  b.half = b.size / 2 + is_singular;
  if (is_singular) { /* The row before the second half is taken out. */
    first = b.d[b.half - 1];
    second = b.half < b.size + b.extra ? b.e[b.half - 1] : 0;
  } else { /* A matrix of rank one is taken out, which has the element between the halves. */
    const T link = b.e[b.half - 1];
    b.d[b.half - 1] -= ABS(link), b.d[b.half] -= ABS(link);
    first = SQRT(ABS(link)), second = link < 0 ? -first : first;
  }
  halves[0] = NAME(sub_block)(b, 0, b.half - is_singular, is_singular);
  halves[1] = b.half < b.size ? NAME(sub_block)(b, b.half, b.size - b.half, b.extra) : halves[0];
  if (b.half == b.size) halves[1].size = 0;
  /* Small halves get a thread each. Large ones have work for all. */
  if (b.size <= 384) {
    halves[0].team.host = halves[1].team.host = 0;
    PARALLEL(b.team.host, NAME(conquer), halves, 2);
  } else {
    NAME(conquer)(halves, 0, 0);
    NAME(conquer)(halves, 1, 0);
  }
  NAME(find_z)(&b, first, second);
  NAME(merge)(&b);
}

/* Replaces d by the values, in no order, and the bases, which are identities, by the vectors.
   `old` and `mix` hold size^2 elements each, and `spare` 80 bytes for each row and 64 more. */
HELPER void NAME(divide_and_conquer)(NAME(team) team, T* d, T* e, int64_t size, NAME(basis) right,
                                     NAME(basis) left, T* old, T* mix, void* spare) {
  int64_t* integers = (int64_t*)NAME(take)(&spare, 3 * size, sizeof(int64_t));
  NAME(block) whole = {team, size, 0, 0, size, d, e, right, left, old, mix, (T*)spare, integers};
  NAME(conquer)(&whole, 0, 0);
}
