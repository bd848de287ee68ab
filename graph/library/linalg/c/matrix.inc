#pragma once
#include "rows.inc"
#include "threads.inc"

/* Operations on whole matrices, which a team shares. No element's bits depend on the cuts. */

/* Element (i, j) is values[i * row + j * column], where one of the two strides is 1. */
typedef struct {
  const T* values;
  int64_t row, column;
} NAME(matrix);

HELPER NAME(matrix) NAME(by_rows)(const T* values, int64_t stride) {
  const NAME(matrix) matrix = {values, stride, 1};
  return matrix;
}

HELPER NAME(matrix) NAME(by_columns)(const T* values, int64_t stride) {
  const NAME(matrix) matrix = {values, 1, stride};
  return matrix;
}

/* y -= the sum of factors[p * step] times row p, over `count` rows that lie `stride` apart. */
HELPER void NAME(subtract_rows)(T* y, const T* factors, int64_t step, const T* rows, int64_t stride,
                                int64_t count, int64_t n) {
  const int64_t fours = n - n % (4 * WIDTH), whole = n - n % WIDTH;
  for (int64_t i = 0; i < fours; i += 4 * WIDTH) {
    VECTOR a = LOAD(y + i), b = LOAD(y + i + WIDTH);
    VECTOR c = LOAD(y + i + 2 * WIDTH), d = LOAD(y + i + 3 * WIDTH);
    for (int64_t p = 0; p < count; ++p) {
      const T factor = factors[p * step], *x = rows + p * stride + i;
      a -= factor * LOAD(x), b -= factor * LOAD(x + WIDTH);
      c -= factor * LOAD(x + 2 * WIDTH), d -= factor * LOAD(x + 3 * WIDTH);
    }
    AT(y + i) = a, AT(y + i + WIDTH) = b, AT(y + i + 2 * WIDTH) = c, AT(y + i + 3 * WIDTH) = d;
  }
  for (int64_t i = fours; i < whole; i += WIDTH) {
    VECTOR a = LOAD(y + i);
    for (int64_t p = 0; p < count; ++p) a -= factors[p * step] * LOAD(rows + p * stride + i);
    AT(y + i) = a;
  }
  for (int64_t i = whole; i < n; ++i) {
    T a = y[i];
    for (int64_t p = 0; p < count; ++p) a -= factors[p * step] * rows[p * stride + i];
    y[i] = a;
  }
}

/* Where a recursion halves a range: at a multiple of the tiles' sides, if it is long enough. */
HELPER int64_t NAME(half)(int64_t size) {
  const int64_t unit = size > 128 ? 48 : size > 32 ? 24 : 8;
  return (size + unit) / (2 * unit) * unit;
}

/* The first row of part `index` of an upper triangle, if all parts have nearly the same area. A
   multiple of four rows follows it, unless it is row 0. */
HELPER int64_t NAME(triangle_share)(int64_t index, int64_t parts, int64_t size) {
  const int64_t rest = (int64_t)((T)size * SQRT((T)(parts - index) / (T)parts));
  return index == 0 ? 0 : size - rest / 4 * 4;
}

typedef struct {
  NAME(team) team;
  T* c;
  int64_t c_row;
  int sign;
  NAME(matrix) a, b;
  int64_t rows, columns, depth, parts;
} NAME(product);

/* Computes the rows from `top` to `bottom` and the columns from `left` to `right`. */
HELPER void NAME(multiply_part)(const NAME(product)* p, int64_t top, int64_t bottom, int64_t left,
                                int64_t right, int worker) {
  MULTIPLY(p->c + top * p->c_row + left, p->c_row, p->sign, p->a.values + top * p->a.row, p->a.row,
           p->a.column, p->b.values + left * p->b.column, p->b.row, p->b.column, bottom - top,
           right - left, p->depth, NAME(alone)(p->team, worker).rooms);
}

OUTLINED void NAME(product_task)(void* job, int64_t task, int worker) {
  const NAME(product)* p = (const NAME(product)*)job;
  /* Each part of the rows packs all of b, which only a tall part repays. */
  const int cuts_rows = p->rows > p->columns || p->rows >= 128 * p->parts;
  const int64_t extent = cuts_rows ? p->rows : p->columns, unit = cuts_rows ? 6 : 4 * WIDTH;
  const int64_t begin = NAME(share)(task, p->parts, extent, unit);
  const int64_t end = NAME(share)(task + 1, p->parts, extent, unit);
  if (cuts_rows) NAME(multiply_part)(p, begin, end, 0, p->columns, worker);
  if (!cuts_rows) NAME(multiply_part)(p, 0, p->rows, begin, end, worker);
}

