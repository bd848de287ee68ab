// CSV files. The last two bytes choose the options, and are 0 for the defaults.

#include <utility>

#include "croton/data.hpp"
#include "host/descriptor.hpp"
#include "target.hpp"

namespace croton::fuzz {
namespace {

data::CsvOptions options_for(unsigned choices) {
  const auto choose = [&](unsigned count) {
    return std::exchange(choices, choices / count) % count;
  };
  constexpr DType kTypes[] = {float64, float16, int64, uint64, int8, bool_};
  constexpr const char* kEncodings[] = {"utf-8", "utf-16", "cp1252"};
  data::CsvOptions options{.max_bytes = 1 << 20, .encoding = kEncodings[choose(3)]};
  options.dtype = kTypes[choose(std::size(kTypes))];
  if (const unsigned separator = choose(5))
    options.separator = std::string(1, ",;\t "[separator - 1]);
  if (const unsigned decimal = choose(3)) options.decimal = decimal == 1 ? "." : ",";
  if (const unsigned header = choose(3)) options.header = header == 1;
  if (const unsigned footer = choose(3)) options.skip_footer = footer - 1;
  if (choose(2) != 0) options.missing = 0;
  if (choose(2) != 0) options.names = {"a", "x__0", "#c"};
  if (choose(2) != 0) options.columns = {"x", "a"};
  options.skip_rows = choose(3);
  return options;
}

}  // namespace

void try_input(std::string_view bytes) {
  if (bytes.size() < 2) return;
  const auto byte = [&](int back) {
    return static_cast<unsigned char>(bytes[bytes.size() - back]);
  };
  const auto file = runtime::Descriptor::in_memory(bytes.substr(0, bytes.size() - 2));
  succeeds([&] {
    const data::Table table = data::read_csv(file.path(), options_for(byte(1) * 256U + byte(2)));
    expect(table.values().size() > 0, "a table has rows and columns");
    table.select({table.names().front(), table.names().back()});
  });
}

}  // namespace croton::fuzz
