#pragma once

// What mpirun tells a process through its environment. None of this starts MPI.

namespace croton::runtime {

struct Launch {
  int rank = 0;
  int size = 1;
  /// Among the ranks on this machine.
  int local_rank = 0;
  int local_size = 1;
  /// Whether mpirun has confined this rank to some of the machine's CPUs.
  bool bound = false;
};

/// One rank of one, unless Open MPI's mpirun started the process.
Launch launch();

/// A rank's share of the CPUs, given how many it may use and how many the machine has.
int cpus_of_rank(const Launch& launch, int usable, int on_machine);

}  // namespace croton::runtime
