#pragma once
#include "blocked_reflection.inc"

/* The QR factorisation of a matrix whose columns are the rows of `a`. Reflections take their
   place. Only the upper triangle of `r` is written. */
typedef struct {
  T *a, *weights, *r, *spare;
  int64_t length, columns;
} NAME(householder);

/* Finds the reflections from `begin` to `end`, and applies them to the columns before `last`. */
OUTLINED void NAME(triangularise_part)(NAME(team) team, const NAME(householder)* h, int64_t begin,
                                       int64_t end, int64_t last) {
  const int64_t length = h->length;
  const NAME(reflections) found = {h->a, h->weights, length, 0};
  if (end - begin > 12) {
    const int64_t middle = begin + NAME(half)(end - begin);
    NAME(triangularise_part)(team, h, begin, middle, end);
    NAME(triangularise_part)(team, h, middle, end, end);
  } else {
    TRANSPOSE(h->r + begin, h->columns, h->a + begin * length, length, end - begin, begin);
    for (int64_t k = begin; k < end; ++k) {
      T *v = h->a + k * length, *row = h->r + k * h->columns;
      row[k] = NAME(make_reflection)(v + k, length - k, h->weights + k);
      NAME(reflect)(h->a, k + 1, end, length, v, k, h->weights[k]);
      for (int64_t j = k + 1; j < end; ++j) row[j] = h->a[j * length + k];
    }
  }
  if (last == end) return;
  NAME(reflect_block)(team, found, begin, end, 0, h->a + end * length, length, last - end,
                      h->spare);
}

HELPER void NAME(triangularise)(NAME(team) team, const NAME(householder)* h) {
  const int64_t count = NAME(least)(h->length, h->columns);
  for (int64_t begin = 0, end; begin < count; begin = end) {
    end = NAME(least)(begin + NAME(block_size)(h->columns - begin), count);
    NAME(triangularise_part)(team, h, begin, end, h->columns);
  }
  NAME(transpose_matrix)(team, h->r + count, h->columns, h->a + count * h->length, h->length,
                         h->columns - count, count);
}
