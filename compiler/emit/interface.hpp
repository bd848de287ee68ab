#pragma once

// What a C caller sees of a program.

#include "croton/function.hpp"
#include "program/program.hpp"

namespace croton::emit {

/// A parameter of an entry point, or a member of the state.
struct Variable {
  /// "const float *" or "int64_t ": what goes before the name.
  std::string type;
  /// In the header.
  std::string name;
  /// In the source, which holds none of the user's names for parameters.
  std::string local;
  /// Its line of the header's documentation.
  std::string note;
};
using Variables = std::vector<Variable>;

struct Interface {
  Interface(const ir::Program& program, const std::vector<std::string>& output_names,
            const EmitOptions& options);

  bool is_cuda() const { return options.target == "cuda"; }
  /// Inputs, state, outputs with their shapes, and sizes, with the weights in front if separate.
  Variables arguments() const;
  /// The name of an entry point that reads the weights.
  std::string entry(const std::string& suffix) const;
  /// "DIGITS_SELF_TEST" for "SELF_TEST".
  std::string macro(const std::string& suffix) const;
  /// A C expression of the sizes in the array `n`.
  std::string expression(const Size& size) const;
  /// For the header's comments.
  std::string describe(const Size& size) const;
  std::string describe(const Tensor& tensor) const;

  const ir::Program& program;
  const EmitOptions& options;
  const std::string& name;
  /// Empty unless the weights are separate.
  Variables weights;
  Variables inputs;
  /// Of the state, one per updated shared value.
  Variables members;
  /// As the program orders them: the outputs, then the shapes of those that depend on data.
  Variables results;
  Variables sizes;
  /// Indices into `results`, in the order of the parameters.
  std::vector<std::size_t> result_order;
};

/// The header and the source, as they grow.
struct Code {
  /// Declares a function in the header, and defines it in the source.
  void add_function(const std::string& comment, const std::string& result, const std::string& name,
                    const Variables& parameters, const std::string& body);

  std::string header;
  std::string source;
};

/// "float", or "uint8_t" for bool.
std::string c_type(DType dtype);
/// One with the same name in the header and the source.
Variable variable(const std::string& type, const std::string& name, const std::string& note = "");
/// "const float *x, int64_t n", or "void".
std::string parameter_list(const Variables& variables, std::string Variable::* name);
std::vector<std::string> locals_of(const Variables& variables);

}  // namespace croton::emit
