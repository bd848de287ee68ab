#include "host/usable_cpus.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "host/descriptor.hpp"

namespace croton::runtime {
namespace {

// Version 2 keeps "quota period" in one file and version 1 in two. No limit is "max" or -1.
std::optional<int> quota_of(const std::string& group) {
  std::istringstream text(contents_of(group + "/cpu.max") +
                          contents_of(group + "/cpu.cfs_quota_us") +
                          contents_of(group + "/cpu.cfs_period_us"));
  long quota = 0;
  long period = 0;
  if (!(text >> quota >> period) || quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>((quota + period - 1) / period);
}

}  // namespace

std::optional<int> cpu_quota(const std::string& membership, const std::string& mount) {
  std::optional<int> tightest;
  std::istringstream lines(membership);
  std::string hierarchy;
  std::string controllers;
  std::string group;
  while (std::getline(lines, hierarchy, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, group)) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    std::string folder = mount;
    folder.append("/").append(controllers).append(group);
    for (; folder.size() > mount.size(); folder.resize(folder.rfind('/'))) {
      if (const auto quota = quota_of(folder))
        tightest = std::min(*quota, tightest.value_or(*quota));
    }
  }
  return tightest;
}

int machine_cpus() {
  const auto cpus = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  const auto quota = cpu_quota(contents_of("/proc/self/cgroup"), "/sys/fs/cgroup");
  return std::max(1, std::min(cpus, quota.value_or(cpus)));
}

int usable_cpus() {
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  return known ? std::clamp(CPU_COUNT(&allowed), 1, machine_cpus()) : machine_cpus();
}

}  // namespace croton::runtime
