/* Checks that model_parallel, on real threads, gives the bits that model gives. */

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

enum { kWorkers = 3, kRows = 600, kColumns = 200 };

typedef struct {
  model_task run;
  void* job;
  int64_t tasks;
  int worker;
} share;

static void* work(void* argument) {
  const share* mine = (const share*)argument;
  for (int64_t task = mine->worker; task < mine->tasks; task += kWorkers)
    mine->run(mine->job, task, mine->worker);
  return NULL;
}

static void parallel_for(void* loops, model_task run, void* job, int64_t tasks) {
  pthread_t threads[kWorkers];
  share shares[kWorkers];
  ++*(int*)loops;
  for (int i = 0; i < kWorkers; ++i) {
    shares[i] = (share){run, job, tasks, i};
    assert(pthread_create(&threads[i], NULL, work, &shares[i]) == 0);
  }
  for (int i = 0; i < kWorkers; ++i) pthread_join(threads[i], NULL);
}

int main(void) {
  static float x[kRows * kColumns], serial[kColumns], parallel[kColumns];
  int loops = 0;
  model_threads threads = {parallel_for, &loops, kWorkers};
  void* small = malloc(model_workspace_bytes(kRows));
  void* large = malloc(model_parallel_workspace_bytes(kRows, kWorkers));
  for (int i = 0; i < kRows * kColumns; ++i) x[i] = (float)(i % 23 - 11) / 50;
  assert(model(x, serial, kRows, small) == 0);
  assert(model_parallel(x, parallel, kRows, large, &threads) == 0);
  assert(loops > 0 && serial[0] != 0 && memcmp(serial, parallel, sizeof serial) == 0);
  assert(model_parallel(x, parallel, kRows, small, NULL) == 0);
  threads.workers = 0;
  assert(model_parallel(x, parallel, kRows, large, &threads) == 1);
  free(small);
  free(large);
  return 0;
}
