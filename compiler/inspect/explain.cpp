// What the passes made of a function, in a few lines.

#include <fmt/format.h>

#include "function/callable.hpp"
#include "inspect/buffer_names.hpp"
#include "ir/provenance.hpp"
#include "rules/rewrite_log.hpp"
#include "rules/stabilize.hpp"
#include "values/text.hpp"

namespace croton {
namespace {

using compiler::BufferNames;
using passes::BufferId;

std::string first_few(const std::vector<std::string>& items, std::size_t most) {
  return fmt::format("{}{}", fmt::join(ir::part(items, 0, most), ", "),
                     items.size() > most ? fmt::format(" and {} more", items.size() - most) : "");
}

std::string section(const char* title, const std::string& lines) {
  return fmt::format("{}:{}\n{}", title, lines.empty() ? " none" : "", lines);
}

std::string describe_rewrites(const ir::RewriteLog& log) {
  std::string text;
  std::vector<std::string_view> in_gradients;
  for (const auto& [name, origins] : log.entries) {
    if (std::ranges::all_of(origins, &ir::Origin::derivative)) {
      in_gradients.push_back(name);
      continue;
    }
    std::vector<std::string> lines;
    std::set<std::string> seen{""};
    for (const ir::Origin& origin : origins) {
      if (std::string line = ir::line_of(origin); seen.insert(line).second) lines.push_back(line);
    }
    text += fmt::format("  {}{}{}\n", name, lines.empty() ? "" : " at ", first_few(lines, 3));
  }
  if (!in_gradients.empty())
    text += fmt::format("  in gradients: {}\n", fmt::join(in_gradients, ", "));
  return text;
}

std::string describe_steps(const passes::Plan& plan, const passes::Block& block, BufferNames& names,
                           const std::string& indent) {
  const auto listed = [&](const std::vector<BufferId>& ids) {
    std::vector<std::string> list;
    list.reserve(ids.size());
    for (const BufferId id : ids) list.push_back(names(id));
    return first_few(list, 6);
  };
  std::string text;
  for (const passes::Step& step : block) {
    const std::string reads = listed(names.inputs_of(step));
    const std::string writes = listed(names.stored(step.writes));
    text += fmt::format("{}{}: {}{}{}{}\n{}    {}\n", indent, title_of(plan, step), reads,
                        reads.empty() || writes.empty() ? "" : " ", writes.empty() ? "" : "-> ",
                        writes, indent, origins_of(plan, step));
    for (const passes::Block& body : step.bodies)
      text += describe_steps(plan, body, names, indent + "  ");
  }
  return text;
}

/// One line per place in the workspace, with the buffers that take turns there.
std::string describe_buffers(const passes::Plan& plan, BufferNames& names) {
  constexpr std::size_t kMostPlaces = 12;
  std::vector<Size> offsets;
  std::vector<std::vector<std::string>> places;
  std::size_t unlisted = 0;
  for (BufferId id = 0; id < std::ssize(plan.buffers); ++id) {
    const passes::Buffer& buffer = plan.buffers[id];
    if (buffer.home != passes::Buffer::Home::workspace) continue;
    const std::size_t place = std::ranges::find(offsets, buffer.offset) - offsets.begin();
    if (place == kMostPlaces) {
      ++unlisted;
      continue;
    }
    if (place == offsets.size()) {
      offsets.push_back(buffer.offset);
      places.emplace_back();
    }
    places[place].push_back(fmt::format(
        "{} {}", names(id), runtime::printable(ir::describe({buffer.dtype, {buffer.elements}}))));
  }
  std::string text;
  for (const std::vector<std::string>& place : places) text += "  " + first_few(place, 4) + "\n";
  return unlisted > 0 ? text + fmt::format("  and {} more\n", unlisted) : text;
}

std::string describe_workspace(const ir::Program& program, const std::vector<Size>& needs) {
  std::int64_t bytes = 0;
  for (const Size& need : needs) bytes = std::max(bytes, passes::estimate(need));
  const auto is_static = [](const Size& need) { return need.is_static(); };
  if (std::ranges::all_of(needs, is_static)) return fmt::format("workspace: {} bytes\n", bytes);
  std::vector<std::string> names = ir::size_names(program);
  if (!program.rooms.empty()) names.emplace_back("each room");
  return fmt::format("workspace: {} bytes for {} = {}\n", bytes,
                     runtime::printable(fmt::format("{}", fmt::join(names, " = "))),
                     passes::estimate(Size(std::nullopt)));
}

}  // namespace

std::string Function::explain() const {
  const ir::Program program = compiler::with_named_sizes(callable_->program);
  const FunctionOptions& options = callable_->options;
  ir::RewriteLog log;
  // `grad` stabilised its cost when it was called. The program may no longer hold that cost.
  ir::Graph written{.outputs = outputs()};
  for (const auto& [target, value] : updates()) written.outputs.push_back(value);
  ir::stabilize(written);
  const compiler::Plans plans = compiler::plans_for(program, options);

  std::string text = section("rewrites", describe_rewrites(log));
  if (program.memory_limit && !program.sizes.empty())
    text.insert(0, "This plan runs only for sizes at which the usual one exceeds memory_limit.\n");
  BufferNames names(program, plans, plans.call);
  BufferNames first_names(program, plans, plans.preparation);
  std::string once = describe_steps(plans.preparation, plans.preparation.steps, first_names, "  ");
  auto packed =
      static_cast<passes::BufferId>(program.graph.inputs.size() + plans.preparing.outputs.size());
  for (const passes::PackedInput& entry : plans.packed)
    once += fmt::format("  panels: {} -> {}\n", names(static_cast<passes::BufferId>(entry.input)),
                        names(packed++));
  if (!once.empty()) text += section("once, and again when a shared value has changed", once);
  text += section("kernels", describe_steps(plans.call, plans.call.steps, names, "  "));
  text += section("buffers", describe_buffers(plans.call, names));
  return text +
         describe_workspace(
             program, options.device == "cpu"
                          ? compiler::cpu_source(program, plans.call, {}).workspace_needs
                          : compiler::gpu_source(program, plans.call, options, {}).workspace_needs);
}

}  // namespace croton
