#include <cmath>

#include "c/text.hpp"
#include "emit/parts.hpp"
#include "function/binder.hpp"
#include "function/resizing.hpp"
#include "interpreter/interpreter.hpp"
#include "ir/build.hpp"
#include "ir/rewrite.hpp"
#include "primitives/printing.hpp"

namespace croton::emit {
namespace {

constexpr const char* kPreface = R"(
#ifdef {test}{for_host}
#if !defined({print}) || {reads_file}
#include <stdio.h>
#endif
#ifndef {print}
#define {print}(text) puts(text)
#endif

static int ct_report(const char *ct_text, int ct_status) {{
(void)ct_text;
{print}(ct_text);
return ct_status;
}}

CT_INLINE float ct_half_value(unsigned bits, int digits) {{
const unsigned top = 0x7fffu >> digits, exponent = (bits >> digits) & top;
const unsigned one = 1u << digits, fraction = bits % one;
const int power = (int)(exponent ? exponent : 1) - (int)(top / 2) - digits;
float value = fraction ? CT_NAN : CT_INF;
if (exponent != top) value = ldexpf((float)(exponent ? one + fraction : fraction), power);
return bits >> 15 ? -value : value;
}}

#define CT_CLOSE(a, b, most) ((a) == (b) || ((a) != (a) && (b) != (b)) || ((a) - (b) <= (most) && (b) - (a) <= (most)))
)";

/// In CUDA, these have so far been for the device.
constexpr const char* kHostSpellings = R"(
#undef CT_INLINE
#undef CT_INF
#undef CT_NAN
#define CT_INLINE static inline
#define CT_INF INFINITY
#define CT_NAN NAN)";

constexpr const char* kReadWeights = R"(FILE *ct_file = fopen("{name}.weights", "rb");
if (!ct_file) return ct_report("{name}: cannot open {name}.weights", 1);
const size_t ct_bytes = fread(ct_weights, 1, sizeof ct_weights, ct_file);
fclose(ct_file);
if ({name}_weights_check(ct_weights, ct_bytes)) return ct_report("{name}: {name}.weights is damaged, or for other code", 1);
)";

/// The error allowed, as a share of an array's largest value. The coarsest type in use sets it.
double tolerance_of(const ir::Graph& graph) {
  double tolerance = 1e-9;
  ir::for_each_node(graph, [&](const ir::NodePtr& node) {
    for (const ir::Type& type : node->types) {
      if (type.dtype == float32) tolerance = std::max(tolerance, 1e-3);
      if (runtime::is_half(type.dtype)) tolerance = std::max(tolerance, 3e-2);
    }
  });
  return tolerance;
}

/// A C condition on element ct_i of two arrays.
std::string agreement(const Array& expected, const std::string& found, const std::string& recorded,
                      double tolerance) {
  const DType dtype = expected.dtype();
  if (!is_floating(dtype)) return fmt::format("{}[ct_i] == {}[ct_i]", found, recorded);
  // Results that cancel to nearly nothing carry the rounding of their larger terms.
  double scale = 1e-3;
  for (std::int64_t i = 0; i < expected.size(); ++i) {
    const double value = runtime::load(expected, i).real;
    if (std::isfinite(value)) scale = std::max(scale, std::abs(value));
  }
  const auto element = [&](const std::string& array) {
    if (!runtime::is_half(dtype)) return array + "[ct_i]";
    return fmt::format("ct_half_value({}[ct_i], {})", array, dtype == float16 ? 10 : 7);
  };
  return fmt::format("CT_CLOSE({}, {}, {})", element(found), element(recorded),
                     codegen::c_literal({tolerance * scale}, dtype == float64 ? float64 : float32));
}

}  // namespace