/* c = a b if the sign is 0, and otherwise c += sign a b. The depth is at least 1. */
OUTLINED void NAME(multiply)(NAME(team) team, T* c, int64_t c_row, int sign, NAME(matrix) a,
                             NAME(matrix) b, int64_t rows, int64_t columns, int64_t depth) {
  const int64_t parts = NAME(tasks_for)(team, rows * columns * depth);
  NAME(product) p = {team, c, c_row, sign, a, b, rows, columns, depth, parts};
  PARALLEL(team.host, NAME(product_task), &p, parts);
}

OUTLINED void NAME(upper_product_task)(void* job, int64_t task, int worker) {
  const NAME(product)* p = (const NAME(product)*)job;
  const int64_t end = NAME(triangle_share)(task + 1, p->parts, p->rows);
  for (int64_t top = NAME(triangle_share)(task, p->parts, p->rows); top < end; top += 192) {
    const int64_t bottom = NAME(least)(top + 192, end);
    int64_t left = top;
    /* A staircase covers the diagonal, and one block the rest of the band. */
    for (int64_t right; left < bottom; left = right) {
      right = NAME(least)(left + 4 * WIDTH, p->rows);
      NAME(multiply_part)(p, top, NAME(least)(right, bottom), left, right, worker);
    }
    NAME(multiply_part)(p, top, bottom, left, p->rows, worker);
  }
}

/* The same for the upper triangle of a square c. It spoils the elements below the diagonal. */
OUTLINED void NAME(multiply_upper)(NAME(team) team, T* c, int64_t c_row, int sign, NAME(matrix) a,
                                   NAME(matrix) b, int64_t size, int64_t depth) {
  const int64_t parts = NAME(tasks_for)(team, size * size * depth / 2);
  NAME(product) p = {team, c, c_row, sign, a, b, size, size, depth, parts};
  PARALLEL(team.host, NAME(upper_product_task), &p, parts);
}

/* `from` has that many rows and columns. */
typedef struct {
  T* to;
  const T* from;
  int64_t to_row, from_row, rows, columns, parts;
} NAME(transfer);

OUTLINED void NAME(transpose_task)(void* job, int64_t task, int worker) {
  const NAME(transfer)* t = (const NAME(transfer)*)job;
  const int64_t end = NAME(share)(task + 1, t->parts, t->columns, 16);
  (void)worker;
  /* In blocks whose cache lines are used up before they are evicted. */
  for (int64_t j = NAME(share)(task, t->parts, t->columns, 16); j < end; j += 64) {
    for (int64_t i = 0; i < t->rows; i += 64) {
      TRANSPOSE(t->to + j * t->to_row + i, t->to_row, t->from + i * t->from_row + j, t->from_row,
                NAME(least)(64, t->rows - i), NAME(least)(64, end - j));
    }
  }
}

OUTLINED void NAME(transpose_matrix)(NAME(team) team, T* to, int64_t to_row, const T* from,
                                     int64_t from_row, int64_t rows, int64_t columns) {
  const int64_t parts = NAME(tasks_for)(team, 8 * rows * columns);
  NAME(transfer) t = {to, from, to_row, from_row, rows, columns, parts};
  PARALLEL(team.host, NAME(transpose_task), &t, parts);
}

OUTLINED void NAME(symmetric_task)(void* job, int64_t task, int worker) {
  const NAME(transfer)* t = (const NAME(transfer)*)job;
  const int64_t size = t->rows, end = NAME(triangle_share)(task + 1, t->parts, size);
  (void)worker;
  for (int64_t top = NAME(triangle_share)(task, t->parts, size); top < end; top += 16) {
    const int64_t bottom = NAME(least)(top + 16, end), corner = top * size + top;
    TRANSPOSE(t->to + corner, size, t->from + corner, size, size - top, bottom - top);
    for (int64_t i = top; i < bottom; ++i) {
      T* row = t->to + i * size + i;
      NAME(fill)(row - i, 0, i);
      NAME(axpy)(row, 1, t->from + i * size + i, size - i);
      NAME(scale)(row, (T)0.5, size - i);
      /* The sums may have overflowed. */
      if (!(NAME(dot)(row, row, size - i) < 1 / SMALL / SMALL)) {
        NAME(symmetric_row)(t->to, t->from, size, i);
      }
    }
  }
}

/* The upper triangle of (x + x') / 2, with zeros below it. */
OUTLINED void NAME(symmetric_part)(NAME(team) team, T* y, const T* x, int64_t size) {
  const int64_t parts = NAME(tasks_for)(team, 8 * size * size);
  NAME(transfer) t = {y, x, size, size, size, size, parts};
  PARALLEL(team.host, NAME(symmetric_task), &t, parts);
}
