#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace croton::compiler {

/// The cache's folder as the environment now gives it; empty for a user with no home.
std::string cache_directory();

/// The cache's limit in bytes as the environment now gives it. Throws Error for a bad value.
std::int64_t cache_limit();

/// The bytes in a size such as "4096", "64K", "500M" or "2G", if it is one.
std::optional<std::int64_t> parse_size(std::string_view text);

}  // namespace croton::compiler
