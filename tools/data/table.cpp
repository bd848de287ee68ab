#include "data/table.hpp"

#include <fmt/core.h>

#include <cstring>
#include <unordered_map>

#include "croton/data.hpp"
#include "croton/error.hpp"
#include "host/environment.hpp"
#include "values/extents.hpp"

namespace croton::data {
namespace {

std::string listed(const std::vector<std::string>& names) {
  constexpr std::size_t kMostShown = 12;
  std::string text;
  for (std::size_t i = 0; i < std::min(names.size(), kMostShown); ++i)
    text += fmt::format("{}'{}'", i > 0 ? ", " : "", names[i]);
  if (names.size() > kMostShown) text += fmt::format(" and {} more", names.size() - kMostShown);
  return text;
}

std::string_view without_label(std::string_view name) { return name.substr(0, name.find(':')); }

template <class Same>
FoundColumns matching(const std::vector<std::string>& names, const std::string& name,
                      const std::string& title, const Same& same) {
  std::vector<std::size_t> whole;
  std::vector<std::size_t> labelled;
  std::multimap<std::uint64_t, std::size_t> elements;
  const std::string prefix = name + "__";
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::string_view bare = without_label(names[i]);
    if (same(std::string_view(names[i]), name)) whole.push_back(i);
    if (same(bare, name)) labelled.push_back(i);
    if (!same(bare.substr(0, prefix.size()), prefix)) continue;
    if (const auto index = runtime::parse_count(bare.substr(prefix.size())))
      elements.emplace(*index, i);
  }
  FoundColumns found{whole.empty() ? labelled : whole};
  if (found.positions.size() > 1) {
    throw FormatError(fmt::format("{}: columns {} and {} are both named '{}'", title,
                                  found.positions[0] + 1, found.positions[1] + 1, name));
  }
  found.numbered = found.positions.empty();
  if (!found.numbered) return found;
  for (const auto& [index, position] : elements) {
    if (index != found.positions.size()) {
      throw FormatError(fmt::format("{}: there must be one column named '{}{}'", title, prefix,
                                    std::min<std::uint64_t>(index, found.positions.size())));
    }
    found.positions.push_back(position);
  }
  return found;
}

FoundColumns find_columns(const std::vector<std::string>& names, const std::string& name,
                          const std::string& title) {
  FoundColumns found = columns_named(names, name, title);
  if (!found.positions.empty()) return found;
  throw FormatError(
      fmt::format("{}: no column is named '{}': there are {}", title, name, listed(names)));
}

Array columns_of(const Array& matrix, const std::vector<std::size_t>& positions) {
  const std::int64_t rows = matrix.shape()[0];
  const std::size_t width = itemsize(matrix.dtype());
  Array result = Array::empty(matrix.dtype(), {rows, std::ssize(positions)});
  auto* to = static_cast<char*>(result.data());
  for (std::int64_t row = 0; row < rows; ++row) {
    const char* from = static_cast<const char*>(matrix.data()) + row * matrix.shape()[1] * width;
    for (const std::size_t position : positions) {
      std::memcpy(to, from + position * width, width);
      to += width;
    }
  }
  return result;
}

}  // namespace

bool same_but_for_case(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  return std::ranges::equal(a, b, {}, lower, lower);
}

FoundColumns columns_named(const std::vector<std::string>& names, const std::string& name,
                           const std::string& title) {
  FoundColumns found = matching(names, name, title, std::equal_to<>());
  return found.positions.empty() ? matching(names, name, title, same_but_for_case) : found;
}

std::vector<std::size_t> positions_of(const std::vector<std::string>& names,
                                      const std::vector<std::string>& wanted,
                                      const std::string& title) {
  if (wanted.empty()) return {};
  // A search per name would take quadratic time on a wide table.
  std::unordered_multimap<std::string_view, std::size_t> exact;
  for (std::size_t i = 0; i < names.size(); ++i) exact.emplace(names[i], i);
  std::vector<std::size_t> positions;
  for (const std::string& name : wanted) {
    if (exact.count(name) == 1) {
      positions.push_back(exact.find(name)->second);
    } else {
      std::ranges::copy(find_columns(names, name, title).positions, std::back_inserter(positions));
    }
  }
  return positions;
}

Table::Table(std::vector<std::string> names, Array values)
    : names_(std::move(names)), values_(std::move(values)) {
  if (values_.view().device != kHostMemory)
    throw DeviceError("Table: the values must be on the CPU");
  if (values_.ndim() != 2 || values_.shape()[1] != std::ssize(names_)) {
    throw ShapeError(fmt::format("Table: {} names do not fit values of shape {}", names_.size(),
                                 runtime::describe(values_.shape())));
  }
}

Array Table::operator[](const std::string& name) const {
  const FoundColumns found = find_columns(names_, name, "Table");
  const Array matrix = columns_of(values_, found.positions);
  return found.numbered ? matrix : matrix.reshape({matrix.size()});
}

Array Table::select(const std::vector<std::string>& names) const {
  return columns_of(values_, positions_of(names_, names, "Table"));
}

}  // namespace croton::data
