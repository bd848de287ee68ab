// A kernel of one product: each task takes a block of the result, and runs the epilogue on it.

#include <cmath>

#include "cpu/product.hpp"
#include "plan/matrix_units.hpp"

namespace croton::codegen {

using namespace passes;

namespace {

/// Whole tiles of the widest unit, where that leaves the shares even enough.
std::int64_t column_unit(const Size& columns) {
  return columns.is_static() && (columns.value() % 128 == 0 || columns.value() > 1024) ? 64 : 16;
}

}  // namespace

Share write_cut(BlockWriter& block, const Cut& cut) {
  Unit& unit = block.unit;
  const std::int64_t step = column_unit(cut.columns.count);
  Size row_blocks = ceil_divide(cut.rows.count, cut.most_rows);
  Size column_blocks = ceil_divide(cut.columns.count, cut.most_columns);
  const Shape work{cut.items, cut.rows.count, cut.columns.count, cut.depth};
  if (!ir::is_static(work) || estimate(ir::product(work)) >= kParallelWork) {
    // The count of workers may decide, since no sum depends on where the blocks end.
    const SizeNames::AsElements in_caller(unit.size);
    const auto& [rows, columns] = unit.block_counts;
    block.code.before = fmt::format(
        "const {0} sides[] = {{{{&{1}, {2}, {3}}}, {{&{4}, {5}, {6}}}}};\n{1} = {7}, {4} = {8};\n"
        "{9}(sides, {10}, {11}, {12}, host);\n",
        unit.support.function("side", int64, Lanes::one), unit.size(rows),
        unit.size(cut.rows.count), cut.row_unit, unit.size(columns), unit.size(cut.columns.count),
        step, unit.size(row_blocks), unit.size(column_blocks),
        unit.support.function("cut", int64, Lanes::one), unit.size(cut.items), unit.size(cut.depth),
        std::lround(16 * cut.b_cost));
    if (cut.rows.count != 1) row_blocks = rows;
    if (!ir::provably_nonnegative(step - cut.columns.count)) column_blocks = columns;
  }
  block.code.tasks = cut.items * row_blocks * column_blocks;

  // Neighbouring tasks go to one worker, which should then read its own part of the larger operand.
  const bool by_columns = estimate(cut.columns.count) > estimate(cut.rows.count);
  const Size task = unit.size.local("task", block.code.tasks);
  const NestIndex at = block.index_at({cut.items, row_blocks, column_blocks},
                                      by_columns ? std::vector{0, 2, 1} : std::vector{0, 1, 2},
                                      block.code.tasks == 1 ? 0 : task);
  // A block of columns has a static limit, so that its scratch memory has a constant pitch.
  const Size most_columns = cut.columns.count.is_static()
                                ? minimum(cut.columns.count, cut.most_columns)
                                : cut.most_columns;
  return {at[0].base,
          block.share_of(cut.rows, at[1].base, row_blocks, cut.row_unit,
                         minimum(cut.rows.count, cut.most_rows)),
          block.share_of(cut.columns, at[2].base, column_blocks, step, most_columns)};
}

TaskCode write_tiles(Unit& unit, const Kernel& kernel) {
  BlockWriter block(unit);
  ProductWriter product(
      block, kernel.stages[0].statements[0],
      kernel.stages.size() > 1 ? kernel.stages[1].statements : std::vector<Statement>());
  if (unit.plan.is_small) {
    product.write_all();
    return block.finish();
  }
  const ProductSchedule& schedule = product.schedule();
  const Share share = write_cut(
      block, {.items = schedule.whole(schedule.batch).count,
              .rows = schedule.whole(schedule.rows),
              .columns = schedule.whole(schedule.columns),
              .most_rows = schedule.most_rows,
              .most_columns = schedule.most_columns,
              .row_unit = schedule.is_narrow ? 4 : 2,
              .depth = schedule.whole(ir::joined(schedule.outer_depth, schedule.depth)).count,
              .b_cost = schedule.b_cost / schedule.a_cost});
  product.write_block(share.item, share.rows, share.columns);
  return block.finish();
}

}  // namespace croton::codegen
