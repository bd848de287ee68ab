#include "function/pipeline.hpp"

namespace croton::compiler {
namespace {

std::string title_of(const passes::Step& step) {
  if (!step.is_kernel()) {
    const ir::Node& node = *step.node;
    const bool has_value = !ir::is_effect(node.op) && !ir::is_control_flow(node.op);
    return std::string(node.primitive->name) +
           (has_value ? " to " + ir::describe(node.types[0]) : "");
  }
  std::string loops;
  for (const passes::Stage& stage : step.kernel.stages)
    loops += (loops.empty() ? "" : " ") + ir::describe(stage.domain);
  return loops == "[]" ? "scalars" : "kernel over " + loops;
}

std::string describe(const passes::Block& block, const std::string& indent) {
  std::string text;
  for (const passes::Step& step : block) {
    text += fmt::format("{}{}: {}\n", indent, title_of(step), codegen::origins_of(step));
    for (const passes::Block& body : step.bodies) text += describe(body, indent + "  ");
  }
  return text;
}

}  // namespace

std::string explain(const ir::Program& program) {
  const passes::Plan plan = plan_program(program);
  return describe(plan.steps, "") +
         fmt::format("intermediate values: {} bytes\n", plan.workspace_bytes.text());
}

}  // namespace croton::compiler
