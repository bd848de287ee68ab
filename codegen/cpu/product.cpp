#include "cpu/product.hpp"

#include "plan/matrix_units.hpp"

namespace croton::codegen {

using namespace passes;
using Kind = Statement::Kind;

namespace {

/// The most that a size can be, but no more than `most`.
std::int64_t capped(const Size& size, std::int64_t most) {
  const Size bound = ir::upper_bound(size);
  return bound.is_static() ? std::min(bound.value(), most) : most;
}

}  // namespace

ProductWriter::ProductWriter(BlockWriter& block, Statement product, std::vector<Statement> epilogue)
    : block_(block),
      unit_(block.unit),
      product_(std::move(product)),
      epilogue_(std::move(epilogue)),
      schedule_(unit_.plan, product_, epilogue_),
      dtype_(unit_.plan.buffers[product_.buffer].dtype) {}

std::string ProductWriter::support(const char* name, Lanes lanes) {
  return unit_.support.function(name, dtype_, lanes);
}

ProductWriter::Place ProductWriter::new_block(const Span& outer, const Span& inner, DType dtype) {
  const Size pitch =
      unit_.plan.is_small ? ir::upper_bound(inner.count) : pitch_for(inner.count, dtype);
  Offset offset = flat_position(product_.domain, inner.axes);
  offset.add(flat_position(product_.domain, outer.axes), pitch);
  offset.base = -(outer.first * pitch + inner.first);
  return {block_.scratch(dtype, outer.count * pitch), offset};
}

ExprId ProductWriter::load(const Place& place) {
  return load_of(unit_.plan, place.buffer, place.offset);
}

// Writes a block of values with `inner` consecutive. A computed one whose sources lie the other way
// is first computed their way.
ProductWriter::Place ProductWriter::copy(ExprId value, const Span& outer, const Span& inner,
                                         bool is_transposed) {
  if (is_transposed) value = load(copy(value, inner, outer));
  Place place = new_block(outer, inner, unit_.plan.exprs[value].dtype);
  block_.write_loops(
      {{.domain = product_.domain, .buffer = place.buffer, .offset = place.offset, .value = value}},
      {outer, inner});
  return place;
}

ProductWriter::Place ProductWriter::locate(const ProductSchedule::Operand& operand,
                                           const NestIndex& index, const Span& outer,
                                           const Span& inner) {
  ExprPool& exprs = unit_.plan.exprs;
  const ExprId value = reindexed(exprs, {.value = operand.value}, index, {}).value;
  if (!operand.is_staged) return {exprs[value].buffer, exprs[value].offset};
  return copy(value, outer, inner,
              operand.is_computed && schedule_.unit_run(inner.axes, operand.offset) == 0 &&
                  schedule_.unit_run(outer.axes, operand.offset) > 0);
}

std::string ProductWriter::list_offsets(const Offset& offset, const Span& span) {
  Offset along;
  for (const int axis : span.axes) along.add(Offset::of_axis(axis), offset.stride(axis));
  Statement listing{.domain = product_.domain,
                    .buffer = block_.scratch(int64, span.count),
                    .offset = flat_position(product_.domain, span.axes),
                    .value = unit_.plan.exprs.intern(
                        {.kind = Expr::Kind::index, .dtype = int64, .offset = along})};
  listing.offset.base = -span.first;
  block_.write_loops({listing}, {span});
  return block_.address(listing.buffer);
}

Size ProductWriter::first_panel(const Span& columns) {
  if (columns.first == 0) return 0;
  return block_.variable("panel",
                         fmt::format("{} / {}", unit_.size(columns.first), panel_width(dtype_)),
                         columns.first);
}

std::string ProductWriter::describe_b(const Place& b, const Span& depth, const Span& columns) {
  const Size step = *schedule_.stride_over(depth.axes, b.offset);
  const Size column = *schedule_.stride_over(columns.axes, b.offset);
  const Size panel = product_.panels ? product_.panels->stride : column * panel_width(dtype_);
  const Size first = panel * first_panel(columns);
  const char* pack = column == 1 ? "pack_straight" : "pack_transposed";
  return fmt::format(
      "{{{}, {}, {}, {}, {}, {:d}}}",
      block_.address(b.buffer, b.offset.base + depth.first * step + first), unit_.size(step),
      unit_.size(panel), unit_.size(column),
      schedule_.packs_b || schedule_.packs_edge ? support(pack, native_lanes(dtype_)) : "0",
      !schedule_.packs_b);
}

std::string ProductWriter::pack_ahead(const std::string& condition) {
  if (!schedule_.packs_b || schedule_.is_narrow || schedule_.a.is_staged || schedule_.has_tile ||
      !schedule_.batch.empty() || !schedule_.outer_depth.empty())
    return "";
  const Span depth = schedule_.whole(schedule_.depth);
  const Span columns = schedule_.whole(schedule_.columns);
  const Expr b = unit_.plan.exprs[schedule_.b.value];
  const std::int64_t width = panel_width(dtype_);
  const std::string room = block_.address(
      block_.scratch(dtype_, depth.count * ceil_divide(columns.count, width) * width));
  const std::string factor = describe_b({b.buffer, b.offset}, depth, columns);
  block_.code.body += fmt::format(
      "{0} {1}_factor = {2};\nif ({3}) {4}(&{1}_factor, {1}, {5}, {6});\n", support("factor"), room,
      factor, condition, support("packed"), unit_.size(depth.count), unit_.size(columns.count));
  return room + "_factor";
}

ProductWriter::Rows ProductWriter::describe_a(const Place& a, const Span& rows, const Span& columns,
                                              const Span& depth) {
  const std::optional<Size> a_row = schedule_.stride_over(rows.axes, a.offset);
  const std::string a_rows = a_row ? "0" : list_offsets(a.offset, rows);
  Size a_start = a.offset.base + rows.first * a_row.value_or(0);
  const Size a_step = depth.axes.empty() ? 1 : a.offset.stride(depth.axes.back());
  Span runs{.count = 1};
  Size steps = depth.count;
  if (const auto parts = runs_of(product_.domain, depth.axes, {&a.offset}); parts.size() > 1) {
    steps = schedule_.whole(parts.back()).count;
    runs = schedule_.whole(ir::part(depth.axes, 0, depth.axes.size() - parts.back().size()));
    if (depth.count != runs.count * steps) {
      runs.first = depth.first / steps;
      runs.count = depth.count / steps;
    }
  } else {
    a_start = a_start + depth.first * a_step;
  }
  const std::string a_runs = runs.axes.empty() ? "0" : list_offsets(a.offset, runs);
  return {{unit_.size(rows.count), unit_.size(columns.count), unit_.size(runs.count),
           unit_.size(steps)},
          {block_.address(a.buffer, a_start), a_rows, a_runs, unit_.size(a_row.value_or(0))},
          a_step};
}

// The room is in words: see the type `narrow` among the templates.
std::vector<std::string> ProductWriter::narrow_b_and_room(const Place& b, const Span& rows,
                                                          const Span& columns, const Span& depth) {
  const DType operand = unit_.plan.buffers[b.buffer].dtype;
  const Size step = *schedule_.stride_over(depth.axes, b.offset);
  const Size column = *schedule_.stride_over(columns.axes, b.offset);
  const Size panel = product_.panels ? product_.panels->stride : 0;
  const Size start = product_.panels ? panel * first_panel(columns) : columns.first * column;

  const std::int64_t width = panel_width(operand);
  const std::int64_t words = capped(ceil_divide(depth.count, steps_per_word(operand)), kDepthBlock);
  const std::int64_t widened = std::min(2 * words, kDepthBlock);
  const std::int64_t pitch = pitch_for(std::max(widened, width), uint32).value();
  const std::int64_t height = capped(rows.count, schedule_.most_rows);
  const std::int64_t wide =
      (capped(columns.count, schedule_.most_columns) + width - 1) / width * width;
  const std::int64_t strip =
      std::max({widened * std::min(wide, kWidestTileBytes / 4), height * words / 5, wide});
  const auto room = [&](std::int64_t elements) {
    return dtype_ == int32 ? block_.vector_room(uint32, elements)
                           : block_.address(block_.scratch(dtype_, elements));
  };
  return {fmt::format("(const {} *)({})", dtype_ == int32 ? "uint8_t" : "uint16_t",
                      block_.address(b.buffer, b.offset.base + depth.first * step + start)),
          unit_.size(panel),
          unit_.size(step),
          unit_.size(column),
          room((height + 32) * pitch),
          room(strip),
          product_.panels ? "0" : room(wide * words),
          std::to_string(pitch)};
}

void ProductWriter::multiply(const Place& a, const Place& b, const Place& c, const Span& rows,
                             const Span& columns, const Span& depth, const std::string& adds) {
  const Rows left = describe_a(a, rows, columns, depth);
  std::vector<std::string> fields = ir::joined(left.extents, left.places);
  const Size c_row = *schedule_.stride_over(rows.axes, c.offset);
  const std::string sums =
      block_.address(c.buffer, c.offset.base + rows.first * c_row + columns.first, true);
  const std::vector<std::string> result{
      dtype_ == int32 ? fmt::format("(uint32_t *)({})", sums) : sums, unit_.size(c_row), adds,
      unit_.plan.exprs[product_.value].op == &ir::kMaskedChain ? "1" : "0"};
  if (schedule_.is_narrow) {
    const DType operand = unit_.plan.buffers[a.buffer].dtype;
    fields = ir::joined(ir::joined(fields, narrow_b_and_room(b, rows, columns, depth)), result);
    block_.code.body +=
        fmt::format("{{\nconst {} block = {{{}}};\n{}(&block);\n}}\n",
                    unit_.support.function("narrow", operand, Lanes::one), join(fields),
                    unit_.support.function("multiply_narrow", operand, Lanes::of32));
    return;
  }
  const std::int64_t width = panel_width(dtype_);
  const std::int64_t strip =
      capped(depth.count, kDepthBlock) * width *
      capped(ceil_divide(columns.count, width), kWidestTileBytes / kPanelBytes);
  fields.push_back(unit_.size(left.step));
  fields.push_back(packed_.empty() ? describe_b(b, depth, columns) : packed_);
  fields.push_back(schedule_.packs_b || schedule_.packs_edge
                       ? block_.address(block_.scratch(dtype_, strip))
                       : "0");
  block_.code.body += fmt::format("{{\nconst {} block = {{{}, 0, 0}};\n{}(&block);\n}}\n",
                                  support("block"), join(ir::joined(fields, result)),
                                  support("multiply_block", native_lanes(dtype_)));
}

void ProductWriter::write_block(const Size& item, const Span& rows, const Span& columns) {
  const Shape& domain = product_.domain;
  const NestIndex index = block_.index_at(domain, schedule_.batch, item);
  const Place c = schedule_.has_tile ? new_block(rows, columns, dtype_)
                                     : Place{product_.buffer, reindexed(product_.offset, index)};
  const Span outer = schedule_.whole(schedule_.outer_depth);
  const Span depth = schedule_.whole(schedule_.depth);
  const bool is_staged = schedule_.a.is_staged || schedule_.b.is_staged;
  const std::string held = schedule_.has_tile ? "" : accumulates_;
  if (const Size terms = outer.count * depth.count;
      !terms.is_static() && held.empty() && (is_staged || outer.count != 1)) {
    block_.code.body += fmt::format("if ({} == 0) {{\n", unit_.size(terms));
    block_.write_loops({{.domain = domain,
                         .buffer = c.buffer,
                         .offset = c.offset,
                         .value = unit_.plan.exprs.intern({.dtype = dtype_})}},
                       {rows, columns});
    block_.code.body += "}\n";
  }
  block_.for_blocks(outer, 1, [&](const Span& one) {
    NestIndex inner = block_.index_at(domain, one.axes, one.first);
    for (const int axis : schedule_.batch) inner[axis] = index[axis];
    const auto write_part = [&](const Span& part) {
      const Place a = locate(schedule_.a, inner, rows, part);
      const Place b = locate(schedule_.b, inner, part, columns);
      const Size done = one.first + part.first;
      std::string adds = done == 0 ? held : unit_.size(done) + " > 0";
      if (done != 0 && !held.empty()) adds += " || " + held;
      multiply(a, b, c, rows, columns, part, adds.empty() ? "0" : adds);
    };
    is_staged ? block_.for_blocks(depth, schedule_.most_depth, write_part) : write_part(depth);
  });
  write_epilogue(index, c, rows, columns);
}

void ProductWriter::write_epilogue(const NestIndex& index, Place sums, const Span& rows,
                                   const Span& columns) {
  ExprPool& exprs = unit_.plan.exprs;
  const bool runs_along_rows = schedule_.unit_run(columns.axes, schedule_.stored) == 0 &&
                               schedule_.unit_run(rows.axes, schedule_.stored) > 0;
  if (schedule_.has_tile && runs_along_rows && (!epilogue_.empty() || !accumulates_.empty()))
    sums = copy(load(sums), columns, rows);
  std::vector<Statement> statements;
  if (schedule_.has_tile &&
      (epilogue_.empty() || !unit_.plan.buffers[product_.buffer].is_private())) {
    statements.push_back({.kind = accumulates_.empty() ? Kind::assign : Kind::update,
                          .domain = product_.domain,
                          .buffer = product_.buffer,
                          .offset = reindexed(product_.offset, index),
                          .value = load(sums),
                          .combine = accumulates_.empty() ? nullptr : &ir::kAdd});
  }
  for (const Statement& statement : epilogue_) {
    statements.push_back(relocated(exprs, reindexed(exprs, statement, index, product_.domain),
                                   [&](BufferId& buffer, Offset& offset) {
                                     if (buffer != product_.buffer) return;
                                     buffer = sums.buffer;
                                     offset = sums.offset;
                                   }));
  }
  if (statements.empty()) return;
  block_.write_loops(statements,
                     runs_along_rows ? std::vector{columns, rows} : std::vector{rows, columns});
}

void ProductWriter::write_all() {
  const Span columns = schedule_.whole(schedule_.columns);
  block_.for_blocks(schedule_.whole(schedule_.batch), 1, [&](const Span& item) {
    block_.for_blocks(schedule_.whole(schedule_.rows), schedule_.most_rows, [&](const Span& rows) {
      const auto write = [&](const Span& part) { write_block(item.first, rows, part); };
      const bool needs_room = schedule_.has_tile || schedule_.b.is_staged || schedule_.is_narrow;
      needs_room ? block_.for_blocks(columns, schedule_.most_columns, write) : write(columns);
    });
  });
}

}  // namespace croton::codegen
