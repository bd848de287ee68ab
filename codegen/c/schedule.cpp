#include "c/schedule.hpp"

namespace croton::codegen {

Schedule serial_schedule(const passes::Plan& plan, const passes::Kernel& kernel) {
  const std::vector<Profile> profiles = profiles_of(plan, kernel);
  const std::vector<Loop> shared = collapsed_loops(profiles, 0, kernel.depth);
  Schedule schedule{.shared_loops = static_cast<int>(shared.size())};
  for (const Profile& profile : profiles) {
    const int rank = static_cast<int>(profile.stage.domain.size());
    schedule.nests.push_back(
        {ir::joined(shared, collapsed_loops({&profile, 1}, kernel.depth, rank))});
  }
  return schedule;
}

}  // namespace croton::codegen
