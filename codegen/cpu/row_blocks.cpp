// A kernel of products and row stages. A task takes some items of the batch, or a part of one's
// rows, and passes a few rows at a time through all the stages.

#include "cpu/product.hpp"

namespace croton::codegen {

using namespace passes;

namespace {

using Kind = Statement::Kind;

/// Enough for a product to reuse what it loads, and few enough for long rows to stay in the cache.
constexpr std::int64_t kRowsPerBlock = 48;
/// Each task packs the operands that its blocks share.
constexpr std::int64_t kRowsPerTask = 11 * kRowsPerBlock;

/// Masked columns are left out in whole panels.
constexpr std::int64_t kColumnUnit = 16;

bool is_product(const Stage& stage) { return stage.statements[0].kind == Kind::product; }

class RowBlockWriter {
 public:
  RowBlockWriter(Unit& unit, const Kernel& kernel)
      : block_(unit),
        plan_(unit.plan),
        kernel_(kernel),
        shared_(ir::part(kernel.stages[0].domain, 0, kernel.depth)),
        row_axis_(kernel.depth - 1) {}

  TaskCode write() {
    // A product that sums over a shared axis keeps all of that axis in one task.
    std::vector<int> split;
    std::vector<int> summed;
    for (const int axis : ir::axis_range(kernel_.depth)) {
      const bool is_summed = std::ranges::any_of(
          kernel_.stages, [&](const Stage& stage) { return sums_over(stage, axis); });
      (is_summed ? summed : split).push_back(axis);
    }
    const bool splits_rows = std::erase(split, row_axis_) > 0;
    std::erase(summed, row_axis_);
    const Span all_rows = Span::whole(shared_, {row_axis_});
    // With nothing to pack, a task is one block, so that all blocks are nearly equal.
    const bool is_prepared =
        !kernel_.mask && std::ranges::all_of(kernel_.stages, [](const Stage& stage) {
          return !is_product(stage) || stage.statements[0].panels;
        });
    const Share share = write_cut(
        block_, {.items = Span::whole(shared_, split).count,
                 .rows = splits_rows ? all_rows : Span{.count = 1},
                 .columns = {.count = 1},
                 .most_rows = is_prepared ? kRowsPerBlock : kRowsPerTask,
                 .most_columns = 1,
                 // Which columns a block leaves out decides how its sums are rounded.
                 .row_unit = is_prepared ? 6 : kRowsPerBlock,
                 .depth = ir::product(
                     ir::part(kernel_.stages[0].domain, splits_rows ? kernel_.depth : row_axis_))});
    const Span rows = splits_rows ? share.rows : all_rows;
    index_ = block_.index_at(shared_, split, share.item);
    clear_sums(split, rows);
    place_buffers();
    block_.for_blocks(Span::whole(shared_, summed), 1, [&](const Span& one) {
      const NestIndex inner = block_.index_at(shared_, summed, one.first);
      for (const int axis : summed) index_[axis] = inner[axis];
      pack_shared_operands(rows);
      block_.for_blocks(rows, kRowsPerBlock, [&](const Span& part) { write_stages(part); });
    });
    return block_.finish();
  }

 private:
  struct Home {
    BufferId buffer;
    Size pitch;
  };

  static bool sums_over(const Stage& stage, int axis) {
    return is_product(stage) && stage.statements[0].offset.stride(axis) == 0;
  }
  bool accumulates(const Stage& stage) const {
    return std::ranges::any_of(ir::axis_range(kernel_.depth),
                               [&](int axis) { return sums_over(stage, axis); });
  }

  void clear_sums(const std::vector<int>& split, const Span& rows) {
    for (const Stage& stage : kernel_.stages) {
      if (!accumulates(stage)) continue;
      const Statement& product = stage.statements[0];
      NestIndex index = block_.index_at(product.domain, {}, 0);
      std::vector<Span> spans;
      for (const int axis : ir::axis_range(static_cast<int>(product.domain.size()))) {
        if (ir::contains(split, axis)) {
          index[axis] = index_[axis];
        } else if (!sums_over(stage, axis)) {
          spans.push_back(axis == row_axis_ ? rows : Span::whole(product.domain, {axis}));
        }
      }
      block_.write_loops(
          {{.domain = product.domain,
            .buffer = product.buffer,
            .offset = reindexed(product.offset, index),
            .value = plan_.exprs.intern({.dtype = plan_.buffers[product.buffer].dtype})}},
          spans);
    }
  }

