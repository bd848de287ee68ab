#pragma once

// Import, for the bindings and the backend.

#include "croton/onnx.hpp"
#include "format/model.hpp"

namespace croton::onnx {

Model read_model(const std::string& path);
Model read_model(const runtime::Source& source);

/// The function takes the model's float initialisers as its storage.
Function import_model(const Model& model, const LoadOptions& options);

/// What an input or output holds, where it is no count of a sequence's tensors.
inline constexpr std::int64_t kOneTensor = -1;

/// The argument for one input: a tensor, a sequence, or no array for an empty optional.
struct Given {
  std::vector<Array> arrays;
  bool is_sequence = false;
};

/// A function for arguments of one layout, with sequences spread into their tensors.
struct Specialized {
  Function function;
  /// The inputs whose values decide a shape or an attribute. They are constants of the function.
  Names fixed;
  /// Per output: the length of a sequence, kOneTensor, or nothing for an empty optional.
  std::vector<std::optional<std::int64_t>> outputs;
};
/// The function takes the arrays of the other inputs, in the model's order. It may not draw.
Specialized specialize(const Model& model, const std::map<std::string, Given>& arguments,
                       Mode mode);

/// The manual's table of operators, in Markdown.
std::string operator_table();

}  // namespace croton::onnx
