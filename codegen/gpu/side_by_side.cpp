// Several launches as one. Equal ones share their code, and differ only in their pointers.

#include "gpu/launch.hpp"

namespace croton::codegen {

using namespace passes;

namespace {

/// The launches that have one body.
struct Kind {
  std::string text;
  std::vector<const Launch*> members;
};

std::string pointer_type(Unit& unit, const Pointers::Parameter& parameter) {
  return fmt::format("{}{} *", parameter.is_written ? "" : "const ",
                     unit.element_type(parameter.buffer));
}

Launch side_by_side(Unit& unit, std::span<const Launch> launches) {
  std::vector<Kind> kinds;
  for (const Launch& launch : launches) {
    std::string text = fmt::format("// {} blocks\n", unit.size(launch.blocks));
    for (std::size_t i = 0; i < launch.parameters.size(); ++i)
      text +=
          fmt::format("{0}p{1} = ({0})own[{1}];\n", pointer_type(unit, launch.parameters[i]), i);
    text += launch.threads == 1 ? "if (threadIdx.x == 0) {\n" + launch.body + "}\n" : launch.body;
    const auto found = std::ranges::find(kinds, text, &Kind::text);
    (found != kinds.end() ? *found : kinds.emplace_back(Kind{text})).members.push_back(&launch);
  }
  Launch all{.blocks = 0};
  for (const auto& [text, members] : kinds) {
    const Size& each = members[0]->blocks;
    const std::size_t count = members[0]->parameters.size();
    std::string choices;
    for (std::size_t member = 0; member < members.size(); ++member) {
      choices += fmt::format("case {}: ", member);
      for (std::size_t i = 0; i < count; ++i) {
        const auto [buffer, is_written] = members[member]->parameters[i];
        choices += fmt::format("own[{}] = {}; ", i, all.pointer(buffer, is_written));
      }
      choices += "break;\n";
    }
    const Size first = std::exchange(all.blocks, all.blocks + each * members.size());
    all.body += fmt::format(
        "if ({5}blockIdx.x < {1}) {{\n"
        "const unsigned block = (blockIdx.x - {0}) % {2};\n(void)block;\nconst void *own[{3}] = "
        "{{}};\n"
        "switch ((blockIdx.x - {0}) / {2}) {{\n{4}}}\n{6}}}\n",
        unit.size(first), unit.size(all.blocks), unit.size(maximum(each, 1)), count, choices,
        first == 0 ? "" : fmt::format("blockIdx.x >= {} && ", unit.size(first)), text);
  }
  return all;
}

}  // namespace

void Launches::join_from(std::size_t first) {
  if (list.size() < first + 2) return;
  Launch all = side_by_side(unit, std::span(list).subspan(first));
  list.resize(first);
  list.push_back(std::move(all));
}

}  // namespace croton::codegen
