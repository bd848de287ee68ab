// The calling convention of CasADi's generated code: column-major matrices of doubles.

#include "c/text.hpp"
#include "emit/parts.hpp"
#include "ir/build.hpp"

namespace croton::emit {
namespace {

constexpr const char* kPreface = R"(
/* For CasADi's external("{0}", library). For acados, compile with -Dcasadi_int=int. */
#ifndef casadi_int
#define casadi_int long long int
#endif
)";

void require_expressible(const Interface& interface, const Tensors& arrays) {
  const auto refuse = [](const std::string& reason) {
    ir::fail<Error>("CasADi's calling convention {}", reason);
  };
  if (!interface.members.empty())
    refuse("has no state, but the function updates shared values or draws random numbers");
  if (!interface.program.rooms.empty()) refuse("needs a bound on every size that depends on data");
  if (!interface.weights.empty()) refuse("has no parameter for separate weights");
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const std::size_t inputs = interface.inputs.size();
    const std::string subject = fmt::format(
        "{} is {}", i < inputs ? ir::input_title(arrays, i) : fmt::format("output {}", i - inputs),
        interface.describe(arrays[i]));
    if (!ir::is_static(arrays[i].shape())) refuse("needs static sizes, but " + subject);
    if (arrays[i].ndim() > 2) refuse("allows two axes at most, but " + subject);
    if (runtime::is_half(arrays[i].dtype())) refuse("has no 16-bit floats, but " + subject);
  }
}

/// An input or output, with its place in CasADi's work array.
struct Matrix {
  Matrix(const Tensor& array, std::int64_t offset)
      : dtype(array.dtype()),
        rows(array.ndim() > 0 ? array.shape()[0].value() : 1),
        columns(array.ndim() > 1 ? array.shape()[1].value() : 1),
        staged(fmt::format("(({} *)(void *)(w + {}))", c_type(dtype), offset)) {}

  /// Whether the kernels can use CasADi's own memory.
  bool is_direct() const { return dtype == float64 && (rows == 1 || columns == 1); }
  /// The element of `staged` that is number i by columns.
  std::string element() const {
    if (rows <= 1 || columns <= 1) return staged + "[i]";
    return fmt::format("{0}[i % {1} * {2} + i / {1}]", staged, rows, columns);
  }
  std::string loop(const std::string& body) const {
    return fmt::format("for (int64_t i = 0; i < {}; ++i) {{\n{}}}\n", rows * columns, body);
  }

  DType dtype;
  std::int64_t rows;
  std::int64_t columns;
  std::string staged;
};

/// A null argument stands for zeros.
std::string read_input(const Matrix& input, const std::string& given) {
  if (input.is_direct())
    return fmt::format("if (!{}) {}", given, input.loop(input.element() + " = 0;\n"));
  std::string body = fmt::format("const double value = {0} ? {0}[i] : 0;\n", given);
  if (is_integer(input.dtype)) {
    const bool is_signed = !is_unsigned(input.dtype);
    const std::size_t bits = 8 * itemsize(input.dtype) - (is_signed ? 1 : 0);
    body += fmt::format(
        "if (!(value >= {} && value < ldexp(1, {}) && value == floor(value))) return 3;\n",
        is_signed ? fmt::format("-ldexp(1, {})", bits) : "0", bits);
  }
  const std::string value =
      input.dtype == bool_ ? "value != 0" : fmt::format("({})value", c_type(input.dtype));
  return input.loop(fmt::format("{}{} = {};\n", body, input.element(), value));
}

std::string call_body(const std::vector<Matrix>& matrices, std::size_t inputs,
                      std::int64_t staged_doubles) {
  std::string before = "(void)arg, (void)res, (void)iw, (void)mem;\n";
  std::string after;
  std::string arguments;
  for (std::size_t i = 0; i < matrices.size(); ++i) {
    const Matrix& matrix = matrices[i];
    const std::string given =
        i < inputs ? fmt::format("arg[{}]", i) : fmt::format("res[{}]", i - inputs);
    arguments += matrix.is_direct() ? fmt::format("{0} ? {0} : {1}, ", given, matrix.staged)
                                    : matrix.staged + ", ";
    if (i < inputs) {
      before += read_input(matrix, given);
    } else if (!matrix.is_direct()) {
      after +=
          fmt::format("if ({}) {}", given,
                      matrix.loop(fmt::format("{}[i] = (double){};\n", given, matrix.element())));
    }
  }
  return fmt::format(
      "{}const int code = ct_call({}w + {}, NULL);\nif (code != 0) return code;\n{}return 0;\n",
      before, arguments, staged_doubles, after);
}

