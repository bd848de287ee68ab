#pragma once

// Saving and loading for bindings, which have streams of their own and know of single results.

#include "croton/function.hpp"
#include "saved/saved.hpp"

namespace croton::compiler {

struct Loaded {
  Function function;
  bool single;
};

std::string saved_bytes(const Function& function, bool single);
Loaded load_from(const saved::Source& source, const std::string& title, const LoadOptions& options);
Loaded load_from(const std::string& path, const LoadOptions& options);

}  // namespace croton::compiler
