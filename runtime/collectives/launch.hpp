#pragma once

// What a launcher tells a process about its place in a job. None of this starts MPI.

namespace croton::runtime {

struct Launch {
  int rank = 0;
  /// 0 if only MPI can tell.
  int size = 1;
  /// Among the ranks on this machine.
  int local_rank = 0;
  int local_size = 1;
  /// False while the numbers are only the claim of a launcher other than Open MPI's mpirun. The
  /// local ones are then not known.
  bool confirmed = true;
};

/// One rank of one, unless the environment is that of mpirun, srun, or a PMIx or PMI launcher.
Launch launch();
/// Makes `launch` give what MPI has said from now on.
void confirm_launch(const Launch& place);

/// The CPUs that the launcher has for all its ranks on this machine, however it bound each.
int launcher_cpus();
/// A rank's share of the CPUs, given how many it may use and how many the launcher has.
int cpus_of_rank(const Launch& launch, int usable, int of_launcher);

}  // namespace croton::runtime
