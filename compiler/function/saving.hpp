#pragma once

// Saving and loading for bindings, which have streams of their own and know of single results.

#include "croton/function.hpp"
#include "saved/saved.hpp"

namespace croton::compiler {

struct Restored {
  Function function;
  bool single;
};

std::string saved_bytes(const Function& function, bool single);
Restored load_from(const runtime::Source& source, const std::string& title,
                   const FunctionOptions& options);
Restored load_from(const std::string& path, const FunctionOptions& options);

runtime::Source source_of(std::istream& stream);

}  // namespace croton::compiler
