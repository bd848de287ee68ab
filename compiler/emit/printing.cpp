// The lines of debug_print, from emitted code.

#include "primitives/printing.hpp"

#include "c/text.hpp"
#include "emit/parts.hpp"

namespace croton::emit {
namespace {

constexpr const char* kPrinter = R"(
#ifndef {macro}
#include <stdio.h>
#define {macro}(...) fprintf(stderr, __VA_ARGS__)
#endif

static void ct_print(const void *context, int node, const int64_t *shape, const void *values) {{
int64_t count = 1;
int rank = 0;
(void)context;
{labels}for (int i = 0; i < rank; count *= shape[i++]) {macro}("%s%lld", i > 0 ? ", " : "", (long long)shape[i]);
{macro}("]");
for (int i = 0; i < count && i < {most}; ++i) {{
{macro}("%s", i > 0 ? ", " : " = ");
{elements}}}
{macro}("%s\n", count > {most} ? ", ..." : "");
}}

static const ct_watch ct_printer = {{NULL, ct_print, NULL, NULL, NULL, NULL}};
)";

/// The format and the argument for element `i`.
std::string element_of(DType dtype) {
  const std::string value = fmt::format("((const {} *)values)[i]", c_type(dtype));
  if (dtype == bool_) return fmt::format(R"("%s", {} ? "true" : "false")", value);
  if (is_floating(dtype)) return R"("%.7g", (double))" + value;
  return (dtype == uint64 ? R"("%llu", (unsigned long long))" : R"("%lld", (long long))") + value;
}

}  // namespace

std::string add_printing(const Interface& interface, Code& code) {
  const std::string macro = interface.macro("PRINTF");
  std::string labels;
  std::string elements;
  for (const ir::NodePtr& node : interface.program.failures) {
    if (node->op != ir::Op::print) continue;
    const int number = node->origin.failure;
    labels += fmt::format("if (node == {}) {{\nrank = {};\n{}(\"%s[\", {});\n}}\n", number,
                          node->inputs[0].ndim(), macro,
                          codegen::c_string(node->get<ir::Printing>().label));
    elements += fmt::format("if (node == {}) {}({});\n", number, macro,
                            element_of(node->inputs[0].dtype()));
  }
  if (labels.empty()) return "NULL";
  code.source += codegen::indented(
      fmt::format(kPrinter, fmt::arg("macro", macro), fmt::arg("labels", labels),
                  fmt::arg("elements", elements), fmt::arg("most", ir::kMostPrinted)));
  return "&ct_printer";
}

}  // namespace croton::emit
