/* Prints what this machine can do on all cores: float32 FLOP/s, or with a number of bytes, how
   many bytes a second it reads and writes when it goes over so many again and again. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __AVX512F__
#define BYTES 64
#elif defined(__AVX__)
#define BYTES 32
#else
#define BYTES 16
#endif
typedef float vector __attribute__((vector_size(BYTES)));
enum { kChains = 12, kSteps = 4000000 };
static volatile vector seed = {0.5f, 0.25f};

static volatile float total;

static double multiply_add(void) {
#pragma omp parallel
  {
    vector sums[kChains], factor = seed;
    for (int j = 0; j < kChains; ++j) sums[j] = factor * (float)j;
    for (int i = 0; i < kSteps; ++i) {
#pragma GCC unroll 12
      for (int j = 0; j < kChains; ++j) sums[j] = sums[j] * factor + factor;
    }
    for (int j = 1; j < kChains; ++j) sums[0] += sums[j];
    #pragma omp critical
    for (int j = 0; j < BYTES / 4; ++j) total += sums[0][j];
  }
  return 2.0 * kSteps * kChains * (BYTES / 4) * omp_get_max_threads();
}

/* Half is only read, and half is read and written. */
static double stream(vector *data, long half) {
  const long rounds = 1 + (1 << 27) / (half * BYTES);
#pragma omp parallel
  for (long round = 0; round < rounds; ++round) {
#pragma omp for schedule(static) nowait
    for (long i = 0; i < half; ++i) data[i] += data[half + i];
  }
  return 3.0 * rounds * half * BYTES;
}

int main(int count, char **words) {
  const long half = count > 1 ? atol(words[1]) / 2 / BYTES + 512 : 0;
  vector *data = aligned_alloc(BYTES, (2 * half + 1) * BYTES);
  double best = 0;
  if (!data) return 1;
  for (long i = 0; i < 2 * half; ++i) data[i] = (vector){0};
  for (int attempt = 0; attempt < 7; ++attempt) {
    const double start = omp_get_wtime();
    const double work = half ? stream(data, half) : multiply_add();
    const double rate = work / (omp_get_wtime() - start);
    best = rate > best ? rate : best;
  }
  printf("%g\n", best);
  free(data);
  return 0;
}
