#pragma once

// Steps in words and figures, for people.

#include "plan/plan.hpp"

namespace croton::passes {

/// "kernel over [batch, 10]", or "contract to float32[8, 8]".
std::string title_of(const Plan& plan, const Step& step);
/// "exp, sum at model.py:3": the operations of a step.
std::string origins_of(const Plan& plan, const Step& step);

struct StepSummary {
  std::string title;
  std::string lines;
  Size bytes;
  Size flops;
};
StepSummary summary_of(const Plan& plan, const Step& step);

}  // namespace croton::passes
