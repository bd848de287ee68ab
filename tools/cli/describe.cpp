// Arrays and functions as text for a person.

#include <fmt/core.h>

#include "actions.hpp"
#include "function/callable.hpp"
#include "host/files.hpp"
#include "values/extents.hpp"
#include "values/number.hpp"

namespace croton::cli {
namespace {

std::string element(const Array& array, std::int64_t position) {
  const runtime::Number value = runtime::load(array, position);
  if (array.dtype() == bool_) return value.integer != 0 ? "true" : "false";
  if (is_floating(array.dtype())) return fmt::format("{:.7g}", value.real);
  if (array.dtype() == uint64) return std::to_string(static_cast<std::uint64_t>(value.integer));
  return std::to_string(value.integer);
}

/// A name in a file must not start a line of its own, or drive the terminal.
std::string printable(std::string_view text, bool keep_lines = false) {
  std::string shown;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    const bool plain = (code >= ' ' && code != 127) || (keep_lines && letter == '\n');
    shown += plain ? std::string(1, letter) : fmt::format("\\x{:02x}", code);
  }
  return shown;
}

void print_section(const char* title, const std::vector<std::string>& lines) {
  fmt::print("{}:{}\n", title, lines.empty() ? " none" : "");
  for (const std::string& line : lines) fmt::print("  {}\n", printable(line));
}

std::vector<std::string> with_types(std::vector<std::string> names, const Tensors& tensors) {
  for (std::size_t i = 0; i < names.size(); ++i) names[i] += ": " + ir::describe(tensors[i]);
  return names;
}

}  // namespace

std::string summary(const Array& array) {
  constexpr std::int64_t kShown = 8;
  std::string text = std::string(name_of(array.dtype())) + runtime::describe(array.shape());
  for (std::int64_t i = 0; i < std::min(array.size(), kShown); ++i)
    text += (i == 0 ? " = " : ", ") + element(array, i);
  return array.size() > kShown ? text + ", ..." : text;
}

void profile(const Function& function, const FileOptions& inputs, const std::string& trace) {
  const Profile times = function.profile(read_arguments(function, inputs));
  fmt::print("{}", printable(times.text(), true));
  if (!trace.empty()) runtime::write_atomically(trace, times.trace());
}

void inspect(const Function& function) {
  const ir::Program& program = compiler::Access::callable(function).program;
  const std::vector<std::string> inputs = input_names(function);
  print_section("inputs", with_types(inputs, function.inputs()));
  print_section("outputs", with_types(output_names(function), function.outputs()));

  std::vector<std::string> shared;
  for (const Tensor& value : program.shared)
    shared.push_back(value.name().empty() ? "(unnamed)" : value.name());
  shared = with_types(shared, program.shared);
  for (std::size_t i = 0; i < program.updated; ++i) shared[i] += ", updated";
  print_section("shared values", shared);

  std::vector<std::string> sizes = ir::size_names(program);
  for (std::size_t i = 0; i < sizes.size(); ++i)
    sizes[i] +=
        fmt::format(": axis {} of {}", program.sizes[i].axis, inputs[program.sizes[i].input]);
  print_section("sizes", sizes);
  fmt::print("\n{}", printable(function.explain(), true));
}

}  // namespace croton::cli
