/* Starts a Cortex-M4F, and hands over to newlib's semihosting start-up code. */

#include <stdint.h>
#include <stdlib.h>

void _start(void);

static void reset(void) {
  *(volatile uint32_t*)0xe000ed88 |= 0xfu << 20; /* Grants access to the FPU. */
  __asm__ volatile("dsb\n isb");
  _start();
}

static void fault(void) { _Exit(99); }

__attribute__((section(".vectors"), used)) static const struct {
  uint32_t stack;
  void (*handlers[3])(void);
} vectors = {0x20010000, {reset, fault, fault}};
