#include "cache/settings.hpp"

#include <cctype>

#include "croton/error.hpp"
#include "host/environment.hpp"

namespace croton::compiler {

using runtime::environment;

std::string cache_directory() {
  if (std::string chosen = environment("CROTON_CACHE_DIR"); !chosen.empty()) return chosen;
  // The XDG specification has relative paths ignored.
  if (const std::string base = environment("XDG_CACHE_HOME"); base.starts_with('/')) {
    return base + "/croton";
  }
  const std::string home = environment("HOME");
  return home.empty() ? "" : home + "/.cache/croton";
}

std::optional<std::int64_t> parse_size(std::string_view text) {
  if (text.empty()) return std::nullopt;
  const auto last = static_cast<char>(std::toupper(static_cast<unsigned char>(text.back())));
  std::size_t shift = 0;
  if (const std::size_t unit = std::string_view("KMG").find(last); unit != std::string_view::npos) {
    shift = 10 * (unit + 1);
    text.remove_suffix(1);
  }
  const auto count = runtime::parse_count(text);
  if (!count || *count > std::uint64_t{INT64_MAX} >> shift) return std::nullopt;
  return static_cast<std::int64_t>(*count << shift);
}

std::int64_t cache_limit() {
  const std::string text = environment("CROTON_CACHE_LIMIT");
  if (const auto limit = parse_size(text.empty() ? "1G" : text)) return *limit;
  throw Error("CROTON_CACHE_LIMIT is \"" + text +
              "\", but must be a whole number of bytes, or end in K, M or G as in 500M");
}

}  // namespace croton::compiler
