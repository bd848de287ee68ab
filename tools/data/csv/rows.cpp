#include "data/csv/rows.hpp"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>

#include "croton/error.hpp"

namespace croton::data {
namespace {

constexpr std::size_t kMostCells = 1 << 20;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::string_view kNoBreakSpace = "\xc2\xa0";

/// Empty if the bytes are not in that encoding.
std::optional<std::string> to_utf8(std::string& bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return std::nullopt;
  std::optional<std::string> text(std::in_place);
  std::array<char, 16384> chunk;
  char* from = bytes.data();
  for (std::size_t left = bytes.size(); left > 0 && text;) {
    char* to = chunk.data();
    std::size_t room = chunk.size();
    const bool invalid = iconv(converter, &from, &left, &to, &room) == SIZE_MAX && errno != E2BIG;
    text->append(chunk.data(), to);
    if (invalid) text.reset();
  }
  iconv_close(converter);
  return text;
}

bool is_line_end(char c) { return c == '\n' || c == '\r'; }

bool is_visible(char c) { return c > ' ' && c <= '~'; }

std::string_view trimmed(std::string_view cell) {
  for (std::size_t before = 0; !cell.empty() && before != cell.size();) {
    before = cell.size();
    if (is_visible(cell.front()) && is_visible(cell.back())) break;
    for (const std::string_view space :
         {std::string_view(" "), std::string_view("\t"), kNoBreakSpace}) {
      if (cell.starts_with(space)) cell.remove_prefix(space.size());
      if (cell.ends_with(space)) cell.remove_suffix(space.size());
    }
  }
  return cell;
}

}  // namespace

void refuse_line(const std::string& path, std::int64_t line, const std::string& fault) {
  throw FormatError(fmt::format("{}:{}: {}", path, line, fault));
}

std::string shown(std::string_view cell) {
  constexpr std::size_t kLongest = 40;
  std::string text(cell.substr(0, kLongest));
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, ' ');
  return fmt::format("'{}{}'", text, cell.size() > kLongest ? "..." : "");
}

std::string decoded(std::string bytes, const std::string& path) {
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\xd0\xcf\x11\xe0"))
    throw FormatError(fmt::format("'{}' is a workbook or an archive: save the sheet as CSV", path));
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    const bool wide = bytes.starts_with(std::string_view("\xff\xfe\0\0", 4));
    std::optional<std::string> text = to_utf8(bytes, wide ? "UTF-32" : "UTF-16");
    if (!text) throw FormatError(fmt::format("'{}' begins as UTF-16, but is damaged", path));
    bytes = *std::move(text);
  } else if (std::ranges::any_of(bytes, [](unsigned char c) { return c > 127; }) &&
             !to_utf8(bytes, "UTF-8")) {
    // A wrong guess spoils names alone: digits are the same in all such code pages.
    if (auto text = to_utf8(bytes, "WINDOWS-1252")) bytes = *std::move(text);
  }
  std::string_view unmarked = bytes;
  while (unmarked.starts_with(kByteOrderMark)) unmarked.remove_prefix(kByteOrderMark.size());
  bytes.erase(0, bytes.size() - unmarked.size());
  if (bytes.ends_with('\x1a')) bytes.pop_back();  // The end of a file, for DOS.
  if (const std::size_t at = bytes.find('\0'); at != std::string::npos) {
    refuse_line(path, 1 + std::count(bytes.data(), bytes.data() + at, '\n'),
                "there is a NUL byte, so this is not text: save it as UTF-8");
  }
  return bytes;
}

std::size_t Row::extent() const {
  std::size_t count = cells.size();
  while (count > 0 && cells[count - 1].empty()) --count;
  return count;
}

bool is_comment(const Row& row) {
  const std::string_view cell = row.cells[0];
  return cell == "#" || cell.starts_with("# ") || cell.starts_with("#\t") || cell.starts_with("##");
}

void RowReader::take_line_end() {
  rest_.remove_prefix(std::min<std::size_t>(rest_.starts_with("\r\n") ? 2 : 1, rest_.size()));
  ++line_;
}

std::string_view RowReader::take_line() {
  const std::string_view line(rest_.begin(), std::ranges::find_if(rest_, is_line_end));
  rest_.remove_prefix(line.size());
  take_line_end();
  return line;
}

std::string_view RowReader::take_quoted(Row& row) {
  std::size_t end = rest_.find('"', 1);
  while (end != std::string_view::npos && rest_.substr(end).starts_with("\"\""))
    end = rest_.find('"', end + 2);
  if (end == std::string_view::npos) {
    row.fault = "a quote is never closed";
    end = rest_.size();
  }
  const std::string_view cell = rest_.substr(1, end - 1);
  for (std::size_t i = 0; i < cell.size(); ++i)
    line_ += is_line_end(cell[i]) && !cell.substr(i).starts_with("\r\n") ? 1 : 0;
  rest_.remove_prefix(std::min(end + 1, rest_.size()));
  return cell;
}

void RowReader::read_any(char separator, Row& row) {
  row.cells.clear();
  row.line = line_;
  row.fault = nullptr;
  const auto ends_cell = [separator](char c) {
    return c == separator || is_line_end(c) || (separator == ' ' && c == '\t');
  };
  while (true) {
    while (rest_.starts_with(' ') || (rest_.starts_with('\t') && separator != '\t'))
      rest_.remove_prefix(1);
    const bool quoted = rest_.starts_with('"');
    const std::string_view within = quoted ? take_quoted(row) : "";
    const std::string_view bare(rest_.begin(), std::ranges::find_if(rest_, ends_cell));
    rest_.remove_prefix(bare.size());
    if (quoted && !trimmed(bare).empty()) row.fault = "there is text after a closing quote";
    if (row.cells.size() < kMostCells) {
      row.cells.push_back(trimmed(quoted ? within : bare));
    } else {
      row.fault = "the row has more than the limit of 1048576 cells";
    }
    if (rest_.empty() || is_line_end(rest_.front())) return take_line_end();
    rest_.remove_prefix(1);
  }
}

bool RowReader::read(char separator, Row& row, std::size_t empty_width) {
  while (!at_end()) {
    const bool is_quoted = rest_.starts_with('"');
    read_any(separator, row);
    if (row.extent() > 0 || row.fault != nullptr) return true;
    if (row.cells.size() >= empty_width && (empty_width > 1 || is_quoted)) return true;
  }
  return false;
}

}  // namespace croton::data
