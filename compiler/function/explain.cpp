#include "function/pipeline.hpp"

namespace croton::compiler {
namespace {

std::string describe(const passes::Block& block, const std::string& indent) {
  std::string text;
  for (const passes::Step& step : block) {
    text += fmt::format("{}{}: {}\n", indent, title_of(step), origins_of(step));
    for (const passes::Block& body : step.bodies) text += describe(body, indent + "  ");
  }
  return text;
}

}  // namespace

std::string explain(const ir::Program& program, const FunctionOptions& options) {
  const passes::Plan plan = plan_program(program, options);
  return describe(plan.steps, "") +
         fmt::format("intermediate values: {} bytes\n", plan.workspace_bytes.text());
}

}  // namespace croton::compiler
