#pragma once
#include "matrix.inc"
#include "reflection.inc"

/* Reflections in blocks. With their vectors as the rows of V, the product of a block is I - V' S V
   for an upper triangle S, so three products apply it. To reflect r rows by blocks of b, the
   functions here need 2 b (b + r) elements of `spare`. */

/* Larger blocks make for faster products, but more of their work is spent on S. */
HELPER int64_t NAME(block_size)(int64_t rows) { return rows >= 384 ? 64 : rows >= 128 ? 32 : 16; }

/* Row k of `vectors` is a reflection that begins at element k + offset. */
typedef struct {
  T* vectors;
  const T* weights;
  int64_t length, offset;
} NAME(reflections);

typedef struct {
  NAME(team) team;
  NAME(matrix) s;
  const T* v;
  T *c, *spare;
  int64_t v_row, c_row, count, length, rows, parts;
} NAME(reflecting);

HELPER void NAME(reflect_part)(const NAME(reflecting)* r, NAME(team) team, int64_t begin,
                               int64_t end) {
  const int64_t rows = end - begin, count = r->count;
  T *c = r->c + begin * r->c_row, *dots = r->spare + 2 * begin * count, *mix = dots + rows * count;
  NAME(multiply)(team, dots, count, 0, NAME(by_rows)(c, r->c_row), NAME(by_columns)(r->v, r->v_row),
                 rows, count, r->length);
  NAME(multiply)(team, mix, count, 0, NAME(by_rows)(dots, count), r->s, rows, count, count);
  NAME(multiply)(team, c, r->c_row, -1, NAME(by_rows)(mix, count), NAME(by_rows)(r->v, r->v_row),
                 rows, r->length, count);
}

OUTLINED void NAME(reflect_task)(void* job, int64_t task, int worker) {
  const NAME(reflecting)* r = (const NAME(reflecting)*)job;
  NAME(reflect_part)(r, NAME(alone)(r->team, worker), NAME(share)(task, r->parts, r->rows, 6),
                     NAME(share)(task + 1, r->parts, r->rows, 6));
}

/* Applies the reflections from `begin` to `end` to the rows of c, in that order or backwards. */
OUTLINED void NAME(reflect_block)(NAME(team) team, NAME(reflections) h, int64_t begin, int64_t end,
                                  int backwards, T* c, int64_t c_row, int64_t rows, T* spare) {
  const int64_t count = end - begin, first = begin + h.offset, length = h.length - first;
  const int64_t parts = NAME(tasks_for)(team, 2 * rows * count * length);
  T *v = h.vectors + begin * h.length + first, *s = spare, *dots = s + count * count;
  T* rest = dots + count * count;
  const NAME(matrix) mixer = backwards ? NAME(by_columns)(s, count) : NAME(by_rows)(s, count);
  NAME(reflecting) r = {team, mixer, v, c + first, rest, h.length, c_row, count, length, rows,
                        parts};
  for (int64_t k = 0; k < count; ++k) NAME(fill)(v + k * h.length, 0, k);
  NAME(multiply_upper)(team, dots, count, 0, NAME(by_rows)(v, h.length),
                       NAME(by_columns)(v, h.length), count, length);
  NAME(fill)(s, 0, count * count);
  for (int64_t k = count - 1; k >= 0; --k) {
    /* From a whole vector on, since the rows below begin with zeros. */
    const int64_t start = k - k % WIDTH, later = count - 1 - k;
    T* row = s + k * count + start;
    s[k * count + k] = 1;
    NAME(subtract_rows)(row, dots + k * count + k + 1, 1, row + count, count, later, count - start);
    NAME(scale)(row, h.weights[begin + k], count - start);
  }
  if (rows >= 12 * parts) {
    PARALLEL(team.host, NAME(reflect_task), &r, parts);
  } else {
    NAME(reflect_part)(&r, team, 0, rows);
  }
}

/* Multiplies each row of c, as a column, by the product of the first `count` reflections. If c is
   the identity, most blocks leave its first rows alone. */
OUTLINED void NAME(reflect_back)(NAME(team) team, NAME(reflections) h, int64_t count, T* c,
                                 int64_t c_row, int64_t rows, int is_identity, T* spare) {
  const int64_t block = NAME(block_size)(rows);
  for (int64_t begin = (count - 1) / block * block; begin >= 0; begin -= block) {
    const int64_t skipped = is_identity ? begin + h.offset : 0;
    NAME(reflect_block)(team, h, begin, NAME(least)(begin + block, count), 1, c + skipped * c_row,
                        c_row, rows - skipped, spare);
  }
}

/* The first `rows` rows of the identity. */
HELPER void NAME(identity)(T* q, int64_t rows, int64_t length) {
  NAME(fill)(q, 0, rows * length);
  for (int64_t i = 0; i < rows; ++i) q[i * length + i] = 1;
}
