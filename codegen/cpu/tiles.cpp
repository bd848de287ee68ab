// A kernel of one product: each task takes a block of the result, and runs the epilogue on it.

#include <cmath>

#include "cpu/product.hpp"

namespace croton::codegen {

using namespace passes;

namespace {

/// About ten microseconds of multiplications pay for waking a thread.
constexpr double kLeastParallelWork = 1 << 19;
constexpr std::int64_t kRowUnit = 2;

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
  double known_work = 1;
  for (const Size& size : cut.work)
    known_work *= size.is_static() ? static_cast<double>(size.value()) : 1;
  if (!ir::is_static(cut.work) || known_work >= kLeastParallelWork) {
    // The count of workers may decide, since no sum depends on where the blocks end.
    const SizeNames::AsElements in_caller(unit.size);
    std::string work = fmt::format("{:.1f}", known_work);
    for (const Size& size : cut.work) work += size.is_static() ? "" : " * " + unit.size(size);
    const auto& [rows, columns] = unit.block_counts;
    block.code.before = fmt::format(
        "{0} = {1}, {2} = {3};\nif (host && {4} >= {5:.1f}) {6}(&{0}, &{2}, {7}, {8}, {9}, {10}, "
        "{11}, host->workers);\n",
        unit.size(rows), unit.size(row_blocks), unit.size(columns), unit.size(column_blocks), work,
        kLeastParallelWork, unit.support.function("cut", int64, Lanes::one), unit.size(cut.items),
        unit.size(cut.rows.count), unit.size(cut.columns.count), step,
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
  const auto most = [](const Size& count, std::int64_t limit) {
    return count.is_static() ? minimum(count, limit) : limit;
  };
  return {at[0].base,
          block.share_of(cut.rows, at[1].base, row_blocks, kRowUnit,
                         most(cut.rows.count, cut.most_rows)),
          block.share_of(cut.columns, at[2].base, column_blocks, step,
                         most(cut.columns.count, cut.most_columns))};
}

TaskCode write_tiles(Unit& unit, const Kernel& kernel) {
  BlockWriter block(unit);
  ProductWriter product(
      block, kernel.stages[0].statements[0],
      kernel.stages.size() > 1 ? kernel.stages[1].statements : std::vector<Statement>());
  const ProductSchedule& schedule = product.schedule();
  const Share share = write_cut(block, {.items = schedule.whole(schedule.batch).count,
                                        .rows = schedule.whole(schedule.rows),
                                        .columns = schedule.whole(schedule.columns),
                                        .most_rows = schedule.most_rows,
                                        .most_columns = schedule.most_columns,
                                        .work = schedule.domain,
                                        .b_cost = schedule.b_cost / schedule.a_cost});
  product.write_block(share.item, share.rows, share.columns);
  return block.finish();
}

}  // namespace croton::codegen
