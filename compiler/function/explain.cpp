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
  const Plans plans = options.device == "cpu" ? plan_with_preparation(program)
                                              : Plans{plan_program(program, options)};
  const std::string once = describe(plans.preparation.steps, "  ");
  return (once.empty() ? "" : "once, and again when a shared value has changed:\n" + once) +
         describe(plans.call.steps, "") +
         fmt::format("intermediate values: {} bytes\n", plans.call.workspace_bytes.text());
}

}  // namespace croton::compiler
