#include "collectives/launch.hpp"

#include <algorithm>
#include <climits>

#include "host/environment.hpp"

namespace croton::runtime {
namespace {

int number(const char* name, int otherwise) {
  return static_cast<int>(
      std::min<std::uint64_t>(parse_count(environment(name)).value_or(otherwise), INT_MAX));
}

}  // namespace

Launch launch() {
  const int size = number("OMPI_COMM_WORLD_SIZE", 1);
  if (size <= 1) return {};
  return {number("OMPI_COMM_WORLD_RANK", 0), size, number("OMPI_COMM_WORLD_LOCAL_RANK", 0),
          std::max(1, number("OMPI_COMM_WORLD_LOCAL_SIZE", 1)),
          number("OMPI_MCA_orte_bound_at_launch", 0) != 0};
}

int cpus_of_rank(const Launch& launch, int usable, int on_machine) {
  // Ranks that are bound to a socket still share it.
  const int shared = launch.bound ? on_machine : usable;
  return std::clamp(shared / launch.local_size, 1, usable);
}

}  // namespace croton::runtime
