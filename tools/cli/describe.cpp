// Arrays and functions as text for a person.

#include <fmt/core.h>

#include "actions.hpp"
#include "function/callable.hpp"
#include "host/files.hpp"
#include "values/extents.hpp"
#include "values/text.hpp"

namespace croton::cli {
namespace {

void print_section(const char* title, const std::vector<std::string>& lines) {
  fmt::print("{}:{}\n", title, lines.empty() ? " none" : "");
  for (const std::string& line : lines) fmt::print("  {}\n", runtime::printable(line));
}

std::vector<std::string> with_types(std::vector<std::string> names, const Tensors& tensors) {
  for (std::size_t i = 0; i < names.size(); ++i) names[i] += ": " + ir::describe(tensors[i]);
  return names;
}

}  // namespace

std::string summary(const Array& array) {
  constexpr std::int64_t kShown = 8;
  return std::string(name_of(array.dtype())) + runtime::describe(array.shape()) +
         runtime::first_values(array.view(), kShown);
}

void profile(const Function& function, const FileOptions& inputs, const std::string& trace) {
  const Profile times = function.profile(read_arguments(function, inputs));
  fmt::print("{}", times.text());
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

  std::vector<std::string> resizable;
  for (const Tensor& value : program.resizable)
    resizable.push_back(value.name().empty() ? "(unnamed)" : value.name());
  if (!resizable.empty())
    print_section("resizable shared values", with_types(resizable, program.resizable));

  std::vector<std::string> sizes = ir::size_names(program);
  for (std::size_t i = 0; i < sizes.size(); ++i)
    sizes[i] += fmt::format(": axis {} of {}", program.sizes[i].axis,
                            ir::joined(inputs, resizable)[program.sizes[i].input]);
  print_section("sizes", sizes);
  fmt::print("\n{}", function.explain());
}

}  // namespace croton::cli
