#pragma once

// Saving and loading for bindings, which have streams of their own.

#include "croton/function.hpp"
#include "saved/saved.hpp"

namespace croton::compiler {

std::string saved_bytes(const Function& function);
/// `shared` is for bytes that were written apart from their shared values.
Function load_from(const runtime::Source& source, const std::string& title,
                   const FunctionOptions& options, const Tensors& shared = {});
Function load_from(const std::string& path, const FunctionOptions& options);

runtime::Source source_of(std::istream& stream);

}  // namespace croton::compiler
