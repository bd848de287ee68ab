#include "collectives/launch.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <sstream>

#include "host/descriptor.hpp"
#include "host/environment.hpp"
#include "host/usable_cpus.hpp"

namespace croton::runtime {
namespace {

std::atomic<const Launch*> confirmed_launch;

bool is_set(const char* name) { return !environment(name).empty(); }

int number(const char* name, int otherwise) {
  return static_cast<int>(
      std::min<std::uint64_t>(parse_count(environment(name)).value_or(otherwise), INT_MAX));
}

Launch claimed(int rank, int size) {
  return size == 1 ? Launch{} : Launch{.rank = rank, .size = size, .confirmed = false};
}

/// A batch script has SLURM_NTASKS too, but is alone and counts as task 0.
bool is_slurm_task() {
  return is_set("SLURM_STEP_NUM_TASKS") || number("SLURM_PROCID", 0) > 0 ||
         (is_set("SLURM_PROCID") && is_set("PMIX_RANK"));
}

/// Launchers make process groups for their ranks, which scripts in between leave as they are.
pid_t launcher_process() {
  const std::string status = contents_of(fmt::format("/proc/{}/stat", getpgrp()));
  std::istringstream after_name(status.substr(status.rfind(')') + 1));
  char state = 0;
  pid_t parent = 0;
  after_name >> state >> parent;
  return parent;
}

}  // namespace

Launch launch() {
  if (const Launch* place = confirmed_launch) return *place;
  if (is_set("OMPI_COMM_WORLD_SIZE")) {
    const int size = number("OMPI_COMM_WORLD_SIZE", 1);
    if (size <= 1) return {};
    return {number("OMPI_COMM_WORLD_RANK", 0), size, number("OMPI_COMM_WORLD_LOCAL_RANK", 0),
            std::max(1, number("OMPI_COMM_WORLD_LOCAL_SIZE", 1))};
  }
  // Other launchers start their daemons with srun, whose variables their ranks then inherit.
  if (is_set("PMI_SIZE")) return claimed(number("PMI_RANK", 0), number("PMI_SIZE", 0));
  if (is_slurm_task() && !is_set("PRTE_LAUNCHED")) {
    return claimed(number("SLURM_PROCID", 0),
                   number("SLURM_STEP_NUM_TASKS", number("SLURM_NTASKS", 0)));
  }
  if (is_set("PMIX_RANK")) return claimed(number("PMIX_RANK", 0), 0);
  if (is_set("PMI_RANK") || is_set("PMI_ID"))
    return claimed(number("PMI_RANK", number("PMI_ID", 0)), 0);
  return {};
}

void confirm_launch(const Launch& place) {
  static const Launch kept = place;
  confirmed_launch = &kept;
}

int launcher_cpus() {
  const pid_t launcher = launcher_process();
  cpu_set_t allowed;
  if (launcher <= 0 || sched_getaffinity(launcher, sizeof allowed, &allowed) != 0)
    return machine_cpus();
  // A daemon may be confined to fewer CPUs than it gives to a rank.
  const int count = CPU_COUNT(&allowed);
  return count < usable_cpus() ? machine_cpus() : std::min(count, machine_cpus());
}

int cpus_of_rank(const Launch& launch, int usable, int of_launcher) {
  // Ranks that are bound to a socket still share it.
  return std::clamp(of_launcher / launch.local_size, 1, usable);
}

}  // namespace croton::runtime
