#include "ir/provenance.hpp"

#include <fmt/format.h>

#include "ir/node.hpp"
#include "values/text.hpp"

namespace croton::ir {

std::string operation_of(const Origin& origin) {
  return (origin.derivative ? "gradient of " : "") +
         runtime::printable(origin.operation != nullptr ? origin.operation : "copy");
}

std::string line_of(const Origin& origin) {
  if (origin.site.file == nullptr) return "";
  const std::string_view path = origin.site.file;
  return fmt::format("{}:{}", runtime::printable(path.substr(path.rfind('/') + 1)),
                     origin.site.line);
}

std::string describe(const std::vector<Origin>& origins) {
  constexpr std::size_t kMostListed = 6;
  std::vector<std::pair<std::string, std::vector<std::string>>> lines;
  bool is_cut = false;
  std::vector<const Origin*> seen;
  for (const Origin& origin : origins) {
    const auto is_same = [&](const Origin* other) {
      return other->operation == origin.operation && other->derivative == origin.derivative &&
             other->site.file == origin.site.file && other->site.line == origin.site.line;
    };
    if (std::ranges::any_of(seen, is_same)) continue;
    seen.push_back(&origin);
    const std::string line = line_of(origin);
    auto entry = std::ranges::find(lines, line, [](const auto& pair) { return pair.first; });
    if (entry == lines.end()) {
      is_cut = lines.size() == kMostListed;
      if (is_cut) break;
      entry = lines.insert(entry, {line, {}});
    }
    std::string operation = operation_of(origin);
    if (!contains(entry->second, operation)) entry->second.push_back(std::move(operation));
  }
  std::vector<std::string> parts;
  parts.reserve(lines.size());
  for (const auto& [line, operations] : lines) {
    parts.push_back(
        fmt::format("{}{}{}", fmt::join(operations, ", "), line.empty() ? "" : " at ", line));
  }
  return fmt::format("{}{}", fmt::join(parts, "; "), is_cut ? "; ..." : "");
}

}  // namespace croton::ir
