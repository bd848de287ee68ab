#pragma once

#include <optional>
#include <string>

namespace croton::runtime {

/// How many CPUs this process can keep busy, given its affinity and its control groups' quotas.
int usable_cpus();
/// The same, whatever its affinity.
int machine_cpus();

/// The tightest quota, in CPUs and rounded up, among the groups named in `membership` (the text
/// of /proc/self/cgroup) and their ancestors under `mount`.
std::optional<int> cpu_quota(const std::string& membership, const std::string& mount);

}  // namespace croton::runtime
