#include "cpu/block.hpp"

#include "cpu/schedule.hpp"
#include "plan/matrix_units.hpp"

namespace croton::codegen {

using namespace passes;

std::vector<std::vector<int>> runs_of(const Shape& domain, const std::vector<int>& axes,
                                      const std::vector<const Offset*>& offsets) {
  std::vector<std::vector<int>> runs;
  for (const int axis : axes) {
    const auto continues = [&](const Offset* offset) {
      return offset->stride(runs.back().back()) == offset->stride(axis) * domain[axis];
    };
    if (runs.empty() || !std::ranges::all_of(offsets, continues)) runs.emplace_back();
    runs.back().push_back(axis);
  }
  return runs;
}

Size pitch_for(const Size& count, DType dtype) {
  const std::int64_t line = kPanelBytes / static_cast<std::int64_t>(itemsize(dtype));
  Size most = ir::upper_bound(count);
  if (most.is_static() && most.value() <= line) return most;
  return (ceil_divide(most, line) / 2 * 2 + 1) * line;
}

BlockWriter::BlockWriter(Unit& unit) : unit(unit) { sizes_.emplace(unit.size, code.sizes); }

TaskCode BlockWriter::finish() {
  code.body = declare_own_scratch(unit, code) + declarations_ + code.body;
  sizes_.reset();
  return std::move(code);
}

Size BlockWriter::new_variable(std::string_view name, const Size& bound) {
  return unit.size.local(fmt::format("{}{}", name, names_++), bound);
}

std::string BlockWriter::least_of(const Size& a, const Size& b) {
  return fmt::format("({0} < {1} ? {0} : {1})", unit.size(a), unit.size(b));
}

Size BlockWriter::variable(std::string_view name, const std::string& value, const Size& bound) {
  Size size = new_variable(name, bound);
  code.body +=
      fmt::format("const {2} {0} = {1};\n(void){0};\n", unit.size(size), value, unit.counter_type);
  return size;
}

NestIndex BlockWriter::index_at(const Shape& domain, const std::vector<int>& axes,
                                const Size& position) {
  NestIndex index;
  for (const int axis : ir::axis_range(static_cast<int>(domain.size())))
    index.push_back(Offset::of_axis(axis));
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Size inside = ir::product(ir::picked(domain, ir::part(axes, i + 1)));
    std::string value = unit.size(position);
    if (inside != 1) value += " / " + unit.size(inside);
    if (i > 0) value += " % " + unit.size(domain[axes[i]]);
    const Size& extent = domain[axes[i]];
    const bool is_alone = ir::product(ir::picked(domain, axes)) == extent;
    index[axes[i]] = {
        extent == 1 ? 0 : (is_alone || position == 0 ? position : variable("at", value, extent))};
  }
  return index;
}

Span BlockWriter::share_of(const Span& whole, const Size& index, const Size& parts,
                           std::int64_t step, const Size& most) {
  if (parts == 1) return whole;
  const auto start = [&](const Size& part) {
    return fmt::format("{}({}, {}, {}, {})", unit.support.function("share", int64, Lanes::one),
                       unit.size(part), unit.size(parts), unit.size(whole.count), step);
  };
  const Size first = variable("first", start(index), whole.count);
  // Loops over a known multiple of the widest vector need no tails.
  const std::int64_t known = step % 16 == 0 && whole.count % 16 == 0 ? 16 : 1;
  const Size count =
      variable("count", fmt::format("({} - {}) / {}", start(index + 1), unit.size(first), known),
               most / known);
  return {whole.axes, first, count * known};
}

void BlockWriter::for_blocks(const Span& span, std::int64_t most,
                             const std::function<void(const Span&)>& body) {
  const Size bound = most > 1 ? ir::upper_bound(span.count) : span.count;
  if (bound.is_static() && bound.value() <= most) return body(span);
  const Size done = new_variable("done", span.count);
  const std::string total = unit.size(span.count);
  code.body += fmt::format("for ({3} {0} = 0; {0} < {1}; {0} += {2}) {{\n", unit.size(done), total,
                           most, unit.counter_type);
  const bool is_even = most == 1 || span.count % most == 0;
  body({span.axes, span.first + done,
        is_even ? Size(most) : variable("count", least_of(span.count - done, most), most)});
  code.body += "}\n";
}

BufferId BlockWriter::scratch(DType dtype, const Size& elements) {
  unit.plan.buffers.push_back({dtype, elements, Buffer::Home::block});
  const auto id = static_cast<BufferId>(unit.plan.buffers.size()) - 1;
  const std::string name = fmt::format("t{}", names_++);
  code.name_local(id, name);
  declarations_ += fmt::format("{0} *{1} = ({0} *)(void *)(own + {2});\n", unit.element_type(id),
                               name, unit.size(code.worker_bytes));
  code.worker_bytes = code.worker_bytes + padded_bytes(elements * itemsize(dtype));
  return id;
}

std::string BlockWriter::vector_room(DType dtype, std::int64_t elements) {
  if (!unit.plan.is_small) return address(scratch(dtype, elements));
  std::string name = fmt::format("t{}", names_++);
  declarations_ += fmt::format("{} {}[CT_LANES > 1 ? {} : 1];\n",
                               unit.support.type(dtype, Lanes::one), name, elements);
  return name;
}

