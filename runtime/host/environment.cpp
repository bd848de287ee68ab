#include "host/environment.hpp"

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <set>

#include "host/fork_safe_mutex.hpp"

namespace croton::runtime {

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::optional<std::uint64_t> parse_count(std::string_view text) {
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return count;
}

void warn_once(const std::string& message) {
  const std::scoped_lock lock(fork_safe_mutex<struct Warnings>());
  static auto& printed = *new std::set<std::string>;
  if (printed.insert(message).second) {
    std::fprintf(stderr, "croton: warning: %s\n", message.c_str());
  }
}

}  // namespace croton::runtime
