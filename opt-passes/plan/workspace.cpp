#include <map>

#include "plan/stages.hpp"

namespace croton::passes {
namespace {

using Home = Buffer::Home;

/// Room that buffers use one after another.
struct Slot {
  Size bytes;
  /// A packed slot lasts only from step `first` to step `last`, and may overlap others otherwise.
  bool is_packed = false;
  int first = 0;
  int last = 0;
  Size offset;
};

/// Gives the largest slots their places first, each as low as it can be. Returns the bytes in all.
std::int64_t pack(std::vector<Slot*> slots) {
  std::ranges::sort(slots, {}, [](Slot* slot) { return std::pair(-slot->bytes.value(), slot); });
  std::multimap<std::int64_t, const Slot*> placed;
  std::int64_t total = 0;
  for (Slot* slot : slots) {
    std::int64_t offset = 0;
    for (const auto& [start, other] : placed) {
      if (other->last < slot->first || other->first > slot->last) continue;
      if (offset + slot->bytes.value() <= start) break;
      offset = std::max(offset, start + other->bytes.value());
    }
    slot->offset = placed.emplace(offset, slot)->first;
    total = std::max(total, offset + slot->bytes.value());
  }
  return total;
}

class WorkspacePlanner {
 public:
  explicit WorkspacePlanner(Plan& plan) : plan_(plan) {}

  void run() {
    place_block(plan_.steps);
    std::vector<Slot*> packed;
    for (Slot& slot : slots_) {
      if (slot.is_packed) packed.push_back(&slot);
    }
    plan_.workspace_bytes = pack(packed);
    for (Slot& slot : slots_) {
      if (!slot.is_packed)
        slot.offset = std::exchange(plan_.workspace_bytes, plan_.workspace_bytes + slot.bytes);
    }
    for (BufferId id = 0; id < std::ssize(plan_.buffers); ++id) {
      if (const int* slot = slot_of_.find(id)) plan_.buffers[id].offset = slots_[*slot].offset;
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
      ++now_;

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
        Slot& slot = slots_[slot_of_.at(buffer)];
        slot.last = now_;
        if (!slot.is_packed) free_.emplace(slot.bytes, slot_of_.at(buffer));
      }
    }
  }

  /// Large buffers of known size are packed. Another takes the smallest free slot that is large
  /// enough, else the largest static one, grown.
  int take_slot(const Size& bytes) {
    constexpr std::int64_t kSmallestPacked = 4096;
    // Packing takes quadratic time.
    constexpr int kMostPacked = 2000;
    const bool is_packed =
        bytes.is_static() && bytes.value() >= kSmallestPacked && ++packed_ <= kMostPacked;

    const auto fits = [&](auto slot) {
      return slot != free_.end() &&
             (bytes.is_static() ? slot->first.is_static() : slot->first == bytes);
    };
    auto found = free_.lower_bound(bytes);
    if (!fits(found) && bytes.is_static() && found != free_.begin()) --found;
    if (is_packed || !fits(found)) {
      slots_.push_back({bytes, is_packed, now_});
      return static_cast<int>(slots_.size()) - 1;
    }
    const int slot = found->second;
    free_.erase(found);
    slots_[slot].bytes = maximum(slots_[slot].bytes, bytes);
    return slot;
  }

  Plan& plan_;
  int now_ = 0;
  int packed_ = 0;
  std::vector<Slot> slots_;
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
