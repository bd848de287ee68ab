#pragma once

// Lets small code write a result over its operand, a strip at a time.
//
//   before:  y = conv(x)                           both are whole, side by side
//   after:   for each line:  y[line] = conv(x)     y overwrites the lines of x that are done with

#include "plan/plan.hpp"

namespace croton::passes {

/// The bytes by which one buffer must start before the other, for each direction of the strips.
struct Leads {
  /// Of the target, if the strips go forwards.
  std::int64_t forwards = 0;
  /// Of the source, if they go backwards.
  std::int64_t backwards = 0;
};

/// Nothing unless the kernel can take its first axis in strips.
std::optional<Leads> leads_in_strips(const Plan& plan, const Kernel& kernel, BufferId target,
                                     BufferId source);
void run_in_strips(Plan& plan, Kernel& kernel, bool backwards);

}  // namespace croton::passes
