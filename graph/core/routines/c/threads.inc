#pragma once
#include "vector.inc"

/* The threads that a blocked routine may use. Each has ROOM bytes of `rooms` to itself. */
typedef struct {
  const HOST* host;
  char* rooms;
} NAME(team);

/* The team of a task, which starts no tasks on other threads. */
HELPER NAME(team) NAME(alone)(NAME(team) team, int worker) {
  const NAME(team) alone = {0, team.rooms + (int64_t)worker * ROOM};
  return alone;
}

/* How many tasks should share so many multiply-adds. Too few do not repay handing them over. */
HELPER int64_t NAME(tasks_for)(NAME(team) team, int64_t work) {
  const int64_t workers = WORKERS(team.host), most = work / (131072 * WIDTH);
  (void)team;
  return most < 1 ? 1 : most < workers ? most : workers;
}

/* The host for tasks whose number is fixed: null, unless their work is worth sharing. */
HELPER const HOST* NAME(host_for)(NAME(team) team, int64_t work) {
  return NAME(tasks_for)(team, work) > 1 ? team.host : 0;
}

HELPER int64_t NAME(least)(int64_t a, int64_t b) { return a < b ? a : b; }

/* Where part `index` of a range begins. All are nearly equal, and begin at multiples of `unit`. */
HELPER int64_t NAME(share)(int64_t index, int64_t parts, int64_t extent, int64_t unit) {
  return NAME(least)(index * ((extent + unit - 1) / unit) / parts * unit, extent);
}

/* An even number of parts, of at most about `most` each. A cut that could change a result's bits
   must come from sizes like this, and never from the number of threads. */
HELPER int64_t NAME(parts)(int64_t extent, int64_t most) {
  return (extent + 2 * most - 1) / (2 * most) * 2;
}

/* Takes whole cache lines from the front of the scratch memory. */
HELPER void* NAME(take)(void** scratch, int64_t count, int64_t bytes_each) {
  char* taken = (char*)*scratch;
  *scratch = taken + (count * bytes_each + 63) / 64 * 64;
  return taken;
}
