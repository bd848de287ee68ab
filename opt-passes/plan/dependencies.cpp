// Which steps must follow which, and how closely they can.

#include "plan/fusion.hpp"
#include "plan/in_place.hpp"

namespace croton::passes {

using ir::contains;

namespace {

using Kind = Statement::Kind;

class Linker {
 public:
  Linker(const Plan& plan, Dependencies& found)
      : plan_(plan), items_(found.items), writers_(found.writers), readers_(found.readers) {}

  void add_item(Step step) {
    Item item{.step = std::move(step)};
    if (item.step.is_kernel()) {
      for (const ExprId expr : plan_.exprs.closure(item.statement().roots())) {
        item.cost += cost_of(plan_.exprs[expr]);
        if (plan_.exprs[expr].kind != Expr::Kind::load) continue;
        item.loads.push_back(expr);
        if (!contains(item.step.reads, plan_.exprs[expr].buffer))
          item.step.reads.push_back(plan_.exprs[expr].buffer);
      }
      item.step.writes = {item.statement().buffer};
    }
    for (const BufferId buffer : item.step.reads) add_junction(buffer);
    link_inputs(append(std::move(item)));
  }

 private:
  int append(Item item) {
    items_.push_back(std::move(item));
    return static_cast<int>(items_.size()) - 1;
  }

  void add_link(const Link& link) {
    items_[link.from].users.push_back(link);
    items_[link.to].inputs.push_back(link);
  }

  /// Otherwise the links would number the writers times the readers.
  void add_junction(BufferId buffer) {
    constexpr std::size_t kMostDirect = 64;
    const std::vector<int>& writers = writers_[buffer];
    if (writers.size() <= kMostDirect || junctions_.contains(buffer)) return;
    const int junction = junctions_[buffer] = append({.is_junction = true});
    for (const int writer : writers) add_link({writer, junction});
  }

  void link_inputs(int id) {
    const Step& step = items_[id].step;
    // A copy can be dropped if it comes last, and stays alone.
    const BufferId copied = step.is_kernel() && items_[id].statement().may_be_idle
                                ? source_of_copy(plan_, items_[id].statement())
                                : -1;
    if (copied >= 0) {
      items_[id].is_alone = true;
      for (const int reader : readers_[copied]) add_link({reader, id});
    }
    for (const BufferId buffer : step.reads) {
      const std::vector<int>& writers = writers_[buffer];
      if (const auto junction = junctions_.find(buffer); junction != junctions_.end()) {
        add_link({junction->second, id});
      } else {
        for (const int writer : writers)
          add_link(writers.size() == 1 ? link_between(writer, id) : link_from_piece(writer, id));
      }
      readers_[buffer].push_back(id);
    }
    const bool amends = !step.is_kernel() || items_[id].statement().kind >= Kind::update;
    for (const BufferId buffer : step.writes) {
      std::vector<int>& writers = writers_[buffer];
      // Updates that are apart follow only the first writer. The others follow each other.
      if (amends && !writers.empty()) {
        const bool is_apart = step.is_kernel() && items_[id].statement().is_apart;
        for (const int writer : !step.is_kernel()
                                    ? writers
                                    : std::vector{is_apart ? writers.front() : writers.back()}) {
          add_link({writer, id});
          Item& first = items_[writer];
          first.is_alone = first.is_loop() && first.statement().kind == Kind::assign &&
                           plan_.exprs[first.statement().value].kind == Expr::Kind::load;
        }
      }
      writers.push_back(id);
      junctions_.erase(buffer);
    }
  }

  /// An epilogue has no reduction, and serves one product, which is the last.
  bool can_share_epilogue(int from, int to) const {
    const auto is_later_epilogue = [&](BufferId id) {
      const std::vector<int>* writers = writers_.find(id);
      return writers != nullptr && writers->size() == 1 && writers->front() > from &&
             items_[writers->front()].is_loop() && narrows_sums(items_[writers->front()]);
    };
    return items_[to].statement().kind != Kind::reduce &&
           std::ranges::none_of(items_[to].step.reads, is_later_epilogue);
  }

