#include <fmt/format.h>

#include "inspect/buffer_names.hpp"
#include "inspect/diagram.hpp"

namespace croton::compiler {
namespace {

using passes::BufferId;
using Home = passes::Buffer::Home;
using Kind = Diagram::Kind;

/// What a kernel computes, after all rewrites.
std::string operations_of(const passes::Plan& plan, const passes::Step& step) {
  std::vector<std::string> names;
  const auto note = [&](const std::string& name) {
    if (!ir::contains(names, name)) names.push_back(name);
  };
  for (const passes::Stage& stage : step.kernel.stages) {
    for (const passes::ExprId id : plan.exprs.closure(stage.roots())) {
      if (plan.exprs[id].op != nullptr) note(std::string(plan.exprs[id].op->name));
    }
    for (const passes::Statement& statement : stage.statements) {
      if (statement.combine != nullptr) note(fmt::format("reduce {}", statement.combine->name));
    }
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

class Sketcher {
 public:
  Sketcher(const ir::Program& program, const Plans& plans)
      : plan_(plans.call), names_(program, plans, plans.call) {}

  Diagram run() {
    add_block(plan_.steps, -1);
    for (const auto& [id, boxes] : writers_) {
      if (plan_.buffers[id].home == Home::argument)
        diagram_.add({Kind::output, names_(id), "", "", boxes});
    }
    return std::move(diagram_);
  }

 private:
  void add_block(const passes::Block& block, int group) {
    for (const passes::Step& step : block) {
      const bool has_bodies = !step.is_kernel() && ir::is_control_flow(step.node->op);
      std::vector<int> inputs;
      // A loop or a branch follows the steps inside it, which read its operands themselves.
      for (const BufferId id : names_.inputs_of(step)) add_sources(id, group);
      for (std::size_t i = 0; has_bodies && i < step.bodies.size(); ++i)
        add_block(step.bodies[i], diagram_.add_group(*step.node, i, group));
      const std::vector<BufferId> writes = names_.stored(step.writes);
      std::vector<BufferId> followed = has_bodies ? writes : names_.inputs_of(step);
      if (has_bodies && step.node->op != ir::Op::scan)
        followed.push_back(names_.whole(step.test >= 0 ? step.test : step.reads[0]));
      for (const BufferId id : followed) {
        for (const int source : add_sources(id, group)) {
          if (!ir::contains(inputs, source)) inputs.push_back(source);
        }
      }
      const int box =
          diagram_.add({Kind::operation, title_of(plan_, step), operations_of(plan_, step),
                        origins_of(plan_, step), inputs, group});
      for (const BufferId id : writes) {
        if (has_bodies) writers_[id].clear();
        writers_[id].push_back(box);
      }
    }
  }

  /// The boxes that a buffer's contents come from. One for an argument is added when first read.
  std::vector<int> add_sources(BufferId id, int group) {
    if (const auto found = writers_.find(id); found != writers_.end()) return found->second;
    const Home home = plan_.buffers[id].home;
    if (home != Home::argument && home != Home::constant) {
      // A copy in place has no step: the contents are those last written to the same memory.
      std::vector<int> latest;
      for (const auto& [other, boxes] : writers_) {
        if (plan_.share_memory(id, other)) latest = std::max(latest, boxes);
      }
      return writers_[id] = latest;
    }
    const auto [entry, is_new] = given_.emplace(id, diagram_.boxes.size());
    if (is_new)
      diagram_.add(
          {home == Home::argument ? Kind::input : Kind::constant, names_(id), "", "", {}, group});
    return {entry->second};
  }

  const passes::Plan& plan_;
  BufferNames names_;
  Diagram diagram_;
  std::map<BufferId, std::vector<int>> writers_;
  std::map<BufferId, int> given_;
};

}  // namespace

Diagram diagram_of(const ir::Program& program, const Plans& plans) {
  return Sketcher(program, plans).run();
}

}  // namespace croton::compiler