void add_self_test(const Interface& interface, const Data& data, const codegen::Source& core,
                   Code& code) {
  const ir::Program& program = interface.program;
  const std::string& name = interface.name;
  ir::Arrays inputs = compiler::with_resizable(program, *interface.options.self_test);
  std::vector<ArrayView> views;
  for (const Array& input : inputs) {
    if (input.data() == nullptr && input.shape().empty())
      ir::fail<Error>("self_test holds an Array that was never assigned");
    views.push_back(input.view());
  }
  const ir::Interpreter interpreter(
      ir::to_core(ir::without_effects(program.graph, {ir::Op::print})));
  compiler::Binding binding;
  ir::Arrays expected;
  const ir::Arrays given = inputs;
  compiler::Binder(program, ir::current_origin())
      .with_enough_room(views, [&](const compiler::Binding& tried) {
        for (std::size_t i = 0; i < inputs.size(); ++i)
          inputs[i] = given[i].to("cpu").astype(program.declared[i].dtype());
        ir::SizeMap sizes = (binding = tried).sizes;
        expected = interpreter.run(ir::joined(inputs, data.values), sizes);
      });

  code.source +=
      codegen::indented(fmt::format(kPreface, fmt::arg("test", interface.macro("SELF_TEST")),
                                    fmt::arg("print", interface.macro("PRINT")),
                                    fmt::arg("for_host", interface.is_cuda() ? kHostSpellings : ""),
                                    fmt::arg("reads_file", interface.weights.size())));
  // Everything is static, because a microcontroller's stack is small and it may have no heap.
  const char* storage = interface.is_cuda() ? "__managed__ " : "";
  const auto define = [&](const std::string& type, const std::string& array, std::int64_t count) {
    code.source += fmt::format("static {}{} {}[{}];\n", storage, type, array,
                               std::max<std::int64_t>(count, 1));
  };
  define("char", "ct_workspace", stated_workspace(interface, core, binding.sizes));
  std::string body;
  std::vector<std::string> arguments;
  if (!interface.weights.empty()) {
    // One word more than the file should have, to notice a longer one.
    define("uint64_t", "ct_weights", std::ssize(data.file) / 8 + 1);
    body += fmt::format(kReadWeights, fmt::arg("name", name));
    arguments.emplace_back("ct_weights");
  }
  for (std::size_t i = 0; i < inputs.size(); ++i)
    arguments.push_back(define_array(fmt::format("ct_input{}", i), inputs[i], code.source,
                                     interface.is_cuda() ? storage : "const "));
  if (!interface.members.empty()) {
    code.source += fmt::format("static {}{}_state ct_state;\n", storage, name);
    body += fmt::format("{}({}&ct_state);\n", interface.entry("_state_init"),
                        interface.weights.empty() ? "" : "ct_weights, ");
    arguments.emplace_back("&ct_state");
  }
  for (const std::size_t i : interface.result_order) {
    arguments.push_back("ct_" + interface.results[i].local);
    define(c_type(expected[i].dtype()), arguments.back(),
           runtime::element_count(binding.result_shapes[i]));
  }
  for (const std::int64_t size : ir::part(binding.size_values, 0, program.sizes.size()))
    arguments.push_back(std::to_string(size));
  if (!program.rooms.empty()) {
    const Array rooms = Array::from(ir::part(binding.size_values, program.sizes.size()));
    arguments.push_back(define_array("ct_rooms", rooms, code.source, ""));
  }
  arguments.emplace_back("ct_workspace");
  if (interface.is_cuda()) {
    // Without a GPU, touching managed memory would crash.
    body = fmt::format(
        "if (cudaFree(NULL) != cudaSuccess) return ct_report(\"{0}: there is no usable GPU\", 1);\n"
        "static {0}_context ct_context;\n{1}",
        name, body);
    arguments.emplace_back("&ct_context");
  }
  body += fmt::format("if ({}({}){}) return ct_report(\"{}: the call failed\", 1);\n",
                      interface.entry(""), codegen::join(arguments),
                      interface.is_cuda() ? " || cudaDeviceSynchronize()" : "", name);

  const double tolerance = tolerance_of(program.graph);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const std::size_t results = interface.results.size();
    const std::string subject =
        i < results ? interface.results[i].name : "state." + interface.members[i - results].name;
    const std::string found = "ct_" + (i < results ? interface.results[i].local : subject);
    const std::string recorded =
        define_array(fmt::format("ct_expected{}", i), expected[i], code.source);
    body += fmt::format(
        "for (int64_t ct_i = 0; ct_i < {}; ++ct_i) {{\nif (!({})) return ct_report(\"{}: {} "
        "differs\", 1);\n}}\n",
        expected[i].size(), agreement(expected[i], found, recorded, tolerance), name, subject);
  }
  code.source += codegen::indented(fmt::format(
      "\nint main(void) {{\n{}return ct_report(\"{}: self-test passed\", 0);\n}}\n#endif\n", body,
      name));
}

}  // namespace croton::emit
