#pragma once
#include "matrix.inc"
#include "substitution.inc"

/* Solves for half of the rows, takes them from the others by a product, and solves for those. */
OUTLINED void NAME(solve_by_halves)(NAME(team) team, NAME(triangle) a, T* x, int64_t stride,
                                    int64_t columns) {
  const int64_t half = NAME(half)(a.size);
  const int64_t first = a.lower ? 0 : a.size - half, second = a.lower ? half : 0;
  NAME(triangle) part = a;
  NAME(matrix) between = {a.values, a.row, a.column};
  if (a.size <= 48) {
    NAME(substitute_rows)(a, x, stride, columns);
    return;
  }
  part.values = a.values + first * (a.row + a.column), part.size = half;
  NAME(solve_by_halves)(team, part, x + first * stride, stride, columns);
  between.values += second * a.row + first * a.column;
  NAME(multiply)(team, x + second * stride, stride, -1, between,
                 NAME(by_rows)(x + first * stride, stride), a.size - half, columns, half);
  part.values = a.values + second * (a.row + a.column), part.size = a.size - half;
  NAME(solve_by_halves)(team, part, x + second * stride, stride, columns);
}

typedef struct {
  NAME(team) team;
  NAME(triangle) a;
  T* x;
  int64_t stride, columns, parts;
} NAME(system);

OUTLINED void NAME(solve_task)(void* job, int64_t task, int worker) {
  const NAME(system)* s = (const NAME(system)*)job;
  const int64_t begin = NAME(share)(task, s->parts, s->columns, 2 * WIDTH);
  const int64_t end = NAME(share)(task + 1, s->parts, s->columns, 2 * WIDTH);
  NAME(solve_by_halves)(NAME(alone)(s->team, worker), s->a, s->x + begin, s->stride, end - begin);
}

/* Replaces x by the solution y of a y = x. Threads share its columns, or else its products. */
OUTLINED void NAME(solve)(NAME(team) team, NAME(triangle) a, T* x, int64_t stride,
                          int64_t columns) {
  NAME(system) s = {team, a, x, stride, columns, NAME(parts)(columns, 128)};
  if (columns < 8 * WIDTH || a.size * a.size * columns < 262144 * WIDTH) {
    NAME(solve_by_halves)(team, a, x, stride, columns);
  } else {
    PARALLEL(team.host, NAME(solve_task), &s, s.parts);
  }
}
