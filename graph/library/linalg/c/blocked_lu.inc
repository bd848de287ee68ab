#include "blocked_substitution.inc"
#include "lu.inc"

/* `spare` holds blocks of U by rows while they are solved for: 96 elements for each column. The
   panel is the columns from `begin` to `end`. */
typedef struct {
  NAME(team) team;
  T *f, *spare;
  int64_t* swaps;
  int64_t size, begin, end, width, parts;
} NAME(elimination);

/* Applies the swaps from `begin` to `end` to the columns from `first` to `last`. */
OUTLINED void NAME(exchange_rows)(const NAME(elimination)* e, int64_t begin, int64_t end,
                                  int64_t first, int64_t last) {
  const int64_t* swaps = e->swaps;
  for (int64_t k = first; k < last; ++k) {
    T* column = e->f + k * e->size;
    const T* next = k + 1 < last ? column + e->size : column;
    for (int64_t i = begin; i < end; ++i) {
      const int64_t other = swaps[i];
      const T old = column[i];
      PREFETCH(next + other);
      column[i] = column[other], column[other] = old;
    }
  }
}

/* Eliminates the factorised columns from `begin` to `end` from those from `first` to `last`. */
OUTLINED void NAME(update_columns)(const NAME(elimination)* e, NAME(team) team, int64_t begin,
                                   int64_t end, int64_t first, int64_t last) {
  const int64_t size = e->size, depth = end - begin, count = last - first;
  T *panel = e->f + begin * size, *columns = e->f + first * size, *u = e->spare + first * e->width;
  const NAME(triangle) l = {panel + begin, 1, size, depth, 1, 1};
  NAME(exchange_rows)(e, begin, end, first, last);
  TRANSPOSE(u, count, columns + begin, size, count, depth);
  NAME(solve_by_halves)(team, l, u, count, count);
  TRANSPOSE(columns + begin, size, u, count, depth, count);
  NAME(multiply)(team, columns + end, size, -1, NAME(by_rows)(columns + begin, size),
                 NAME(by_rows)(panel + end, size), count, size - end, depth);
}

/* As eliminate. */
OUTLINED void NAME(eliminate_by_halves)(const NAME(elimination)* e, NAME(team) team, int64_t begin,
                                        int64_t end) {
  const int64_t middle = begin + NAME(half)(end - begin);
  if (end - begin <= 8) {
    NAME(eliminate)(e->f, e->swaps, e->size, begin, end);
    return;
  }
  NAME(eliminate_by_halves)(e, team, begin, middle);
  NAME(update_columns)(e, team, begin, middle, middle, end);
  NAME(eliminate_by_halves)(e, team, middle, end);
  NAME(exchange_rows)(e, middle, end, begin, middle);
}

/* The first task updates the next panel and factorises it, while the others update the rest. */
OUTLINED void NAME(elimination_task)(void* job, int64_t task, int worker) {
  const NAME(elimination)* e = (const NAME(elimination)*)job;
  const NAME(team) team = NAME(alone)(e->team, worker);
  const int64_t next = NAME(least)(e->end + e->width, e->size), rest = e->size - next;
  const int64_t first = task == 0 ? e->end : next + NAME(share)(task - 1, e->parts, rest, 24);
  const int64_t last = task == 0 ? next : next + NAME(share)(task, e->parts, rest, 24);
  if (first < last) NAME(update_columns)(e, team, e->begin, e->end, first, last);
  if (task == 0) NAME(eliminate_by_halves)(e, team, first, last);
}

/* Gives a panel the swaps of all later ones. */
OUTLINED void NAME(later_swaps_task)(void* job, int64_t task, int worker) {
  const NAME(elimination)* e = (const NAME(elimination)*)job;
  const int64_t end = (task + 1) * e->width;
  (void)worker;
  NAME(exchange_rows)(e, end, e->size, end - e->width, end);
}

OUTLINED void NAME(blocked_lu)(const void* const* in, void* const* out, const int64_t* n,
                               void* scratch, NAME(team) team) {
  const int64_t size = n[0], width = size >= 1024 ? 96 : size >= 384 ? 48 : 24;
  NAME(elimination) e = {team, (T*)out[0], (T*)scratch, (int64_t*)out[1], size, 0, width, width, 0};
  NAME(transpose_matrix)(team, e.f, size, (const T*)in[0], size, size, size);
  NAME(eliminate_by_halves)(&e, team, 0, width);
  for (; e.end < size; e.begin = e.end, e.end += width) {
    const int64_t rest = size - e.end;
    e.parts = rest < 192 ? 1 : rest < 768 ? 5 : rest / 128;
    PARALLEL(NAME(host_for)(team, rest * rest * width), NAME(elimination_task), &e, e.parts + 1);
  }
  PARALLEL(NAME(host_for)(team, 8 * size * size), NAME(later_swaps_task), &e, (size - 1) / width);
}