  /// Such a loop should become the product's epilogue.
  bool narrows_sums(const Item& item) const {
    const auto holds_sums = [&](BufferId id) {
      const std::vector<int>* writers = writers_.find(id);
      return plan_.buffers[id].dtype == int32 && writers != nullptr && !writers->empty() &&
             items_[writers->front()].step.kernel.has_product();
    };
    return itemsize(plan_.buffers[item.statement().buffer].dtype) == 1 &&
           std::ranges::any_of(item.step.reads, holds_sums);
  }

  Link link_between(int from, int to) const {
    Link link{from, to};
    if (!items_[from].step.is_kernel() || !items_[to].step.is_kernel()) return link;
    const Statement& writer = items_[from].statement();
    const Shape& domain = items_[to].statement().domain;
    link.same_index = writer.kind == Kind::assign && writer.domain == domain;
    link.depth = common_prefix(writer.domain, domain);
    // Only the sole writer of a whole buffer gets here, but it may be the one piece that is not
    // empty.
    if (writer.kind == Kind::assign &&
        ir::product(writer.domain) != plan_.buffers[writer.buffer].elements)
      return {from, to};
    for (const ExprId load : items_[to].loads) {
      const Expr& expr = plan_.exprs[load];
      if (expr.buffer != writer.buffer) continue;
      link.same_index = link.same_index && expr.offset == writer.offset;
      for (int axis = 0; axis < link.depth; ++axis) {
        if (writer.offset.stride(axis) == 0 ||
            expr.offset.stride(axis) != writer.offset.stride(axis))
          link.depth = axis;
      }
    }
    if (narrows_sums(items_[from]) && !(link.same_index && can_share_epilogue(from, to)))
      return {from, to};
    // A row of sums over nothing would never be written.
    for (std::size_t axis = link.depth; axis < writer.offset.strides.size(); ++axis) {
      if (writer.offset.stride(axis) == 0 && !writer.domain[axis].is_static()) link.depth = 0;
    }
    return link;
  }

  /// One of several writers, as of a concatenation, can share the loops that pick a row of the
  /// buffer for both it and the reader.
  Link link_from_piece(int from, int to) const {
    Link link{from, to};
    if (plan_.target == Target::gpu || !items_[from].is_loop() || !items_[to].is_loop())
      return link;
    const Statement& writer = items_[from].statement();
    const auto is_assignment = [&](int piece) {
      return items_[piece].is_kernel() && items_[piece].statement().kind == Kind::assign;
    };
    if (!std::ranges::all_of(writers_.at(writer.buffer), is_assignment)) return link;
    Size covered = plan_.buffers[writer.buffer].elements;
    for (const int end = common_prefix(writer.domain, items_[to].statement().domain);
         link.depth < end; ++link.depth) {
      const Size stride = writer.offset.stride(link.depth);
      const auto reads_elsewhere = [&](ExprId load) {
        const Expr& expr = plan_.exprs[load];
        return expr.buffer == writer.buffer &&
               (expr.offset.stride(link.depth) != stride || !expr.offset.lookups.empty());
      };
      if (stride * writer.domain[link.depth] != covered ||
          std::ranges::any_of(items_[to].loads, reads_elsewhere))
        break;
      covered = stride;
    }
    return link;
  }

  const Plan& plan_;
  std::vector<Item>& items_;
  IdMap<std::vector<int>>& writers_;
  IdMap<std::vector<int>>& readers_;
  std::unordered_map<BufferId, int> junctions_;
};

}  // namespace

Dependencies find_dependencies(const Plan& plan, Block steps) {
  Dependencies found;
  found.items.reserve(steps.size());
  Linker linker(plan, found);
  for (Step& step : steps) linker.add_item(std::move(step));
  found.groups = ir::axis_range(static_cast<int>(found.items.size()));
  return found;
}

}  // namespace croton::passes
