// What the stand-ins for NVRTC and the driver agree on. A "CUBIN" is the line "STAND-IN sm_90 SIZE"
// and a shared object, which defines `stand_in_machine`, and `stand_in_NAME` for each kernel.

struct StandInIndex {
  unsigned x, y, z;
};

struct StandInMachine {
  StandInIndex thread, block, block_size, grid_size;
  // Waits for the block, and gives the number of threads whose predicate holds.
  int (*barrier)(int predicate, int line);
  // Waits for the warp, and gives that lane's value; for lane -1, a bit per value that is not 0.
  long (*exchange)(long value, int lane);
  char *shared_begin, *shared_end;
};

struct StandInKernel {
  void (*run)(const long* arguments);
  // Per parameter, 'p' for a pointer or 'i' for an integer.
  const char* kinds;
  int launch_bounds[3];
};
