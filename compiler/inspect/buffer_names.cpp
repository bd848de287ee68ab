#include "inspect/buffer_names.hpp"

#include "control/control.hpp"
#include "ir/rewrite.hpp"
#include "values/text.hpp"

namespace croton::compiler {

using passes::BufferId;
using Home = passes::Buffer::Home;

std::string name_or_number(const Tensor& tensor, const char* kind, std::size_t number) {
  return tensor.name().empty() ? fmt::format("{}{}", kind, number)
                               : runtime::printable(tensor.name());
}

ir::Program with_named_sizes(ir::Program program) {
  const std::vector<std::string> names = ir::size_names(program);
  ir::SizeMap named;
  for (std::size_t i = 0; i < names.size(); ++i) {
    ir::Symbol& symbol = program.sizes[i].symbol;
    if (symbol.name.empty()) symbol = *ir::as_symbol(named[symbol] = Size(names[i]));
  }
  if (named.empty()) return program;
  std::vector<ir::Type> types = ir::types_of(program.graph.inputs);
  for (ir::Type& type : types) type.shape = ir::substitute(type.shape, named);
  program.graph =
      ir::instantiate(program.graph, ir::placeholders(types), named, ir::Measures::listed);
  return program;
}

BufferNames::BufferNames(const ir::Program& program, const Plans& plans, const passes::Plan& plan)
    : plan_(plan) {
  const auto add_numbered = [&](const char* kind, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) arguments_.push_back(fmt::format("{}{}", kind, i));
  };
  for (std::size_t i = 0; i < program.declared.size(); ++i)
    arguments_.push_back(name_or_number(program.declared[i], "in", i));
  for (std::size_t i = 0; i < program.shared.size(); ++i)
    arguments_.push_back(name_or_number(program.shared[i], "shared", i));
  add_numbered("constant", program.constants.size());
  add_numbered("prepared", plans.preparing.outputs.size() + plans.packed.size());
  add_numbered("out", program.outputs);
  add_numbered("shape", program.result_count() - program.outputs);
}

BufferId BufferNames::whole(BufferId id) const {
  while (plan_.buffers[id].index >= 0 && plan_.buffers[id].home != Home::argument)
    id = plan_.buffers[id].index;
  return id;
}

std::vector<BufferId> BufferNames::stored(const std::vector<BufferId>& ids) const {
  std::vector<BufferId> wholes;
  for (const BufferId id : ids) {
    if (!plan_.buffers[id].is_private() && !ir::contains(wholes, whole(id)))
      wholes.push_back(whole(id));
  }
  return wholes;
}

std::vector<BufferId> BufferNames::inputs_of(const passes::Step& step) const {
  std::vector<BufferId> reads = step.reads;
  if (step.is_kernel())
    std::erase_if(reads, [&](BufferId id) { return ir::contains(step.writes, id); });
  return stored(reads);
}

const std::string& BufferNames::operator()(BufferId id) {
  const passes::Buffer& buffer = plan_.buffers[whole(id)];
  if (buffer.home == Home::argument) return arguments_[buffer.index];
  const char* kind = buffer.home == Home::constant ? "table" : "t";
  return others_.try_emplace(whole(id), fmt::format("{}{}", kind, others_.size())).first->second;
}

}  // namespace croton::compiler
