/* A part with 256 KB of flash and 32 KB of RAM. The linker refuses a program that needs more. */
MEMORY {
  flash (rx) : ORIGIN = 0x00000000, LENGTH = 256K
  ram (rw) : ORIGIN = 0x20000000, LENGTH = 32K
}
ENTRY(reset)

SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) *(.ARM.exidx*) } > flash
  /* The stack comes first, so that it would grow out of the RAM rather than into the data. */
  .stack (NOLOAD) : { . += 2K; stack_top = .; } > ram
  .bss (NOLOAD) : { *(.bss*) } > ram
  .data : { *(.data*) } > ram
  ASSERT(SIZEOF(.data) == 0, "nothing copies initial values into the RAM")
}