  /// A buffer takes the place of an equal one that no later stage reads.
  void place_buffers() {
    std::map<BufferId, std::size_t> last_read;
    for (std::size_t stage = 0; stage < kernel_.stages.size(); ++stage) {
      for (const Expr* load : loads_in(plan_.exprs, kernel_.stages[stage].roots()))
        last_read[load->buffer] = stage;
    }
    std::vector<BufferId> tenants;
    for (std::size_t stage = 0; stage < kernel_.stages.size(); ++stage) {
      for (const Statement& statement : kernel_.stages[stage].statements) {
        const Buffer buffer = plan_.buffers[statement.buffer];
        if (buffer.home != Buffer::Home::block) continue;
        const Size pitch = pitch_for(statement.offset.stride(row_axis_), buffer.dtype);
        const auto earlier = std::ranges::find_if(tenants, [&](BufferId other) {
          return last_read[other] < stage && plan_.buffers[other].dtype == buffer.dtype &&
                 homes_.at(other).pitch == pitch;
        });
        if (earlier != tenants.end()) {
          homes_[statement.buffer] = homes_.at(std::exchange(*earlier, statement.buffer));
        } else {
          homes_[tenants.emplace_back(statement.buffer)] = {
              block_.scratch(buffer.dtype, kRowsPerBlock * pitch), pitch};
        }
      }
    }
  }

  /// The statement for these rows of the present item. Its first axis runs over them.
  Statement restricted(const Statement& statement, const Span& rows) {
    const Statement placed =
        relocated(plan_.exprs, statement, [&](BufferId& buffer, Offset& offset) {
          // A buffer of one row ignores the shared loops, so it must not see where they begin
          // either.
          const bool is_one_row = buffer >= 0 && plan_.buffers[buffer].home == Buffer::Home::kernel;
          const auto home = homes_.find(buffer);
          if (home == homes_.end() && !is_one_row) return;
          for (const int axis : ir::axis_range(row_axis_))
            offset.add(Offset::of_axis(axis), -offset.stride(axis));
          if (!is_one_row) {
            buffer = home->second.buffer;
            offset.add(Offset::of_axis(row_axis_), home->second.pitch - offset.stride(row_axis_));
          }
          offset.base = offset.base - rows.first * offset.stride(row_axis_);
        });
    NestIndex index = ir::part(index_, 0, row_axis_);
    Shape domain = ir::part(statement.domain, row_axis_);
    for (const int axis : ir::axis_range(static_cast<int>(domain.size())))
      index.push_back(Offset::of_axis(axis));
    index[row_axis_].base = rows.first;
    domain[0] = rows.count;
    return reindexed(plan_.exprs, placed, index, domain);
  }

  void pack_shared_operands(const Span& rows) {
    const Span first{rows.axes, 0, kRowsPerBlock};
    for (std::size_t stage = 0; stage < kernel_.stages.size(); ++stage) {
      if (!is_product(kernel_.stages[stage])) continue;
      ProductWriter product(block_, restricted(kernel_.stages[stage].statements[0], first));
      if (!ir::contains(product.schedule().rows, 0)) continue;
      packed_[stage] = {
          product.schedule().b.value,
          product.pack_ahead(fmt::format("{} > {}", block_.unit.size(rows.count), kRowsPerBlock))};
    }
  }

  /// How many columns some row of the block needs. A row that is all masked needs every column,
  /// since its softmax then spreads over them.
  Size write_live_columns(const Span& rows) {
    const Kernel::Mask& mask = *kernel_.mask;
    Unit& unit = block_.unit;
    const auto stage = std::ranges::find_if(mask.column_axes, [](int axis) { return axis >= 0; });
    const Size columns = kernel_.stages[stage - mask.column_axes.begin()].domain[*stage];
    const auto end_at = [&](const Size& row) {
      return unit.size(
          reindexed(mask.end, ir::joined(ir::part(index_, 0, row_axis_), {Offset{row}})).base);
    };
    const std::string live = mask.is_masked >= 0
                                 ? search_live_columns(rows, columns)
                                 : fmt::format("({} > 0 ? {} : 0)", end_at(rows.first),
                                               end_at(rows.first + rows.count - 1));
    const std::int64_t known = columns % kColumnUnit == 0 ? kColumnUnit : 1;
    return known * block_.variable(
                       "live",
                       fmt::format("({0} > 0 ? {4}(({0} + {1} - 1) / {1} * {1}, {2}) : {2}) / {3}",
                                   live, kColumnUnit, unit.size(columns), known,
                                   unit.support.function("size_min", int64, Lanes::one)),
                       columns / known);
  }

