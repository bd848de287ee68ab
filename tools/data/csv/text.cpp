#include "data/csv/text.hpp"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "data/csv/rows.hpp"
#include "data/unzipped.hpp"

namespace croton::data {

std::string read_text(const std::string& path, const CsvOptions& options) {
  std::string bytes = read_unzipped(path, options.max_bytes);
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\xd0\xcf\x11\xe0"))
    throw FormatError(fmt::format("'{}' is a workbook or an archive: save the sheet as CSV", path));

  std::string text;
  text.reserve(bytes.size());
  iconv_t converter = iconv_open("UTF-8", options.encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    throw Error(fmt::format("read_csv: `iconv -l` lists no encoding {}", shown(options.encoding)));
  const std::unique_ptr<void, int (*)(iconv_t)> closer(converter, iconv_close);
  char* from = bytes.data();
  std::size_t left = bytes.size();
  for (bool goes_on = true; goes_on;) {
    std::array<char, 1 << 16> chunk;
    char* to = chunk.data();
    std::size_t room = chunk.size();
    goes_on = iconv(converter, &from, &left, &to, &room) == SIZE_MAX && errno == E2BIG;
    text.append(chunk.data(), to);
  }

  if (const std::size_t nul = text.find('\0'); left > 0 || nul != std::string::npos) {
    refuse_line(path, 1 + std::ranges::count(std::string_view(text).substr(0, nul), '\n'),
                "there is {}, so this is not {} text: give encoding=, such as \"cp1252\" for "
                "Excel's CSV in Western Europe and America, or \"utf-16\" for its Unicode text",
                nul != std::string::npos ? "a NUL byte" : "an invalid byte", options.encoding);
  }
  constexpr std::string_view kByteOrderMark = "\ufeff";
  std::string_view unmarked = text;
  while (unmarked.starts_with(kByteOrderMark)) unmarked.remove_prefix(kByteOrderMark.size());
  text.erase(0, text.size() - unmarked.size());
  if (text.ends_with('\x1a')) text.pop_back();  // The end of a file, for DOS.
  return text;
}

}  // namespace croton::data
