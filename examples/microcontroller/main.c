/* Classifies each image of images.bin, with no operating system and no heap. The files are the
 * host's, and are reached by Arm's semihosting. */

#include <string.h>

#include "fashion.h"

enum { kOpen = 0x01, kWrite = 0x05, kRead = 0x06, kExit = 0x18 };

static int ask_host(int request, const void* argument) {
  register int answer __asm__("r0") = request;
  register const void* given __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(answer) : "r"(given) : "memory");
  return answer;
}

static uintptr_t open_file(const char* name, int writes) {
  const uintptr_t arguments[] = {(uintptr_t)name, writes ? 5 : 1, strlen(name)};
  return (uintptr_t)ask_host(kOpen, arguments);
}

static int is_moved(int request, uintptr_t file, void* bytes, size_t count) {
  const uintptr_t arguments[] = {file, (uintptr_t)bytes, count};
  return ask_host(request, arguments) == 0;
}

static void stop(int has_failed) { ask_host(kExit, (void*)(has_failed ? 0x20023 : 0x20026)); }

static void fault(void) { stop(1); }

void reset(void) {
  static int8_t image[28 * 28], scores[10];
  static char workspace[FASHION_WORKSPACE_BYTES];
  *(volatile uint32_t*)0xe000ed88 |= 0xfu << 20; /* Grants access to the FPU. */
  __asm__ volatile("dsb\n isb");
  const uintptr_t in = open_file("images.bin", 0), out = open_file("scores.bin", 1);
  while (is_moved(kRead, in, image, sizeof image)) {
    if (fashion(image, scores, workspace) || !is_moved(kWrite, out, scores, sizeof scores)) stop(1);
  }
  stop(0);
}

extern char stack_top[];

__attribute__((section(".vectors"), used)) static const struct {
  char* stack;
  void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};
