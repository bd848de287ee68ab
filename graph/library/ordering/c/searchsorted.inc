#include "threads.inc"

typedef struct {
  const T *sorted, *values;
  int64_t* places;
  int64_t length, count, passes_equals, tasks;
} NAME(search);

/* Bisects for `count` values in step and with no branch, so that their loads overlap. */
CT_INLINE void NAME(bisect)(const NAME(search) * job, int64_t first, const int count,
                            const int passes_equals) {
  const T* values = job->values + first;
  int64_t places[8] = {0};
  for (int64_t left = job->length; left > 0; left >>= 1) {
    const T* probes = job->sorted + (left >> 1);
    /* A look-up, since compilers turn a choice back into a branch. */
    const int64_t steps[2] = {0, left - (left >> 1)};
    CT_UNROLLED for (int i = 0; i < count; ++i) {
      const T probe = probes[places[i]];
      places[i] += steps[passes_equals ? probe <= values[i] : probe < values[i]];
    }
  }
  CT_UNROLLED for (int i = 0; i < count; ++i) job->places[first + i] = places[i];
}

/* NaNs come last, and all are equal. */
static int64_t NAME(place_of_nan)(const NAME(search) * job) {
  int64_t place = 0;
  for (int64_t left = job->length; left > 0; left /= 2) {
    if (job->passes_equals || !IS_NAN(job->sorted[place + left / 2])) place += left - left / 2;
  }
  return place;
}

static void NAME(search_task)(void* given, int64_t task, int worker) {
  const NAME(search) job = *(const NAME(search)*)given;
  const int64_t end = NAME(share)(task + 1, job.tasks, job.count, 8);
  (void)worker;
  for (int64_t i = NAME(share)(task, job.tasks, job.count, 8); i < end;) {
    const int64_t next = i + (end - i < 8 ? 1 : 8);
    if (next == i + 1) {
      NAME(bisect)(&job, i, 1, job.passes_equals != 0);
    } else if (job.passes_equals) {
      NAME(bisect)(&job, i, 8, 1);
    } else {
      NAME(bisect)(&job, i, 8, 0);
    }
    for (; i < next; ++i) {
      if (IS_NAN(job.values[i])) job.places[i] = NAME(place_of_nan)(&job);
    }
  }
}

/* n: the lengths of the sorted vector and of the values, and whether to pass equals. */
static void NAME(searchsorted)(const void* const* in, void* const* out, const int64_t* n,
                               void* scratch, NAME(team) team) {
  const int64_t tasks = NAME(tasks_for)(team, n[1] * 64 * WIDTH);
  NAME(search) job = {(const T*)in[0], (const T*)in[1], (int64_t*)out[0], n[0], n[1], n[2], tasks};
  (void)scratch;
  PARALLEL(team.host, NAME(search_task), &job, tasks);
}
