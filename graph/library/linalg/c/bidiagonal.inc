#pragma once
#include "panel.inc"

/* Step k reflects the rows below row k, and then reflects the columns so as to clear column k. The
   second reflection is a multiple of that column, but for its first element. So one pass serves
   both: it finds each row's element of the column, and sums the rows with those as weights. */
typedef struct {
  const NAME(panel)* panel;
  /* The first reflection, and its dot products with the rows of panel->right. */
  const T *v, *overlaps;
  T weight, *column;
  int64_t k, parts;
} NAME(bidiagonal_pass);

/* Takes row i's dot product with the tail of v, and gives the row's weight in the sum. */
HELPER T NAME(finish_row)(const NAME(bidiagonal_pass)* s, T* update, int64_t i, T dot) {
  const T head = s->panel->a[i * s->panel->columns + s->k];
  update[i] = s->weight * (update[i] + head + dot);
  s->column[i] += head - update[i];
  return i == s->k + 1 ? 0 : s->column[i];
}

OUTLINED void NAME(bidiagonal_pass_task)(void* job, int64_t task, int worker) {
  const NAME(bidiagonal_pass) s = *(const NAME(bidiagonal_pass)*)job;
  const NAME(panel) p = *s.panel;
  const int64_t next = s.k + 1, length = p.columns, rest = length - next;
  const int64_t end = next + NAME(share)(task + 1, s.parts, p.rows - next, 4);
  int64_t i = next + NAME(share)(task, s.parts, p.rows - next, 4);
  const T *a = p.a + next, *earlier = a + i * length;
  T *update = p.left + p.count * p.rows, *sum = p.sums + task * length;
  T dots[4], factors[4] = {0, 0, 0, 0};
  (void)worker;
  NAME(fill)(sum, 0, rest);
  NAME(fill)(update + i, 0, end - i);
  NAME(fill)(s.column + i, 0, end - i);
  NAME(subtract_rows)(update + i, s.overlaps, 1, p.left + i, p.rows, p.count, end - i);
  NAME(subtract_rows)(s.column + i, p.right + s.k, length, p.left + i, p.rows, p.count, end - i);
  /* Four rows are summed, from the cache, while the next four arrive. */
  for (; i + 4 <= end; i += 4) {
    NAME(dot_and_add)(dots, a + i * length, s.v + 1, sum, factors, earlier, length, rest);
    for (int r = 0; r < 4; ++r) factors[r] = NAME(finish_row)(&s, update, i + r, dots[r]);
    earlier = a + i * length;
  }
  for (int r = 0; r < 4; ++r) {
    if (factors[r] != 0) NAME(axpy)(sum, factors[r], earlier + r * length, rest);
  }
  for (; i < end; ++i) {
    const T* row = a + i * length;
    NAME(axpy)(sum, NAME(finish_row)(&s, update, i, NAME(dot)(row, s.v + 1, rest)), row, rest);
  }
}

/* Replaces the column that a pass has found by its reflection, and puts off the update for that.
   Gives the column's new head. */
HELPER T NAME(reflect_column)(NAME(panel)* p, T* column, int64_t next, int64_t parts, T* weight) {
  const int64_t below = p->rows - next, rest = p->columns - next;
  T *u = column + next, *update = p->right + p->count * p->columns + next;
  T overlaps[NAME(most_updates)], head;
  const T first = u[0];
  /* So small a tail is negligible, and its products with the rows have underflowed. */
  if (NAME(dot)(u + 1, u + 1, below - 1) < SMALL * SMALL) NAME(fill)(u + 1, 0, below - 1);
  head = NAME(make_reflection)(u, below, weight);
  NAME(copy)(update, p->a + next * (p->columns + 1), rest);
  for (int64_t part = 0; part < parts && *weight != 0; ++part) {
    NAME(axpy)(update, 1 / (first - head), p->sums + part * p->columns, rest);
  }
  for (int64_t j = 0; j < p->count; ++j) {
    overlaps[j] = NAME(dot)(p->left + j * p->rows + next, u, below);
  }
  NAME(subtract_rows)(update, overlaps, 1, p->right + next, p->columns, p->count, rest);
  NAME(scale)(update, *weight, rest);
  NAME(copy)(p->left + p->count++ * p->rows + next, u, below);
  return head;
}

/* Reduces the wide matrix `a` to d and e. It leaves the reflections of its rows in `a`, those of
   its columns in `down`, and the weights of both, one kind after the other, in `weights`. */
OUTLINED void NAME(blocked_bidiagonalise)(NAME(team) team, T* a, int64_t size, int64_t length, T* d,
                                          T* e, T* down, T* weights, T* spare) {
  NAME(panel) p = NAME(new_panel)(a, size, length, spare);
  for (int64_t k = 0; k < size; ++k) {
    const int64_t next = k + 1, below = size - next, rest = length - next;
    T *v = NAME(settle_row)(&p, k), overlaps[NAME(most_updates)];
    const int64_t parts = NAME(step_parts)(below * rest);
    NAME(bidiagonal_pass) pass = {&p, v, overlaps, 0, down + k * size, k, parts};
    d[k] = NAME(make_reflection)(v, length - k, weights + k);
    if (below == 0) break;
    pass.weight = weights[k];
    for (int64_t j = 0; j < p.count; ++j) {
      overlaps[j] = NAME(dot)(p.right + j * length + k, v, length - k);
    }
    PARALLEL(team.host, NAME(bidiagonal_pass_task), &pass, parts);
    NAME(copy)(p.right + p.count++ * length + next, v + 1, rest);
    e[k] = NAME(reflect_column)(&p, pass.column, next, parts, weights + size + k);
    if (p.count < NAME(most_updates)) continue;
    NAME(multiply)(team, a + next * (length + 1), length, -1, NAME(by_columns)(p.left + next, size),
                   NAME(by_rows)(p.right + next, length), below, rest, p.count);
    p.count = 0;
  }
}
