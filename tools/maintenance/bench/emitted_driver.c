/* Prints the nanoseconds of one call of job.c, in the best of many batches, and then its results.
   INPUTS and OUTPUTS are their counts, and CASADI is defined if CasADi wrote the code. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "job.h"

static double in[INPUTS], out[OUTPUTS];

#ifdef CASADI
static const double *arguments[job_SZ_ARG] = {in};
static double *results[job_SZ_RES] = {out};
static casadi_int integers[job_SZ_IW + 1];
static size_t workspace_bytes(void) { return job_SZ_W * sizeof(double); }
static int call(void *workspace) { return job(arguments, results, integers, workspace, 0); }
#else
static size_t workspace_bytes(void) { return job_workspace_bytes(); }
static int call(void *workspace) { return job(in, out, workspace); }
#endif

static double nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

int main(void) {
  enum { kBatch = 100 };
  void *workspace = malloc(workspace_bytes() + 1);
  double best = 1e30;
  for (int i = 0; i < INPUTS; ++i) in[i] = 0.1 + 0.01 * (i % 17);
  for (const double end = nanoseconds() + 5e7; nanoseconds() < end;) {
    const double start = nanoseconds();
    for (int i = 0; i < kBatch; ++i) {
      if (call(workspace)) return 1;
    }
    const double each = (nanoseconds() - start) / kBatch;
    best = each < best ? each : best;
  }
  printf("%g\n", best);
  for (int i = 0; i < OUTPUTS; ++i) printf("%.17g\n", out[i]);
  free(workspace);
  return 0;
}
