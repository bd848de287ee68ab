#include <map>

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
    for (BufferId id = 0; id < std::ssize(plan_.buffers); ++id) {
      if (const int* slot = slot_of_.find(id)) plan_.buffers[id].offset = offsets[*slot];
    }
  }

 private:
  struct SizeOrder {
    bool operator()(const Size& a, const Size& b) const { return ir::compare(a, b) < 0; }
  };

  Size bytes_of(BufferId id) const {
    return padded_bytes(plan_.buffers[id].elements * itemsize(plan_.buffers[id].dtype));
  }

  void place_block(const Block& block) {
    IdMap<std::size_t> last_use;
    for (std::size_t position = 0; position < block.size(); ++position) {
      for (const BufferId buffer : ir::joined(block[position].reads, block[position].writes))
        last_use[buffer] = position;
    }
    // The buffers that this block made, and that still hold their slots.
    IdMap<bool> owned;
    for (std::size_t position = 0; position < block.size(); ++position) {
      const Step& step = block[position];
      recomputes_ = recomputes_ || (!step.is_kernel() && step.node->op == ir::Op::barrier);
      const auto dies = [&](BufferId buffer) {
        return owned[buffer] && last_use[buffer] == position;
      };
      std::vector<BufferId> dying = step.reads;
      std::erase_if(dying, [&](BufferId buffer) {
        return !dies(buffer) || ir::contains(step.writes, buffer);
      });
      const Overwrites overwrites(plan_, step);
      for (const BufferId target : step.writes) {
        if (plan_.buffers[target].home != Home::workspace || slot_of_.contains(target)) continue;
        const Size bytes = bytes_of(target);
        const auto source = std::ranges::find_if(dying, [&](BufferId buffer) {
          return overwrites.allows(target, buffer) && bytes_of(buffer) == bytes;
        });
        const int slot = source != dying.end() ? slot_of_.at(*source) : take_slot(bytes);
        if (source != dying.end()) {
          owned[*source] = false;
          dying.erase(source);
        }
        slot_of_[target] = slot;
        owned[target] = true;
      }
      for (const Block& body : step.bodies) place_block(body);
      for (const BufferId buffer : ir::joined(step.reads, step.writes)) {
        if (!dies(buffer)) continue;
        owned[buffer] = false;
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
  IdMap<int> slot_of_;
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

Overwrites::Overwrites(const Plan& plan, const Step& step) : plan_(plan), kernel_(step.kernel) {
  for (std::size_t stage = 0; stage < kernel_.stages.size(); ++stage) {
    for (const Statement& statement : kernel_.stages[stage].statements)
      stores_.push_back({statement.buffer, stage, &statement.offset, &statement});
    for (const ExprId id : plan.exprs.closure(kernel_.stages[stage].roots())) {
      const Expr& expr = plan.exprs[id];
      if (expr.kind == Expr::Kind::load) loads_.push_back({expr.buffer, stage, &expr.offset});
    }
  }
  std::ranges::sort(loads_, {}, &Access::buffer);
  std::ranges::sort(stores_, {}, &Access::buffer);
}

bool Overwrites::allows(BufferId target, BufferId source) const {
  if (kernel_.stages.empty() || kernel_.blocks == Kernel::Blocks::chunks ||
      itemsize(plan_.buffers[target].dtype) != itemsize(plan_.buffers[source].dtype))
    return false;
  // In a block of scalars, such stores come after all loads.
  if (kernel_.stages[0].domain.empty()) return true;
  const auto stores = std::ranges::equal_range(stores_, target, {}, &Access::buffer);
  if (stores.size() != 1 || stores[0].store->kind != Statement::Kind::assign) return false;
  const Statement& writer = *stores[0].store;
  // Each thread of a GPU's team reads a row's single values for itself, at its own time.
  if (plan_.target == Target::gpu && std::ssize(writer.domain) == kernel_.depth) return false;
  return std::ranges::all_of(
      std::ranges::equal_range(loads_, source, {}, &Access::buffer), [&](const Access& load) {
        return load.stage <= stores[0].stage &&
               kernel_.stages[load.stage].domain == writer.domain && *load.offset == writer.offset;
      });
}

void assign_workspace(Plan& plan) {
  WorkspacePlanner(plan).run();
  drop_idle_copies(plan, plan.steps);
}

}  // namespace croton::passes