/// Dense, but in compressed-column form, which every version of CasADi and acados reads.
std::string define_sparsity(const Matrix& matrix, std::set<std::string>& defined, Code& code) {
  std::string name = fmt::format("ct_sparsity{}x{}", matrix.rows, matrix.columns);
  if (!defined.insert(name).second) return name;
  std::vector<std::int64_t> pattern{matrix.rows, matrix.columns};
  for (std::int64_t j = 0; j <= matrix.columns; ++j) pattern.push_back(j * matrix.rows);
  for (std::int64_t i = 0; i < matrix.rows * matrix.columns; ++i)
    pattern.push_back(i % matrix.rows);
  code.source += fmt::format("\nstatic const casadi_int {}[] = {{\n{}\n}};\n", name,
                             codegen::c_elements(Array::from(pattern)));
  return name;
}

std::string lookup(const std::vector<std::string>& values) {
  std::string body = "(void)i;\n";
  for (std::size_t i = 0; i < values.size(); ++i)
    body += fmt::format("if (i == {}) return {};\n", i, values[i]);
  return body + "return NULL;\n";
}

}  // namespace

void add_casadi(const Interface& interface, const codegen::Source& core, Code& code) {
  const ir::Program& program = interface.program;
  const Tensors arrays =
      ir::joined(program.declared, ir::part(program.graph.outputs, 0, program.outputs));
  require_expressible(interface, arrays);
  const std::string prefix = interface.name + "_casadi";
  code.header += fmt::format(kPreface, prefix);
  const auto add = [&](const char* result, const std::string& suffix, const Variables& parameters,
                       const std::string& body) {
    code.add_function("", result, prefix + suffix, parameters, body);
  };

  std::vector<Matrix> matrices;
  std::vector<std::string> patterns;
  std::set<std::string> defined;
  std::int64_t staged_doubles = 0;
  for (const Tensor& array : arrays) {
    patterns.push_back(
        define_sparsity(matrices.emplace_back(array, staged_doubles), defined, code));
    staged_doubles += array.size().value();
  }
  add("int ", "",
      {variable("const double **", "arg"), variable("double **", "res"),
       variable("casadi_int *", "iw"), variable("double *", "w"), variable("int ", "mem")},
      call_body(matrices, interface.inputs.size(), staged_doubles));

  const auto describe_side = [&](const std::string& side, const Variables& variables,
                                 std::size_t first) {
    std::vector<std::string> names;
    for (const Variable& variable : variables) names.push_back('"' + variable.name + '"');
    const Variables index{variable("casadi_int ", "i")};
    add("casadi_int ", "_n_" + side, {}, fmt::format("return {};\n", names.size()));
    add("const char *", "_name_" + side, index, lookup(names));
    add("const casadi_int *", "_sparsity_" + side, index,
        lookup(ir::part(patterns, first, first + names.size())));
  };
  describe_side("in", interface.inputs, 0);
  describe_side("out", interface.results, interface.inputs.size());

  const std::pair<const char*, std::size_t> work[] = {
      {"sz_arg", interface.inputs.size()},
      {"sz_res", interface.results.size()},
      {"sz_iw", 0},
      {"sz_w", staged_doubles + stated_workspace(interface, core, {}) / sizeof(double) + 1}};
  Variables counts;
  std::string body;
  for (const auto& [name, count] : work) {
    counts.push_back(variable("casadi_int *", name));
    body += fmt::format("if ({0}) *{0} = {1};\n", name, count);
  }
  add("int ", "_work", counts, body + "return 0;\n");
}

}  // namespace croton::emit
