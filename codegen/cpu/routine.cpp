#include "cpu/routine.hpp"

#include "c/traced.hpp"
#include "cpu/schedule.hpp"
#include "plan/matrix_units.hpp"
#include "routines/blocked.hpp"
#include "traced/routine.hpp"

namespace croton::codegen {
namespace {

/// What `multiply_strided` needs: a strip of its right operand, and a block of its left one.
constexpr std::int64_t kRoomBytes = passes::kDepthBlock * passes::kWidestTileBytes + 96 * 192 * 8;

Size items_of(const ir::Node& node) {
  return ir::product(ir::part(node.inputs[0].shape(), 0, routines::batch_rank_of(node)));
}

/// Of the largest input.
Size elements_per_item(const ir::Node& node) {
  const auto elements = [&](const Tensor& input) {
    return ir::product(ir::part(input.shape(), routines::batch_rank_of(node)));
  };
  Size most = elements(node.inputs[0]);
  for (const Tensor& input : ir::part(node.inputs, 1)) most = maximum(most, elements(input));
  return most;
}

Split split_items(const Unit& unit, const ir::Node& node) {
  constexpr std::int64_t kWorkPerElement = 100;
  constexpr std::int64_t kMostTasks = 64;
  if (unit.plan.is_small) return {items_of(node)};
  return split_range(items_of(node), (elements_per_item(node) + 1) * kWorkPerElement, 1,
                     kMostTasks);
}

/// Calls the function for the items from `begin` to `end`. Its last arguments are `rest`.
std::string loop_over_items(Unit& unit, const passes::Step& step, RoutineCode& code,
                            const std::string& rest) {
  const ir::Node& node = *step.node;
  const std::size_t batch_rank = routines::batch_rank_of(node);
  const auto item_of = [&](passes::BufferId buffer, const Shape& shape, bool is_written) {
    return fmt::format("{} + i * {}", code.task.pointer(buffer, is_written),
                       unit.size(ir::product(ir::part(shape, batch_rank))));
  };
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> sizes;
  inputs.reserve(node.inputs.size());
  for (std::size_t i = 0; i < node.inputs.size(); ++i)
    inputs.push_back(item_of(step.reads[i], node.inputs[i].shape(), false));
  outputs.reserve(node.types.size());
  for (std::size_t i = 0; i < node.types.size(); ++i)
    outputs.push_back(item_of(step.writes[i], node.types[i].shape, true));
  for (const Size& number : routines::numbers_of(node)) sizes.push_back(unit.size(number));
  return fmt::format(
      "const int64_t sizes[] = {{{}}};\nfor (int64_t i = begin; i < end; ++i) {{\n"
      "const void *in[] = {{{}}};\nvoid *out[] = {{{}}};\n{}(in, out, sizes, {});\n}}\n",
      sizes.empty() ? "0" : join(sizes), join(inputs), join(outputs), code.function, rest);
}

/// `flag` is 1 where this form runs. Elsewhere it needs no memory.
RoutineCode write_plain(Unit& unit, const passes::Step& step, const Size& flag) {
  const ir::Node& node = *step.node;
  const DType dtype = node.inputs[0].dtype();
  const ir::Routine& routine = node.primitive->routine;
  RoutineCode code;
  std::tie(code.function, code.source) =
      routine.written_for != nullptr ? routine.written_for(node)
                                     : std::pair(routines::function_of(node.primitive->name, dtype),
                                                 routines::source_of(*routine.c, dtype));
  TaskCode& task = code.task;
  const SizeNames::AsVariables as_variables(unit.size, task.sizes);
  const Split split = split_items(unit, node);
  task.tasks = split.tasks;
  task.worker_bytes = flag * passes::padded_bytes(routines::scratch_bytes_of(node));
  task.body = task_range(unit, split, items_of(node));
  task.body += loop_over_items(unit, step, code,
                               fmt::format("scratch + worker * {}", unit.size(task.worker_bytes)));
  return code;
}

routines::Macros blocked_macros(Support& support, const ir::BlockedForm& form, DType dtype) {
  routines::Macros macros{
      {"OUTLINED", "CT_NOINLINE"},
      {"HOST", "ct_host"},
      {"WORKERS(host)", "((host) && (host)->parallel_for ? (host)->workers : 1)"},
      {"PARALLEL", support.function("parallel", int64, Lanes::one)},
      {"ROOM", std::to_string(kRoomBytes)}};  // The same for all, since forms share threads.inc.
  if (!form.multiplies) return macros;
  return ir::joined(macros,
                    {{"PREFETCH(p)", "CT_PREFETCH(p, 3)"},
                     {"MULTIPLY", support.function("multiply_strided", dtype, native_lanes(dtype))},
                     {"TRANSPOSE", support.function("transpose", dtype, native_lanes(dtype))}});
}

/// 0 where the threads share each item, which is alone or very large. Otherwise 1.
Size goes_by_items(const Unit& unit, const ir::Node& node) {
  constexpr std::int64_t kMostElementsForOneThread = std::int64_t{768} * 768;
  constexpr std::int64_t kFewestElementsToShare = 4096;
  if (unit.plan.is_small) return 1;
  const Size elements = elements_per_item(node);
  const Size are_many = minimum(items_of(node) - 1, kMostElementsForOneThread - elements);
  if (node.primitive->routine.blocked->multiplies) return routines::flag_of(are_many);
  return routines::flag_of(maximum(are_many, kFewestElementsToShare - elements));
}

RoutineCode write_blocked(Unit& unit, const passes::Step& step, const Size& flag) {
  const ir::Node& node = *step.node;
  const ir::BlockedForm& form = *node.primitive->routine.blocked;
  const DType dtype = node.inputs[0].dtype();
  const Size by_items = goes_by_items(unit, node);
  RoutineCode code{
      .function = routines::function_of(form.c->name, dtype),
      .source = routines::source_of(*form.c, dtype, blocked_macros(unit.support, form, dtype)),
      .takes_host = by_items != 1};
  TaskCode& task = code.task;
  const SizeNames::AsVariables as_variables(unit.size, task.sizes);
  const Size items = items_of(node);
  const Split split = form.multiplies ? Split{1, items} : split_items(unit, node);
  const Size bytes = passes::padded_bytes(form.scratch_bytes(node));
  const std::int64_t room = form.multiplies ? kRoomBytes : 0;
  task.tasks = by_items * (split.tasks - 1) + 1;
  task.shared_bytes = flag * (1 - by_items) * bytes;
  task.worker_bytes = flag * (by_items * bytes + room);
  const std::string loop = loop_over_items(unit, step, code, "own, team");
  const std::string host = code.takes_host
                               ? fmt::format("{} ? 0 : (const ct_host *)job[{}]",
                                             unit.size(by_items), 2 + task.parameters.size())
                               : "0";
  task.body = task_range(unit, {by_items * (split.chunk - items) + items}, items);
  task.body += fmt::format(
      "const int64_t bytes = {};\nchar *own = scratch + worker * (bytes + {});\n"
      "const {} team = {{{}, own + bytes}};\n{}",
      unit.size(bytes), room, routines::function_of("team", dtype), host, loop);
  return code;
}

RoutineCode write_traced(Unit& unit, const passes::Step& step) {
  constexpr std::int64_t kWorkPerElement = 200;
  constexpr std::int64_t kWidestVector = 8;
  constexpr std::int64_t kMostTasks = 256;
  RoutineCode code;
  TaskCode& task = code.task;
  const SizeNames::AsVariables as_variables(unit.size, task.sizes);
  const Size elements = items_of(*step.node);
  const Split split = unit.plan.is_small
                          ? Split{elements}
                          : split_range(elements, kWorkPerElement, kWidestVector, kMostTasks);
  task.tasks = split.tasks;
  task.body = task_range(unit, split, elements);
  const Lanes lanes = unit.plan.is_small ? Lanes::one : Lanes::of64;
  task.body += call_traced(unit, step, task, lanes, "begin", "end - begin");
  return code;
}

}  // namespace

std::vector<RoutineCode> write_routine(Unit& unit, const passes::Step& step) {
  if (traced::is_traced(*step.node)) return {write_traced(unit, step)};
  unit.support.function("unrolled", float32, Lanes::one);  // Defines CT_UNROLLED.
  const Size flag = routines::blocked_flag(*step.node);
  const bool has_plain_form = step.node->primitive->routine.c != nullptr;
  if (flag == 0 || (unit.plan.is_small && has_plain_form)) return {write_plain(unit, step, 1)};
  if (flag == 1) return {write_blocked(unit, step, flag)};
  std::vector<RoutineCode> forms{write_plain(unit, step, 1 - flag),
                                 write_blocked(unit, step, flag)};
  forms[0].condition = unit.size(flag) + " == 0";
  forms[1].condition = unit.size(flag) + " != 0";
  return forms;
}

}  // namespace croton::codegen
