#include <map>
#include <set>

#include "memory/memory.hpp"
#include "plan/stages.hpp"

namespace croton::passes {
namespace {

using Home = Buffer::Home;

class WorkspacePlanner {
 public:
  explicit WorkspacePlanner(Plan& plan) : plan_(plan) {}

  void run() {
    place_block(plan_.steps);
    std::vector<Size> offsets;
    for (const Size& bytes : slots_) {
      offsets.push_back(plan_.workspace_bytes);
      plan_.workspace_bytes = plan_.workspace_bytes + bytes;
    }
    for (const auto& [buffer, slot] : slot_of_) plan_.buffers[buffer].offset = offsets[slot];
  }

 private:
  struct SizeOrder {
    bool operator()(const Size& a, const Size& b) const { return ir::compare(a, b) < 0; }
  };

  Size bytes_of(BufferId id) const {
    return padded_bytes(plan_.buffers[id].elements * itemsize(plan_.buffers[id].dtype));
  }

  void place_block(const Block& block) {
    std::unordered_map<BufferId, std::size_t> last_use;
    for (std::size_t position = 0; position < block.size(); ++position) {
      for (const BufferId buffer : ir::joined(block[position].reads, block[position].writes))
        last_use[buffer] = position;
    }
    // The buffers that this block made, and that still hold their slots.
    std::set<BufferId> owned;
    for (std::size_t position = 0; position < block.size(); ++position) {
      const Step& step = block[position];
      recomputes_ = recomputes_ || (!step.is_kernel() && is_barrier(*step.node));
      const auto dies = [&](BufferId buffer) {
        return owned.contains(buffer) && last_use[buffer] == position;
      };
      for (const BufferId target : step.writes) {
        if (plan_.buffers[target].home != Home::workspace || slot_of_.contains(target)) continue;
        const auto source = std::ranges::find_if(step.reads, [&](BufferId buffer) {
          return dies(buffer) && !ir::contains(step.writes, buffer) &&
                 bytes_of(buffer) == bytes_of(target) && can_overwrite(plan_, step, target, buffer);
        });
        if (source != step.reads.end()) owned.erase(*source);
        const int slot =
            source != step.reads.end() ? slot_of_.at(*source) : take_slot(bytes_of(target));
        slot_of_.emplace(target, slot);
        owned.insert(target);
      }
      for (const Block& body : step.bodies) place_block(body);
      for (const BufferId buffer : ir::joined(step.reads, step.writes)) {
        if (!dies(buffer)) continue;
        owned.erase(buffer);
        free_.emplace(slots_[slot_of_.at(buffer)], slot_of_.at(buffer));
      }
    }
  }

  /// The smallest free slot that is large enough, else the largest static one, grown.
  int take_slot(const Size& bytes) {
    const auto fits = [&](auto slot) {
      return slot != free_.end() &&
             (bytes.is_static() ? slot->first.is_static() : slot->first == bytes);
    };
    auto found = free_.lower_bound(bytes);
    // A second computation will want the large slots again, so no gradient may settle in one.
    if (recomputes_ && bytes.is_static() && fits(found) && found->first.value() / 4 > bytes.value())
      found = free_.end();
    else if (!fits(found) && bytes.is_static() && found != free_.begin())
      --found;
    if (!fits(found)) {
      slots_.push_back(bytes);
      return static_cast<int>(slots_.size()) - 1;
    }
    const int slot = found->second;
    free_.erase(found);
    slots_[slot] = maximum(slots_[slot], bytes);
    return slot;
  }

  Plan& plan_;
  bool recomputes_ = false;
  std::vector<Size> slots_;
  std::multimap<Size, int, SizeOrder> free_;
  std::unordered_map<BufferId, int> slot_of_;
};

/// Drops the kernels that only copy memory onto itself.
void drop_idle_copies(const Plan& plan, Block& block) {
  const auto is_idle = [&](const Statement& statement) {
    const Expr& value = plan.exprs[statement.value];
    return statement.kind == Statement::Kind::assign && value.kind == Expr::Kind::load &&
           value.offset == statement.offset && plan.share_memory(value.buffer, statement.buffer);
  };
  std::erase_if(block, [&](const Step& step) {
    return step.is_kernel() && std::ranges::all_of(step.kernel.stages, [&](const Stage& stage) {
             return std::ranges::all_of(stage.statements, is_idle);
           });
  });
  for (Step& step : block) {
    for (Block& body : step.bodies) drop_idle_copies(plan, body);
  }
}

}  // namespace

bool can_overwrite(const Plan& plan, const Step& step, BufferId target, BufferId source) {
  if (!step.is_kernel() ||
      itemsize(plan.buffers[target].dtype) != itemsize(plan.buffers[source].dtype))
    return false;
  const std::vector<Stage>& stages = step.kernel.stages;
  // In a block of scalars, such stores come after all loads.
  if (stages[0].domain.empty()) return true;
  const Statement* writer = nullptr;
  std::size_t written_in = 0;
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    for (const Statement& statement : stages[stage].statements) {
      if (statement.buffer != target) continue;
      if (writer != nullptr || statement.kind != Statement::Kind::assign) return false;
      // Each thread of a GPU's team reads a row's single values for itself, at its own time.
      if (plan.target == Target::gpu && std::ssize(statement.domain) == step.kernel.depth)
        return false;
      writer = &statement;
      written_in = stage;
    }
  }
  for (std::size_t stage = 0; writer != nullptr && stage < stages.size(); ++stage) {
    for (const ExprId id : plan.exprs.closure(stages[stage].roots())) {
      const Expr& expr = plan.exprs[id];
      if (expr.buffer == source && (stage > written_in || stages[stage].domain != writer->domain ||
                                    expr.offset != writer->offset))
        return false;
    }
  }
  return writer != nullptr;
}

void assign_workspace(Plan& plan) {
  WorkspacePlanner(plan).run();
  drop_idle_copies(plan, plan.steps);
}

}  // namespace croton::passes