std::string BlockWriter::address(BufferId buffer, const Size& offset, bool is_written) {
  const std::string pointer = code.pointer(buffer, is_written);
  return offset == 0 ? pointer : pointer + " + " + unit.size(offset);
}

void BlockWriter::write_loops(const std::vector<Statement>& statements, std::vector<Span> spans) {
  std::erase_if(spans, [](const Span& span) { return span.axes.empty(); });
  write_runs(statements, spans, NestIndex(statements[0].domain.size()), {});
}

// The first span becomes axes of `domain`. If it begins or ends within an axis that not all
// accesses walk on from, it is first cut into the runs that they do.
void BlockWriter::write_runs(const std::vector<Statement>& statements, std::span<const Span> spans,
                             NestIndex index, Shape domain) {
  const Stage given{statements[0].domain, statements};
  if (spans.empty()) {
    Stage stage{domain};
    for (const Statement& statement : statements)
      stage.statements.push_back(reindexed(unit.plan.exprs, statement, index, domain));
    return write_loops({0, {stage}});
  }
  const Span& span = spans[0];
  const auto runs = runs_of(given.domain, span.axes, Profile(unit.plan, given).offsets);
  const auto extent_of = [&](const std::vector<int>& run) {
    return Span::whole(given.domain, run).count;
  };
  const auto add_loop = [&](int axis, const Size& first, const Size& count) {
    index[axis] = count == 1 ? Offset() : Offset::of_axis(static_cast<int>(domain.size()));
    index[axis].base = first;
    if (count != 1) domain.push_back(count);
  };
  if (runs.size() == 1 || span.count == extent_of(span.axes)) {
    for (const std::vector<int>& run : runs)
      add_loop(run.back(), runs.size() == 1 ? span.first : 0,
               runs.size() == 1 ? span.count : extent_of(run));
    return write_runs(statements, spans.subspan(1), index, domain);
  }

  const Size done = new_variable("done", span.count);
  const Size run = new_variable("run", extent_of(runs.back()));
  code.body += fmt::format("for ({3} {0} = 0, {1}; {0} < {2}; {0} += {1}) {{\n", unit.size(done),
                           unit.size(run), unit.size(span.count), unit.counter_type);
  Shape extents;
  for (const std::vector<int>& each : runs) extents.push_back(extent_of(each));
  const NestIndex start =
      index_at(extents, ir::axis_range(static_cast<int>(runs.size())), span.first + done);
  code.body += fmt::format("{} = {};\n", unit.size(run),
                           least_of(span.count - done, extents.back() - start.back().base));
  for (std::size_t i = 0; i < runs.size(); ++i)
    add_loop(runs[i].back(), start[i].base, i + 1 < runs.size() ? 1 : run);
  write_runs(statements, spans.subspan(1), index, domain);
  code.body += "}\n";
}

void BlockWriter::write_loops(const Kernel& kernel) {
  if (write_transposition(kernel)) return;
  const bool computes_offsets =
      kernel.stages[0].statements.size() == 1 &&
      unit.plan.exprs[kernel.stages[0].statements[0].value].kind == Expr::Kind::index;
  const Schedule schedule = computes_offsets ? serial_schedule(unit.plan, kernel)
                                             : schedule_kernel(unit.plan, kernel, false);
  const std::string loops = codegen::write_loops(unit, kernel, schedule, code);
  code.body += "{\n" + loops + "}\n";
}

// A copy whose two sides are consecutive along different axes goes in squares, through registers.
bool BlockWriter::write_transposition(const Kernel& kernel) {
  const Statement& copy = kernel.stages[0].statements[0];
  const Expr load = unit.plan.exprs[copy.value];
  if (kernel.stages.size() != 1 || kernel.stages[0].statements.size() != 1 ||
      copy.kind != Statement::Kind::assign || load.kind != Expr::Kind::load ||
      !load.offset.lookups.empty() ||
      (load.dtype != float32 && load.dtype != float64 && load.dtype != bfloat16))
    return false;
  const auto unit_axis = [](const Offset& offset) {
    return static_cast<int>(std::ranges::find(offset.strides, 1) - offset.strides.begin());
  };
  const int read = unit_axis(load.offset);
  const int written = unit_axis(copy.offset);
  constexpr std::int64_t kSmallestSide = 8;
  if (load.offset.stride(read) != 1 || copy.offset.stride(written) != 1 ||
      load.offset.stride(written) == 1 ||
      std::min(estimate(copy.domain[read]), estimate(copy.domain[written])) < kSmallestSide)
    return false;
  const Span others = Span::whole(
      copy.domain, ir::other_axes({read, written}, static_cast<int>(copy.domain.size())));
  for_blocks(others, 1, [&](const Span& one) {
    const NestIndex index = index_at(copy.domain, one.axes, one.first);
    code.body +=
        fmt::format("{}({}, {}, {}, {}, {}, {});\n",
                    unit.support.function("transpose", load.dtype, native_lanes(load.dtype)),
                    address(copy.buffer, reindexed(copy.offset, index).base, true),
                    unit.size(copy.offset.stride(read)),
                    address(load.buffer, reindexed(load.offset, index).base),
                    unit.size(load.offset.stride(written)), unit.size(copy.domain[written]),
                    unit.size(copy.domain[read]));
  });
  return true;
}

}  // namespace croton::codegen
