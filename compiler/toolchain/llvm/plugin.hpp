#pragma once

#include <atomic>
#include <string>
#include <string_view>
#include <vector>

#include "host/host.hpp"

/// The plug-in's one export. Compiles and links `source` with these extra options for Clang's
/// front end. `output` gets the shared object's bytes on success and the diagnostics on failure.
/// Fails soon after `is_abandoned` is set. Not thread-safe. The name changes whenever the signature
/// does.
extern "C" [[gnu::visibility("default")]] bool croton_llvm_compile_v1(
    const std::vector<std::string>& options, std::string_view source,
    const croton::runtime::Host& host, const std::atomic<bool>& is_abandoned, std::string& output);
