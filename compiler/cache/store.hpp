#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "host/library.hpp"
#include "toolchain/target.hpp"

namespace croton::compiler {

struct Loaded {
  std::shared_ptr<runtime::Library> library;
  bool cache_hit = false;
};

/// Whether code that was found may be used.
using Usable = std::function<bool(const runtime::Library&)>;

/// The compiled code for a graph: from memory, from disk, or by compiling what `make_source`
/// returns. `canonical_graph` must determine that source, options included. Trouble with the disk
/// cache is a warning; a failure to compile throws CompileError.
Loaded load_or_compile(std::string_view canonical_graph,
                       const std::function<std::string()>& make_source,
                       const Target& target = Target::current(), const Usable& is_usable = nullptr);

/// Text that is kept in the cache under a name. Empty if there is none, or it is damaged.
std::string load_note(std::string_view name);
void save_note(std::string_view name, std::string_view text);

}  // namespace croton::compiler
