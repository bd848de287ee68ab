#include "data/csv/rows.hpp"

#include <csv.h>

#include <algorithm>
#include <memory>

namespace croton::data {
namespace {

constexpr std::size_t kMostCells = 1 << 20;

/// libcsv leaves no-break spaces, and any that are within the quotes.
std::string_view trimmed(std::string_view cell) {
  for (std::size_t before = 0; before != cell.size();) {
    before = cell.size();
    for (const std::string_view space : {" ", "\t", "\u00a0"}) {
      if (cell.starts_with(space)) cell.remove_prefix(space.size());
      if (cell.ends_with(space)) cell.remove_suffix(space.size());
    }
  }
  return cell;
}

class Splitter {
 public:
  explicit Splitter(char separator) : separator_(separator) {
    csv_init(&parser_, kOptions);
    csv_set_delim(&parser_, separator);
    csv_set_blk_size(&parser_, 1 << 20);  // Its buffer grows by this much at a time.
    // libcsv takes one separator, so a tab poses as a line end, which `end_row` then ignores.
    if (separator == ' ')
      csv_set_term_func(&parser_, [](unsigned char c) -> int { return c == '\t' || c == '\n'; });
  }

  Row& take_row(Lines& lines) {
    row_.cells.clear();
    row_.fault = nullptr;
    row_.line = lines.next_number;
    const std::string_view first = lines.take();
    row_.text = trimmed(first);
    has_ended_ = false;
    parse_line(first);
    while (!has_ended_ && !lines.rest.empty()) parse_line(lines.take());
    if (!has_ended_) {
      csv_fini(&parser_, add_cell, nullptr, this);
      row_.fault = "a quote is never closed";
    }
    row_.below = lines;
    return row_;
  }

 private:
  static constexpr int kOptions = CSV_REPALL_NL | CSV_EMPTY_IS_NULL;

  static void add_cell(void* text, std::size_t size, void* splitter) {
    Splitter& self = *static_cast<Splitter*>(splitter);
    if (text == nullptr && self.separator_ == ' ') return;
    if (self.row_.cells.size() < kMostCells) {
      self.row_.cells.emplace_back(trimmed({static_cast<char*>(text), size}));
    } else {
      self.row_.fault = "the row has more than the limit of 1048576 cells";
    }
  }

  static void end_row(int end, void* splitter) {
    static_cast<Splitter*>(splitter)->has_ended_ = end == '\n';
  }

  /// Gives what is left of the text where libcsv stops at a misplaced quote.
  std::string_view parse(std::string_view text, int options) {
    csv_set_opts(&parser_, options);
    text.remove_prefix(csv_parse(&parser_, text.data(), text.size(), add_cell, end_row, this));
    if (csv_error(&parser_) == CSV_ENOMEM) throw std::bad_alloc();
    return text;
  }

  /// Only the strict mode notices `"4"5`, but it also stops at the harmless quote of `5" disk`.
  void parse_line(std::string_view line) {
    while (!(line = parse(line, kOptions | CSV_STRICT)).empty()) {
      if (line.starts_with('"')) {
        parse("\"", kOptions);
        line.remove_prefix(1);
      } else {
        row_.fault = "there is text after a closing quote";
        line.remove_prefix(std::min(line.find(separator_), line.size()));
      }
    }
    parse("\n", kOptions);
  }

  char separator_;
  csv_parser parser_{};
  std::unique_ptr<csv_parser, void (*)(csv_parser*)> cleanup_{&parser_, csv_free};
  Row row_;
  bool has_ended_ = false;
};

}  // namespace

std::string shown(std::string_view cell) {
  constexpr std::size_t kLongest = 40;
  std::string text(cell.substr(0, kLongest));
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, ' ');
  return fmt::format("'{}{}'", text, cell.size() > kLongest ? "..." : "");
}

std::string_view Lines::take() {
  const auto is_line_end = [](char c) { return c == '\n' || c == '\r'; };
  const std::string_view line(rest.begin(), std::ranges::find_if(rest, is_line_end));
  rest.remove_prefix(line.size());
  if (!rest.empty()) rest.remove_prefix(rest.starts_with("\r\n") ? 2 : 1);
  ++next_number;
  return line;
}

std::size_t Row::extent() const {
  std::size_t count = cells.size();
  while (count > 0 && cells[count - 1].empty()) --count;
  return count;
}

bool Row::is_comment() const {
  const std::string_view cell = cells[0];
  return cell == "#" || cell.starts_with("# ") || cell.starts_with("#\t") || cell.starts_with("##");
}

void split_rows(Lines lines, char separator, const std::function<bool(Row&)>& visit) {
  Splitter splitter(separator);
  while (!lines.rest.empty()) {
    Row& row = splitter.take_row(lines);
    if (!row.cells.empty() && !visit(row)) return;
  }
}

}  // namespace croton::data
