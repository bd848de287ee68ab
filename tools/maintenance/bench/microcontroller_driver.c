/* Calls job.c once on QEMU's MPS2 board. Prints the status, the timer's ticks and the bytes of stack,
   and then the results. arrays.h defines `in` and `out`. Without JOB it calls nothing, which shows
   the size of all the rest. */
#include <stdint.h>
#include <stdio.h>

#include "arrays.h"

#ifdef JOB
#include "job.h"
char workspace[JOB_WORKSPACE_BYTES + 1];
#endif

enum { kControl, kValue, kReload };
enum { kPaintedWords = 1 << 18 };
static const uint32_t kPaint = 0xdeadbeef;

int main(void) {
  volatile uint32_t *const timer = (volatile uint32_t *)0x40000000;
  volatile uint32_t *stack;
  __asm__ volatile("mov %0, sp" : "=r"(stack));
  stack -= kPaintedWords;
  for (int i = 0; i < kPaintedWords; ++i) stack[i] = kPaint;

  timer[kReload] = timer[kValue] = UINT32_MAX;
  timer[kControl] = 1;
  const uint32_t start = timer[kValue];
  int status = 0;
#ifdef JOB
  status = job(in, out, workspace);
#endif
  const uint32_t ticks = start - timer[kValue];

  int untouched = 0;
  while (untouched < kPaintedWords && stack[untouched] == kPaint) ++untouched;
  printf("%d %lu %d\n", status, (unsigned long)ticks, 4 * (kPaintedWords - untouched));
  for (size_t i = 0; i < sizeof out / sizeof *out; ++i) printf("%.9g\n", (double)out[i]);
  /* Reads the input, so that it is linked without JOB too. */
  return in[ticks % (sizeof in / sizeof *in)] > 1e30;
}
