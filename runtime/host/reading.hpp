#pragma once

// What the readers of files share. docs/limits.md states their limits.

#include <optional>

#include "host/files.hpp"

namespace croton::runtime {

/// Of an array in a file, as in NumPy.
inline constexpr std::size_t kMostStoredAxes = 64;
/// Of a tensor within a graph from a file, where windows and derivatives have added some.
inline constexpr std::size_t kMostComputedAxes = 256;

/// Empty for a pipe, a device or a file that is not there.
std::optional<std::int64_t> length_of(const std::string& path);

/// Someone else keeps the bytes alive.
Source source_of(std::string_view bytes);

/// Whether the source had all `length` bytes.
bool read_exactly(const Source& source, void* to, std::size_t length);

}  // namespace croton::runtime
