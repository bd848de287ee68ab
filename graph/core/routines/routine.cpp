#include "routines/routine.hpp"

#include "complex/parts.hpp"
#include "ir/coerce.hpp"
#include "routines/blocked.hpp"

namespace croton::routines {
namespace {

void* item_of(const Array& array, std::int64_t item, std::int64_t items) {
  return static_cast<char*>(array.data()) +
         static_cast<std::int64_t>(array.nbytes()) / items * item;
}

}  // namespace

std::string c_type(DType dtype) {
  if (is_floating(dtype)) return dtype == float32 ? "float" : "double";
  return fmt::format("{}_t", name_of(dtype));
}

std::string function_of(std::string_view name, DType dtype) {
  return fmt::format("ct_routine_{}_{}", name, name_of(dtype));
}

std::string source_of(const ir::SourceFile& c, DType dtype, const Macros& more) {
  const bool real = is_floating(dtype);
  const bool single = dtype == float32;
  Macros macros = {
      {"T", c_type(dtype)},
      {"NAME(name)", function_of("##name##", dtype)},
      {"WRAPPING", real ? "T" : "uint64_t"},
      {"BITS", fmt::format("int{}_t", 8 * itemsize(dtype))},
      {"WORD", itemsize(dtype) == 8 ? "int64_t" : "int32_t"},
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
  macros.insert(macros.end(), more.begin(), more.end());
  // Code for a GPU brings its own HELPER and BUILTIN.
  const bool is_for_host =
      std::ranges::none_of(more, [](const auto& macro) { return macro.first == "HELPER"; });
  std::string source = is_for_host ? "#ifdef __GNUC__\n"
                                     "#define BUILTIN(name) __builtin_##name\n"
                                     "#define HELPER static inline __attribute__((unused))\n"
                                     "#else\n"
                                     "#define BUILTIN(name) name\n"
                                     "#define HELPER static\n"
                                     "#endif\n"
                                   : "";
  std::string removal = "#undef BUILTIN\n#undef HELPER\n";
  for (const auto& [macro, value] : macros) {
    source += fmt::format("#define {} {}\n", macro, value);
    removal += fmt::format("#undef {}\n", macro.substr(0, macro.find('(')));
  }
  // Guards let several routines share a file.
  for (const ir::SourceFile* file : with_includes(c)) {
    source += fmt::format("#ifndef CT_ROUTINE_{0}_{1}\n#define CT_ROUTINE_{0}_{1}\n{2}#endif\n",
                          file->name, name_of(dtype), file->text);
  }
  return source + removal;
}

std::vector<const ir::SourceFile*> with_includes(const ir::SourceFile& file) {
  std::vector<const ir::SourceFile*> files;
  for (const ir::SourceFile* included : file.includes) {
    if (included == nullptr) break;
    for (const ir::SourceFile* each : with_includes(*included)) {
      if (!ir::contains(files, each)) files.push_back(each);
    }
  }
  return ir::joined(std::move(files), {&file});
}

ir::Arrays evaluate(const ir::Evaluation& evaluation) {
  const ir::Node& node = evaluation.node;
  const ir::Routine& routine = node.primitive->routine;
  const bool is_blocked = ir::value_of(blocked_flag(node), evaluation.sizes) != 0;
  const DType dtype = node.inputs[0].dtype();
  if (!is_blocked)
    return evaluate_with(routine.compiled(dtype), evaluation, scratch_bytes_of(node));
  return evaluate_with(routine.blocked->compiled(dtype), evaluation,
                       routine.blocked->scratch_bytes(node));
}

Shape numbers_of(const ir::Node& node) {
  Shape numbers;
  const auto add_sizes = [&](const std::vector<ir::Type>& types) {
    for (const ir::Type& type : types)
      numbers = ir::joined(std::move(numbers), ir::part(type.shape, batch_rank_of(node)));
  };
  add_sizes(ir::types_of(node.inputs));
  numbers.insert(numbers.end(), options_of(node).begin(), options_of(node).end());
  if (node.primitive->routine.written_for != nullptr) add_sizes(node.types);
  return numbers;
}

ir::Arrays evaluate_with(ir::RoutineFunction function, const ir::Evaluation& evaluation,
                         const Size& scratch_bytes) {
  const ir::Node& node = evaluation.node;
  const std::int64_t items = ir::value_of(
      ir::product(ir::part(node.inputs[0].shape(), 0, batch_rank_of(node))), evaluation.sizes);
  const auto numbers = ir::value_of(numbers_of(node), evaluation.sizes);
  const Array scratch = Array::empty(uint8, {ir::value_of(scratch_bytes, evaluation.sizes)});

  ir::Arrays results;
  for (const int index : ir::axis_range(static_cast<int>(node.types.size()))) {
    results.push_back(evaluation.result(index));
  }
  std::vector<const void*> in(evaluation.inputs.size());
  std::vector<void*> out(results.size());
  for (std::int64_t item = 0; item < items; ++item) {
    const auto address = [&](const Array& array) { return item_of(array, item, items); };
    std::ranges::transform(evaluation.inputs, in.begin(), address);
    std::ranges::transform(results, out.begin(), address);
    function(in.data(), out.data(), numbers.data(), scratch.data());
  }
  return results;
}

Tensors call(const ir::Primitive& routine, const Tensors& inputs, ir::Typed options) {
  if (ir::has_complex(inputs)) ir::refuse_complex();
  std::vector<ir::Type> types = routine.signature.result_types(inputs, options);
  if (types.empty())
    ir::fail<ShapeError>("{} cannot take {}", routine.name, ir::describe(inputs[0]));
  return ir::make_nodes(routine, inputs, {std::move(options)}, std::move(types));
}

Size scratch_bytes_of(const ir::Node& node) {
  const auto bytes = node.primitive->routine.scratch_bytes;
  return bytes != nullptr ? bytes(node) : 0;
}

Tensor widened(const Tensor& x) {
  return ir::convert(x, x.dtype() == bool_ ? uint8 : ir::working_type(x.dtype()));
}

}  // namespace croton::routines
