#include "fft_plan.inc"
#include "threads.inc"

/* A transform in each lane of a vector, so that no pass shuffles, and frames shared among tasks. */
#define ELEMENT VECTOR
#define LANES ((size_t)WIDTH)
#define OWN(name) NAME(blocked_fft_##name)

/* Either `step`, which is within a frame, or `hop`, which is from frame to frame, is 1. Columns
   are too many for the processor to foresee, so the lines of later frames are asked for here. */
OUTLINED void OWN(fetch)(VECTOR* to, const T* from, size_t count, size_t step, size_t hop,
                         size_t lanes) {
  const VECTOR zero = {0};
  for (size_t j = 0; lanes < LANES && j < count; ++j) to[j] = zero;
  if (step == 1) {
    TRANSPOSE((T*)to, WIDTH, from, (int64_t)hop, (int64_t)lanes, (int64_t)count);
  } else if (lanes == LANES) {
    for (size_t j = 0; j < count; ++j) {
      PREFETCH(from + j * step + 2 * LANES);
      to[j] = LOAD(from + j * step);
    }
  } else {
    for (size_t lane = 0; lane < lanes; ++lane) {
      for (size_t j = 0; j < count; ++j) ((T*)(to + j))[lane] = from[j * step + lane];
    }
  }
}

OUTLINED void OWN(deliver)(T* to, const VECTOR* from, size_t count, size_t step, size_t hop,
                           size_t lanes) {
  if (step == 1) {
    TRANSPOSE(to, (int64_t)hop, (const T*)from, WIDTH, (int64_t)count, (int64_t)lanes);
  } else if (lanes == LANES) {
    for (size_t j = 0; j < count; ++j) {
      PREFETCH(to + j * step + 2 * LANES);
      AT(to + j * step) = from[j];
    }
  } else {
    for (size_t lane = 0; lane < lanes; ++lane) {
      for (size_t j = 0; j < count; ++j) to[j * step + lane] = ((const T*)(from + j))[lane];
    }
  }
}

#include "fft_passes.inc"

#include "fft_frames.inc"

typedef struct {
  NAME(fft_plan) plan;
  size_t tasks;
  VECTOR* work;
} OWN(job);

/* Takes an equal share of all the signals' groups of frames. */
static void OWN(task)(void* given, int64_t task, int worker) {
  const OWN(job)* job = (const OWN(job)*)given;
  const NAME(fft_plan) plan = job->plan;
  /* A signal with no frames still has samples for the adjoint to clear. */
  const size_t each = plan.count == 0 ? 1 : (plan.count + LANES - 1) / LANES;
  const size_t groups = plan.signals * each, last = groups * (size_t)(task + 1) / job->tasks;
  (void)worker;
  for (size_t group = groups * (size_t)task / job->tasks; group < last;) {
    const size_t signal = group / each, end = (last - signal * each) * LANES;
    OWN(frames)(&plan, signal, group % each * LANES, end < plan.count ? end : plan.count,
                job->work + (size_t)task * 4 * plan.pitch);
    group = (signal + 1) * each;
  }
}

static void NAME(blocked_fft)(const void* const* in, void* const* out, const int64_t* n,
                              void* scratch, NAME(team) team) {
  /* A point takes about as long as so many multiply-adds of a matrix product. */
  const int64_t work_per_point = 64;
  OWN(job) job;
  NAME(read_fft_plan)(&job.plan, in, out, n);
  const int64_t points = (int64_t)(job.plan.signals * job.plan.count * job.plan.size);
  job.tasks = (size_t)NAME(least)(NAME(tasks_for)(team, points * work_per_point),
                                  (int64_t)job.plan.slots);
  job.work = (VECTOR*)scratch;
  PARALLEL(team.host, OWN(task), &job, (int64_t)job.tasks);
}

#undef ELEMENT
#undef LANES
#undef OWN
