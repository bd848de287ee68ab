#pragma once

// Chooses for a CPU which of a kernel's loops is vectorised, and which is cut into tasks.

#include "c/schedule.hpp"

namespace croton::codegen {

Schedule schedule_kernel(const passes::Plan& plan, const passes::Kernel& kernel, bool may_split);
/// `work` counts the simple operations per index of the range. Chunks are multiples of `unit`.
Split split_range(const Size& extent, const Size& work, std::int64_t unit, std::int64_t most_tasks);

}  // namespace croton::codegen
