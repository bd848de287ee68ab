#include "routines/routine.hpp"

#include "functions/arguments.hpp"

namespace croton::routines {
namespace {

struct File {
  std::string_view name;
  std::string_view text;
};

constexpr File kFiles[] = {
#include "routine_texts.inc"
};

std::string c_type(DType dtype) {
  if (is_floating(dtype)) return dtype == float32 ? "float" : "double";
  return fmt::format("{}_t", name_of(dtype));
}

/// Appends a file after those that it includes. Guards let several routines share one.
void append_file(std::string& source, std::string_view name, DType dtype,
                 std::vector<std::string_view>& appended) {
  constexpr std::string_view kInclude = "#include \"";
  if (ir::contains(appended, name)) return;
  appended.push_back(name);
  std::string_view text = std::ranges::find(kFiles, name, &File::name)->text;
  while (text.starts_with("#pragma once") || text.starts_with(kInclude) || text.starts_with('\n')) {
    if (text.starts_with(kInclude)) {
      append_file(source, text.substr(kInclude.size(), text.find('.') - kInclude.size()), dtype,
                  appended);
    }
    text.remove_prefix(text.find('\n') + 1);
  }
  source += fmt::format("#ifndef CT_ROUTINE_{0}_{1}\n#define CT_ROUTINE_{0}_{1}\n{2}#endif\n", name,
                        name_of(dtype), text);
}

}  // namespace

std::string function_of(std::string_view name, DType dtype) {
  return fmt::format("ct_routine_{}_{}", name, name_of(dtype));
}

std::string source_of(std::string_view name, DType dtype) {
  const bool real = is_floating(dtype);
  const bool single = dtype == float32;
  const std::pair<std::string_view, std::string> macros[] = {
      {"T", c_type(dtype)},
      {"NAME(name)", function_of("##name##", dtype)},
      {"WRAPPING", real ? "T" : "uint64_t"},
      {"IS_NAN(x)", real ? "((x) != (x))" : "0"},
      {"SQRT(x)", single ? "BUILTIN(sqrtf)(x)" : "BUILTIN(sqrt)(x)"},
      {"ABS(x)", single ? "BUILTIN(fabsf)(x)" : "BUILTIN(fabs)(x)"},
      {"EPSILON", single ? "1.1920929e-7f" : "2.220446049250313e-16"},
      {"SMALL", single ? "1.0842022e-19f" : "1.4916681462400413e-154"},
      {"VECTOR", "NAME(vector)"},
      {"WIDTH", "((int64_t)(sizeof(VECTOR) / sizeof(T)))"},
      {"LOAD(p)", "(*(const VECTOR *)(p))"},
      {"AT(p)", "(*(VECTOR *)(p))"},
  };
  std::string source =
      "#ifdef __GNUC__\n"
      "#define BUILTIN(name) __builtin_##name\n"
      "#define HELPER static inline __attribute__((unused))\n"
      "#else\n"
      "#define BUILTIN(name) name\n"
      "#define HELPER static\n"
      "#endif\n";
  std::string removal = "#undef BUILTIN\n#undef HELPER\n";
  for (const auto& [macro, value] : macros) {
    source += fmt::format("#define {} {}\n", macro, value);
    removal += fmt::format("#undef {}\n", macro.substr(0, macro.find('(')));
  }
  std::vector<std::string_view> appended;
  append_file(source, name, dtype, appended);
  return source + removal;
}

Tensors call(const ir::Primitive& primitive, const Tensors& inputs, int item_rank,
             std::vector<std::int64_t> integers, std::vector<ir::Type> items) {
  const int batch_rank = inputs[0].ndim() - item_rank;
  const Shape batch = ir::part(inputs[0].shape(), 0, batch_rank);
  for (ir::Type& item : items) item.shape = ir::joined(batch, item.shape);
  return ir::make_nodes(primitive, inputs, {.axes = {batch_rank}, .integers = std::move(integers)},
                        std::move(items));
}

Tensor widened(const Tensor& x) {
  return ir::convert(x, x.dtype() == bool_ ? uint8 : functions::working_type(x.dtype()));
}

}  // namespace croton::routines
