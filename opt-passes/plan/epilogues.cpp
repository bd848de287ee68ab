// Joins a product and the loop that reads its result first, which then runs on each finished tile.
//
//   before:  t = x @ w;  for i, j: y[j, i] = relu(t[i, j] + b[j])
//   after:   for each tile:  t = x @ w;  y[j, i] = relu(t[i, j] + b[j])        t is one tile

#include "plan/fusion.hpp"
#include "plan/indexing.hpp"

namespace croton::passes {
namespace {

using Kind = Statement::Kind;

/// A product moves down to its epilogue. Over more steps than this, it does so only if its operands
/// take less room meanwhile than its result would.
constexpr int kShortMove = 6;

/// The axes in order of falling stride, if the offset reaches each of the elements once.
std::optional<std::vector<int>> dense_order(const Shape& domain, const Offset& offset,
                                            const Size& elements) {
  std::vector<int> order;
  Size covered = 1;
  while (order.size() < domain.size()) {
    const auto next = std::ranges::find(offset.strides, covered);
    if (next == offset.strides.end()) return std::nullopt;
    order.insert(order.begin(), static_cast<int>(next - offset.strides.begin()));
    covered = covered * domain[order[0]];
  }
  const bool is_whole = covered == elements && offset.base == 0 && offset.lookups.empty();
  return is_whole ? std::optional(order) : std::nullopt;
}

/// Two shapes of one buffer, as indices into a shape that is as fine as both.
struct Refinement {
  Shape shape;
  std::array<NestIndex, 2> indices;
};

/// Nothing unless each axis of one shape is some axes of the other, or a part of one.
std::optional<Refinement> refine(const std::array<Shape, 2>& shapes) {
  Refinement fine;
  const auto take = [&](int coarse) {
    const Shape& pieces = shapes[1 - coarse];
    const std::size_t first = fine.indices[1 - coarse].size();
    for (std::size_t end = first + 1; end <= pieces.size(); ++end) {
      const Shape taken = ir::part(pieces, first, end);
      if (ir::product(taken) != shapes[coarse][fine.indices[coarse].size()]) continue;
      const auto start = static_cast<int>(fine.shape.size());
      fine.shape = ir::joined(fine.shape, taken);
      const std::vector<int> axes = ir::axis_range(start, static_cast<int>(fine.shape.size()));
      for (const int axis : axes) fine.indices[1 - coarse].push_back(Offset::of_axis(axis));
      fine.indices[coarse].push_back(flat_position(fine.shape, axes));
      return true;
    }
    return false;
  };
  while (fine.indices[0].size() < shapes[0].size() && fine.indices[1].size() < shapes[1].size()) {
    if (!take(0) && !take(1)) return std::nullopt;
  }
  return fine;
}

bool can_be_epilogue(const Step& step) {
  const Kernel& kernel = step.kernel;
  return step.is_kernel() && !kernel.has_product() && kernel.stages.size() == 1 &&
         std::ranges::all_of(kernel.stages[0].statements, [](const Statement& statement) {
           return statement.kind == Kind::assign || statement.kind == Kind::update;
         });
}

/// Both in the same loops, or nothing unless the epilogue reads each element of the result once.
std::optional<Kernel> joined_kernel(Plan& plan, const Kernel& own, const Stage& epilogue) {
  const Statement& product = own.stages[0].statements[0];
  std::vector<const Expr*> loads = loads_in(plan.exprs, epilogue.roots());
  std::erase_if(loads, [&](const Expr* load) { return load->buffer != product.buffer; });
  const Offset& read = loads[0]->offset;
  if (std::ranges::any_of(loads, [&](const Expr* load) { return load->offset != read; }))
    return std::nullopt;
  const auto order = dense_order(epilogue.domain, read, plan.buffers[product.buffer].elements);
  if (!order) return std::nullopt;
  std::optional<Refinement> fine =
      refine({ir::part(product.domain, 0, own.depth), ir::picked(epilogue.domain, *order)});
  if (!fine) return std::nullopt;

  Shape domain = fine->shape;
  for (const Size& extent : ir::part(product.domain, own.depth)) {
    fine->indices[0].push_back(Offset::of_axis(static_cast<int>(domain.size())));
    domain.push_back(extent);
  }
  Kernel kernel{.depth = static_cast<int>(fine->shape.size()),
                .stages = {{domain, {reindexed(plan.exprs, product, fine->indices[0], domain)}},
                           {fine->shape, {}}},
                .blocks = Kernel::Blocks::tiles};
  const NestIndex index = ir::picked(fine->indices[1], ir::inverse_order(*order));
  for (const Statement& statement : epilogue.statements)
    kernel.stages[1].statements.push_back(reindexed(plan.exprs, statement, index, fine->shape));
  return kernel;
}

bool is_worth_moving(const Plan& plan, const Step& product, int distance) {
  std::int64_t kept = 0;
  for (const BufferId id : product.reads) {
    if (plan.buffers[id].home == Buffer::Home::workspace)
      kept += estimate(plan.buffers[id].elements);
  }
  return distance <= kShortMove || kept <= estimate(plan.buffers[product.writes[0]].elements);
}

}  // namespace

void join_epilogues(Plan& plan, Block& block, const IsTemporary& is_temporary) {
  IdMap<int> readers;
  for (const Step& step : block) {
    for (const BufferId id : step.reads) ++readers[id];
  }
  // The products that nothing has read yet, by their results.
  std::map<BufferId, int> unread;
  std::vector<bool> has_moved(block.size());
  for (int position = 0; position < std::ssize(block); ++position) {
    Step& step = block[position];
    std::set<int, std::greater<>> sources;
    for (const BufferId id : step.reads) {
      if (const auto entry = unread.extract(id)) sources.insert(entry.mapped());
    }
    if (!step.is_kernel() && step.node->op == ir::Op::barrier) unread.clear();
    if (step.is_lone_product()) unread.emplace(step.writes[0], position);
    for (const int source : sources) {
      const Step& product = block[source];
      if (!can_be_epilogue(step) || !is_worth_moving(plan, product, position - source)) continue;
      std::optional<Kernel> kernel = joined_kernel(plan, product.kernel, step.kernel.stages[0]);
      if (!kernel) continue;
      const BufferId result = product.writes[0];
      if (readers.at(result) == 1 && is_temporary(result))
        plan.buffers[result].home = Buffer::Home::block;
      step = step_of(plan, std::move(*kernel));
      has_moved[source] = true;
    }
  }
  Block kept;
  for (std::size_t position = 0; position < block.size(); ++position) {
    if (!has_moved[position]) kept.push_back(std::move(block[position]));
  }
  block = std::move(kept);
}

}  // namespace croton::passes
