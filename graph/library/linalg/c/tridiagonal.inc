#pragma once
#include "panel.inc"

/* The product of v with the symmetric matrix from row and column `first` on. */
typedef struct {
  const NAME(panel)* panel;
  const T* v;
  int64_t first, parts;
} NAME(symmetric_step);

/* A part takes some rows of the upper triangle, each also as a column, and some of the updates. */
OUTLINED void NAME(symmetric_step_task)(void* job, int64_t task, int worker) {
  const NAME(symmetric_step) s = *(const NAME(symmetric_step)*)job;
  const NAME(panel) p = *s.panel;
  const int64_t stride = p.columns, size = stride - s.first;
  const int64_t end = NAME(triangle_share)(task + 1, s.parts, size);
  const int64_t update = NAME(share)(task, s.parts, p.count, 1);
  const int64_t updates = NAME(share)(task + 1, s.parts, p.count, 1) - update;
  const T *a = p.a + s.first * (stride + 1), *v = s.v;
  T *w = p.sums + task * stride, dots[NAME(most_updates)];
  int64_t i = NAME(triangle_share)(task, s.parts, size);
  (void)worker;
  NAME(fill)(w, 0, size);
  for (int64_t j = 0; j < updates; ++j) {
    dots[j] = NAME(dot)(p.right + (update + j) * stride + s.first, v, size);
  }
  NAME(subtract_rows)(w, dots, 1, p.left + update * stride + s.first, stride, updates, size);
  for (; (end - i) % 4 != 0; ++i) {
    const T* row = a + i * (stride + 1);
    w[i] += NAME(dot)(row, v + i, size - i);
    NAME(axpy)(w + i + 1, v[i], row + 1, size - i - 1);
  }
  for (; i < end; i += 4) {
    const T *r0 = a + i * (stride + 1), *r1 = r0 + stride, *r2 = r1 + stride, *r3 = r2 + stride;
    const T* x = v + i;
    NAME(dot_and_add)(dots, r0 + 4, x + 4, w + i + 4, x, r0 + 4, stride, size - i - 4);
    w[i] += dots[0] + (r0[0] * x[0] + r0[1] * x[1] + r0[2] * x[2] + r0[3] * x[3]);
    w[i + 1] += dots[1] + (r0[1] * x[0] + r1[1] * x[1] + r1[2] * x[2] + r1[3] * x[3]);
    w[i + 2] += dots[2] + (r0[2] * x[0] + r1[2] * x[1] + r2[2] * x[2] + r2[3] * x[3]);
    w[i + 3] += dots[3] + (r0[3] * x[0] + r1[3] * x[1] + r2[3] * x[2] + r3[3] * x[3]);
  }
}

/* Reduces the upper triangle of `a` to d and e, and leaves the reflections in it. */
OUTLINED void NAME(blocked_tridiagonalise)(NAME(team) team, T* a, int64_t size, T* d, T* e,
                                           T* weights, T* spare) {
  NAME(panel) p = NAME(new_panel)(a, size, size, spare);
  for (int64_t k = 0; k < size; ++k) {
    const int64_t next = k + 1, rest = size - next;
    T *v = NAME(settle_row)(&p, k) + 1, *w = p.sums;
    T *left = p.left + p.count * size + next, *right = p.right + p.count * size + next;
    NAME(symmetric_step) step = {&p, v, next, NAME(step_parts)(rest * rest / 2)};
    d[k] = v[-1];
    if (rest == 0) break;
    e[k] = NAME(make_reflection)(v, rest, weights + k);
    if (weights[k] == 0) continue;
    PARALLEL(team.host, NAME(symmetric_step_task), &step, step.parts);
    for (int64_t part = 1; part < step.parts; ++part) NAME(axpy)(w, 1, w + part * size, rest);
    NAME(scale)(w, weights[k], rest);
    NAME(axpy)(w, -weights[k] / 2 * NAME(dot)(w, v, rest), v, rest);
    /* The update is v w' + w v'. */
    NAME(copy)(left, v, rest), NAME(copy)(right, w, rest);
    NAME(copy)(left + size, w, rest), NAME(copy)(right + size, v, rest);
    p.count += 2;
    if (p.count < NAME(most_updates)) continue;
    TRANSPOSE(p.sums, p.count, p.left + next, size, p.count, rest);
    NAME(multiply_upper)(team, a + next * (size + 1), size, -1, NAME(by_rows)(p.sums, p.count),
                         NAME(by_rows)(p.right + next, size), rest, p.count);
    p.count = 0;
  }
}
