#include "blocked_substitution.inc"
#include "lu.inc"

/* The swaps from `begin` to `end`, for `count` columns that lie one after another. */
typedef struct {
  T* columns;
  const int64_t* swaps;
  int64_t size, count, begin, end, parts;
} NAME(exchange);

OUTLINED void NAME(exchange_task)(void* job, int64_t task, int worker) {
  const NAME(exchange) e = *(const NAME(exchange)*)job;
  const int64_t last = NAME(share)(task + 1, e.parts, e.count, 1);
  (void)worker;
  for (int64_t k = NAME(share)(task, e.parts, e.count, 1); k < last; ++k) {
    T* column = e.columns + k * e.size;
    for (int64_t i = e.begin; i < e.end; ++i) {
      const T old = column[i];
      column[i] = column[e.swaps[i]];
      column[e.swaps[i]] = old;
    }
  }
}

HELPER void NAME(exchange_rows)(NAME(team) team, T* columns, const int64_t* swaps, int64_t size,
                                int64_t count, int64_t begin, int64_t end) {
  const int64_t parts = NAME(tasks_for)(team, 4 * WIDTH * count * (end - begin));
  NAME(exchange) e = {columns, swaps, size, count, begin, end, parts};
  PARALLEL(team.host, NAME(exchange_task), &e, parts);
}

/* As eliminate. `spare` holds a block of U by rows while it is solved for. */
OUTLINED void NAME(eliminate_by_halves)(NAME(team) team, T* f, int64_t* swaps, int64_t size,
                                        int64_t begin, int64_t end, T* spare) {
  const int64_t half = NAME(half)(end - begin), middle = begin + half, rest = end - middle;
  T *left = f + begin * size, *right = f + middle * size;
  const NAME(triangle) l = {left + begin, 1, size, half, 1, 1};
  if (end - begin <= 8) {
    NAME(eliminate)(f, swaps, size, begin, end);
    return;
  }
  NAME(eliminate_by_halves)(team, f, swaps, size, begin, middle, spare);
  NAME(exchange_rows)(team, right, swaps, size, rest, begin, middle);
  NAME(transpose_matrix)(team, spare, rest, right + begin, size, rest, half);
  NAME(solve)(team, l, spare, rest, rest);
  NAME(transpose_matrix)(team, right + begin, size, spare, rest, half, rest);
  NAME(multiply)(team, right + middle, size, -1, NAME(by_rows)(right + begin, size),
                 NAME(by_rows)(left + middle, size), rest, size - middle, half);
  NAME(eliminate_by_halves)(team, f, swaps, size, middle, end, spare);
  NAME(exchange_rows)(team, left, swaps, size, half, middle, end);
}

OUTLINED void NAME(blocked_lu)(const void* const* in, void* const* out, const int64_t* n,
                               void* scratch, NAME(team) team) {
  const int64_t size = n[0];
  NAME(transpose_matrix)(team, (T*)out[0], size, (const T*)in[0], size, size, size);
  NAME(eliminate_by_halves)(team, (T*)out[0], (int64_t*)out[1], size, 0, size, (T*)scratch);
}