  /// Goes back from the end, a few columns at a time, while all of them are masked.
  std::string search_live_columns(const Span& rows, const Size& columns) {
    Unit& unit = block_.unit;
    const ExprId is_masked = kernel_.mask->is_masked;
    const Size end = unit.size.local("unmasked", columns);
    block_.code.body +=
        fmt::format("int64_t unmasked = {};\nwhile (unmasked > 0) {{\n", unit.size(columns));
    const Size first =
        block_.variable("first", fmt::format("(unmasked - 1) / {0} * {0}", kColumnUnit), columns);
    const Size count = block_.variable("count", unit.size(end - first), kColumnUnit);
    const bool by_row = varies_along(plan_.exprs, is_masked, row_axis_);
    NestIndex index =
        ir::joined(ir::part(index_, 0, row_axis_),
                   {by_row ? Offset::of_axis(0) : Offset(), Offset::of_axis(by_row ? 1 : 0)});
    index[row_axis_].base = rows.first;
    index.back().base = first;
    const Shape domain = by_row ? Shape{rows.count, count} : Shape{count};
    const Statement all{.kind = Kind::reduce,
                        .buffer = block_.scratch(bool_, 1),
                        .value = is_masked,
                        .combine = &ir::kMinimum};
    block_.write_loops({0, {{domain, {reindexed(plan_.exprs, all, index, domain)}}}});
    block_.code.body += fmt::format("if (!*{}) break;\nunmasked = {};\n}}\n",
                                    block_.address(all.buffer), unit.size(first));
    return "unmasked";
  }

  void write_stages(const Span& rows) {
    const Size live = kernel_.mask ? write_live_columns(rows) : 0;
    Kernel loops{.depth = 1};
    const auto finish_loops = [&] {
      // Alone, a stage may order its loops freely.
      if (loops.stages.size() == 1 &&
          std::ranges::count(loops.stages[0].statements, Kind::reduce, &Statement::kind) == 0)
        loops.depth = 0;
      if (!loops.stages.empty()) block_.write_loops(loops);
      loops = {.depth = 1};
    };
    for (std::size_t number = 0; number < kernel_.stages.size(); ++number) {
      Stage stage;
      for (Statement statement : kernel_.stages[number].statements) {
        if (kernel_.mask && kernel_.mask->column_axes[number] >= 0)
          statement.domain[kernel_.mask->column_axes[number]] = live;
        stage.domain = stage.statements.emplace_back(restricted(statement, rows)).domain;
      }
      if (!is_product(stage)) {
        loops.stages.push_back(std::move(stage));
        continue;
      }
      finish_loops();
      ProductWriter product(block_, stage.statements[0]);
      if (accumulates(kernel_.stages[number])) product.accumulate_if("1");
      if (const auto& [b, name] = packed_[number]; b == product.schedule().b.value &&
                                                   product.schedule().packs_b &&
                                                   product.schedule().batch.empty())
        product.use_packed(name);
      product.write_all();
    }
    finish_loops();
  }

  BlockWriter block_;
  Plan& plan_;
  const Kernel& kernel_;
  Shape shared_;
  int row_axis_;
  /// Where the present item is along the shared axes.
  NestIndex index_;
  std::map<BufferId, Home> homes_;
  /// For a stage, its operand that was packed ahead, and the name of the result.
  std::map<std::size_t, std::pair<ExprId, std::string>> packed_;
};

}  // namespace

TaskCode write_row_blocks(Unit& unit, const Kernel& kernel) {
  return RowBlockWriter(unit, kernel).write();
}

}  // namespace croton::codegen
