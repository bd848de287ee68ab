#include "support/sections.hpp"

#include <algorithm>
#include <map>

#include "host/made_once.hpp"

namespace croton::codegen {
namespace {

struct File {
  std::string_view name, text;
};

// NOLINTNEXTLINE(modernize-avoid-c-arrays): the build decides how many there are.
constexpr File kFiles[] = {
#include "support_templates.inc"
};

std::vector<std::string_view> split(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = 0; end != std::string_view::npos;) {
    end = text.find(separator);
    parts.push_back(text.substr(0, end));
    if (end != std::string_view::npos) text.remove_prefix(end + separator.size());
  }
  return parts;
}

/// Sections of one name stay in the order of their file.
std::multimap<std::string_view, Section> read_sections() {
  std::multimap<std::string_view, Section> sections;
  for (const File& file : kFiles) {
    const auto parts = split(file.text, "\n//# ");
    for (std::size_t i = 1; i < parts.size(); ++i) {
      const std::size_t header_end = parts[i].find('\n');
      const auto header = split(parts[i].substr(0, header_end), " ");
      const Section section{header[1], header.size() > 2 ? header[2] : "",
                            parts[i].substr(header_end + 1)};
      for (const std::string_view name : split(header[0], ",")) sections.emplace(name, section);
    }
  }
  return sections;
}

bool covers(std::string_view types, DType dtype) {
  const bool integer = is_integer(dtype) || dtype == bool_;
  const bool real = dtype == float32 || dtype == float64;
  return std::ranges::any_of(split(types, ","), [&](std::string_view type) {
    if (type == "float") return real;
    if (type == "integer") return integer;
    if (type == "signed") return is_integer(dtype) && !is_unsigned(dtype);
    return type == "any" || type == "shared" || type == name_of(dtype);
  });
}

const Section* first_section(std::string_view name, DType dtype,
                             std::initializer_list<std::string_view> limits) {
  const auto& sections = runtime::made_once([] { return read_sections(); });
  for (auto [at, end] = sections.equal_range(name); at != end; ++at) {
    const Section& section = at->second;
    if (covers(section.types, dtype) && std::ranges::count(limits, section.limit) > 0)
      return &section;
  }
  return nullptr;
}

}  // namespace

const Section* find_section(std::string_view name, DType dtype, bool scalar) {
  return first_section(name, dtype, {"", "words", scalar ? "one" : ""});
}

const Section* find_cuda_section(std::string_view name, DType dtype) {
  return first_section(name, dtype, {"cuda"});
}

std::vector<std::string_view> lines_of(const Section& section, bool scalar) {
  std::vector<std::string_view> lines;
  int depth = 0;  // Of conditionals, counted from the one being resolved.
  bool keep = true;
  for (const std::string_view line : split(section.text, "\n")) {
    if (depth == 0 && scalar && line == "#if $N == 1") {
      depth = 1;
    } else if (depth == 1 && line.starts_with("#el")) {
      keep = false;
    } else if (depth == 1 && line == "#endif") {
      depth = 0;
      keep = true;
    } else {
      if (depth > 0 && line.starts_with("#if")) ++depth;
      if (depth > 0 && line == "#endif") --depth;
      if (keep) lines.push_back(line);
    }
  }
  return lines;
}

}  // namespace croton::codegen
