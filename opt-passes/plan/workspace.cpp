#include <map>

#include "plan/stages.hpp"
#include "plan/strips.hpp"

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
  /// The slot that it may overlap, because its first kernel can run in strips, which end that one.
  int overlaps = -1;
  Leads leads;
  Kernel* writer = nullptr;
};

/// How far below slot `b` slot `a` must start, if it is the lower one.
std::int64_t lead_of(const std::vector<Slot>& slots, int a, int b) {
  const auto overlaps = [&](int target, int source) {
    return slots[target].overlaps == source && slots[source].last == slots[target].first;
  };
  std::int64_t lead = slots[a].bytes.value();
  if (overlaps(a, b)) lead = std::min(lead, slots[a].leads.forwards);
  if (overlaps(b, a)) lead = std::min(lead, slots[b].leads.backwards);
  return lead == slots[a].bytes ? lead : padded_bytes(std::max<std::int64_t>(lead, 1)).value();
}

/// Gives the largest slots their places first, each as low as it can be. Returns the bytes in all.
std::int64_t pack(std::vector<Slot>& slots) {
  std::vector<int> order = ir::axis_range(static_cast<int>(slots.size()));
  std::erase_if(order, [&](int slot) { return !slots[slot].is_packed; });
  std::ranges::sort(order, {},
                    [&](int slot) { return std::pair(-slots[slot].bytes.value(), slot); });
  std::int64_t total = 0;
  for (auto next = order.begin(); next != order.end(); ++next) {
    Slot& slot = slots[*next];
    // It must not start between the two ends of any of these.
    std::vector<std::pair<std::int64_t, std::int64_t>> taken;
    for (const int other : std::span(order.begin(), next)) {
      if (slots[other].last < slot.first || slots[other].first > slot.last) continue;
      const std::int64_t start = slots[other].offset.value();
      taken.emplace_back(start - lead_of(slots, *next, other),
                         start + lead_of(slots, other, *next));
    }
    std::ranges::sort(taken);
    std::int64_t offset = 0;
    for (const auto& [begin, end] : taken) offset = offset > begin ? std::max(offset, end) : offset;
    slot.offset = offset;
    total = std::max(total, offset + slot.bytes.value());
  }
  return total;
}

class WorkspacePlanner {
 public:
  explicit WorkspacePlanner(Plan& plan) : plan_(plan) {}

  void run() {
    place_block(plan_.steps);
    plan_.workspace_bytes = pack(slots_);
    for (Slot& slot : slots_) {
      if (slot.overlaps >= 0) direct_strips(slot, slots_[slot.overlaps]);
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

  void place_block(Block& block) {
    IdMap<std::size_t> last_use;
    for (std::size_t position = 0; position < block.size(); ++position) {
      for (const BufferId buffer : ir::joined(block[position].reads, block[position].writes))
        last_use[buffer] = position;
    }
    // The buffers that this block made, and that still hold their slots.
    IdMap<bool> owned;
    for (std::size_t position = 0; position < block.size(); ++position) {
      Step& step = block[position];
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
      if (plan_.is_small && step.is_kernel()) allow_overlap(step, dying);
      for (Block& body : step.bodies) place_block(body);
      for (const BufferId buffer : ir::joined(step.reads, step.writes)) {
        if (!dies(buffer)) continue;
        owned[buffer] = false;
        Slot& slot = slots_[slot_of_.at(buffer)];
        slot.last = now_;
        if (!slot.is_packed) free_.emplace(slot.bytes, slot_of_.at(buffer));
      }
    }
  }

  /// The step's largest new slot may overlap the largest that it ends.
  void allow_overlap(Step& step, std::vector<BufferId> dying) {
    std::vector<BufferId> born = step.writes;
    std::erase_if(born, [&](BufferId id) {
      return !slot_of_.contains(id) || slots_[slot_of_.at(id)].first != now_;
    });
    const auto is_unpacked = [&](BufferId id) { return !slots_[slot_of_.at(id)].is_packed; };
    std::erase_if(born, is_unpacked);
    std::erase_if(dying, is_unpacked);
    if (born.empty() || dying.empty()) return;
    const auto bytes = [&](BufferId id) { return bytes_of(id).value(); };
    const BufferId target = std::ranges::max(born, {}, bytes);
    // Of equal ones, the later lies higher, where there is room above it.
    const BufferId source = std::ranges::max(dying, {}, [&](BufferId id) {
      return std::pair(bytes(id), slots_[slot_of_.at(id)].first);
    });
    const std::optional<Leads> leads = leads_in_strips(plan_, step.kernel, target, source);
    if (!leads) return;
    Slot& slot = slots_[slot_of_.at(target)];
    slot.overlaps = slot_of_.at(source);
    slot.leads = *leads;
    slot.writer = &step.kernel;
  }

  void direct_strips(const Slot& target, const Slot& source) {
    const std::int64_t above = (target.offset - source.offset).value();
    if (above < source.bytes.value() && -above < target.bytes.value())
      run_in_strips(plan_, *target.writer, above > 0);
  }

  /// Large buffers of known size are packed. Another takes the smallest free slot that is large
  /// enough, else the largest static one, grown.
  int take_slot(const Size& bytes) {
    constexpr std::int64_t kSmallestPacked = 4096;
    // Packing takes quadratic time.
    constexpr int kMostPacked = 2000;
    const bool is_packed = bytes.is_static() &&
                           (plan_.is_small || bytes.value() >= kSmallestPacked) &&
                           ++packed_ <= kMostPacked;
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

Overwrites::Overwrites(const Plan& plan, const Step& step)
    : plan_(plan),
      kernel_(step.kernel),
      is_ordered_(step.bodies.empty() || step.kernel.has_product()) {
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
  if (kernel_.stages.empty() || !is_ordered_ || kernel_.blocks == Kernel::Blocks::chunks ||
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
