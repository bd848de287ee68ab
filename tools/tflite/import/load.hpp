#pragma once

// Import, for the bindings and the fuzzer.

#include "croton/tflite.hpp"
#include "tflite/format/model.hpp"

namespace croton::tflite {

/// How many operators import may translate, beyond 16 for each of the model's.
inline constexpr std::int64_t kMostUnrolledOperators = 1 << 17;

Model read_model(const std::string& path);
Model model_in(std::string_view bytes);

/// The function takes the model's float weights as its storage.
Function import_model(const Model& model, const LoadOptions& options,
                      std::int64_t allowance = kMostUnrolledOperators);
std::map<std::string, Scale> scales_in(const Model& model);

/// Those that can be imported, for the manual.
std::vector<std::string> operator_names();

}  // namespace croton::tflite
