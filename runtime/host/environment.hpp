#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace croton::runtime {

/// An environment variable's value; empty when it is not set.
std::string environment(const char* name);

/// The number that `text` spells in decimal digits alone, if it does and it fits.
std::optional<std::uint64_t> parse_count(std::string_view text);

/// Prints a warning on standard error, unless this process has printed the same one before.
void warn_once(const std::string& message);

}  // namespace croton::runtime
