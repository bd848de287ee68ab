#include "cpu/routine.hpp"

#include "cpu/schedule.hpp"
#include "routines/routine.hpp"

namespace croton::codegen {

TaskCode write_routine(Unit& unit, const passes::Step& step) {
  const ir::Node& node = *step.node;
  const std::size_t batch_rank = routines::batch_rank_of(node);
  const Size items = ir::product(ir::part(node.inputs[0].shape(), 0, batch_rank));
  TaskCode code;
  const SizeNames::AsVariables as_variables(unit.size, code.sizes);
  const auto item_of = [&](passes::BufferId buffer, const Shape& shape, bool is_written) {
    return fmt::format("{} + i * {}", code.pointer(buffer, is_written),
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

  constexpr std::int64_t kWorkPerElement = 100;
  constexpr std::int64_t kMostTasks = 64;
  const Split split = split_range(
      items, (ir::product(ir::part(node.inputs[0].shape(), batch_rank)) + 1) * kWorkPerElement, 1,
      kMostTasks);
  code.tasks = split.tasks;
  code.worker_bytes = passes::padded_bytes(routines::scratch_bytes_of(node));
  code.body = task_range(unit, split, items) +
              fmt::format(
                  "const int64_t sizes[] = {{{}}};\nfor (int64_t i = begin; i < end; ++i) {{\n"
                  "const void *in[] = {{{}}};\nvoid *out[] = {{{}}};\n{}(in, out, sizes, scratch + "
                  "worker * {});\n}}\n",
                  sizes.empty() ? "0" : join(sizes), join(inputs), join(outputs),
                  routines::function_of(node.primitive->name, node.inputs[0].dtype()),
                  unit.size(code.worker_bytes));
  return code;
}

}  // namespace croton::codegen
