#include "cpu/routine.hpp"

#include "cpu/schedule.hpp"
#include "plan/matrix_units.hpp"
#include "routines/blocked.hpp"

namespace croton::codegen {
namespace {

/// What `multiply_strided` needs: a strip of its right operand, and a block of its left one.
constexpr std::int64_t kRoomBytes = passes::kDepthBlock * passes::kWidestTileBytes + 96 * 192 * 8;

Size items_of(const ir::Node& node) {
  return ir::product(ir::part(node.inputs[0].shape(), 0, routines::batch_rank_of(node)));
}

Size elements_per_item(const ir::Node& node) {
  return ir::product(ir::part(node.inputs[0].shape(), routines::batch_rank_of(node)));
}

Split split_items(const ir::Node& node) {
  constexpr std::int64_t kWorkPerElement = 100;
  constexpr std::int64_t kMostTasks = 64;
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
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    inputs.push_back(item_of(step.reads[i], node.inputs[i].shape(), false));
    for (const Size& size : ir::part(node.inputs[i].shape(), batch_rank))
      sizes.push_back(unit.size(size));
  }
  outputs.reserve(node.types.size());
  for (std::size_t i = 0; i < node.types.size(); ++i)
    outputs.push_back(item_of(step.writes[i], node.types[i].shape, true));
  for (const std::int64_t integer : routines::options_of(node))
    sizes.push_back(std::to_string(integer));
  return fmt::format(
      "const int64_t sizes[] = {{{}}};\nfor (int64_t i = begin; i < end; ++i) {{\n"
      "const void *in[] = {{{}}};\nvoid *out[] = {{{}}};\n{}(in, out, sizes, {});\n}}\n",
      sizes.empty() ? "0" : join(sizes), join(inputs), join(outputs), code.function, rest);
}

/// `flag` is 1 where this form runs. Elsewhere it needs no memory.
RoutineCode write_plain(Unit& unit, const passes::Step& step, const Size& flag) {
  const ir::Node& node = *step.node;
  const DType dtype = node.inputs[0].dtype();
  unit.support.function("unrolled", float32, Lanes::one);  // Defines CT_UNROLLED.
  RoutineCode code{.function = routines::function_of(node.primitive->name, dtype),
                   .source = routines::source_of(*node.primitive->routine.c, dtype)};
  TaskCode& task = code.task;
  const SizeNames::AsVariables as_variables(unit.size, task.sizes);
  const Split split = unit.plan.is_small ? Split{items_of(node)} : split_items(node);
  task.tasks = split.tasks;
  task.worker_bytes = flag * passes::padded_bytes(routines::scratch_bytes_of(node));
  task.body = task_range(unit, split, items_of(node));
  task.body += loop_over_items(unit, step, code,
                               fmt::format("scratch + worker * {}", unit.size(task.worker_bytes)));
  return code;
}

routines::Macros blocked_macros(Support& support, DType dtype) {
  return {{"OUTLINED", "CT_NOINLINE"},
          {"HOST", "ct_host"},
          {"WORKERS(host)", "((host) && (host)->parallel_for ? (host)->workers : 1)"},
          {"PARALLEL", support.function("parallel", int64, Lanes::one)},
          {"PREFETCH(p)", "CT_PREFETCH(p, 3)"},
          {"ROOM", std::to_string(kRoomBytes)},
          {"MULTIPLY", support.function("multiply_strided", dtype, native_lanes(dtype))},
          {"TRANSPOSE", support.function("transpose", dtype, native_lanes(dtype))}};
}

/// The threads share a matrix that is alone or very large. Otherwise each takes whole items.
RoutineCode write_blocked(Unit& unit, const passes::Step& step, const Size& flag) {
  constexpr std::int64_t kMostElementsForOneThread = std::int64_t{768} * 768;
  const ir::Node& node = *step.node;
  const ir::BlockedForm& form = *node.primitive->routine.blocked;
  const DType dtype = node.inputs[0].dtype();
  RoutineCode code{
      .function = routines::function_of(form.c->name, dtype),
      .source = routines::source_of(*form.c, dtype, blocked_macros(unit.support, dtype)),
      .takes_host = true};
  TaskCode& task = code.task;
  const SizeNames::AsVariables as_variables(unit.size, task.sizes);
  const Size items = items_of(node);
  const Size by_items =
      routines::flag_of(minimum(items - 1, kMostElementsForOneThread - elements_per_item(node)));
  const Size bytes = passes::padded_bytes(form.scratch_bytes(node));
  task.tasks = by_items * (items - 1) + 1;
  task.shared_bytes = flag * (1 - by_items) * bytes;
  task.worker_bytes = flag * (by_items * bytes + kRoomBytes);
  const std::string loop = loop_over_items(unit, step, code, "own, team");
  task.body = fmt::format(
      "const int64_t by_items = {}, bytes = {};\n"
      "const int64_t begin = task, end = by_items ? task + 1 : {};\n"
      "char *own = scratch + worker * (bytes + {});\n"
      "const {} team = {{by_items ? 0 : (const ct_host *)job[{}], own + bytes}};\n{}",
      unit.size(by_items), unit.size(bytes), unit.size(items), kRoomBytes,
      routines::function_of("team", dtype), 2 + task.parameters.size(), loop);
  return code;
}

}  // namespace

std::vector<RoutineCode> write_routine(Unit& unit, const passes::Step& step) {
  const Size flag = routines::blocked_flag(*step.node);
  if (flag == 0 || unit.plan.is_small) return {write_plain(unit, step, 1)};
  if (flag == 1) return {write_blocked(unit, step, flag)};
  std::vector<RoutineCode> forms{write_plain(unit, step, 1 - flag),
                                 write_blocked(unit, step, flag)};
  forms[0].condition = unit.size(flag) + " == 0";
  forms[1].condition = unit.size(flag) + " != 0";
  return forms;
}

}  // namespace croton::codegen
