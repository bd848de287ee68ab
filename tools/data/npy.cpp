#include "data/npy.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cstring>
#include <optional>
#include <utility>

#include "croton/error.hpp"
#include "host/reading.hpp"
#include "values/extents.hpp"

namespace croton::data {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
/// All that version 1 can hold. NumPy itself reads 10,000 bytes.
constexpr std::size_t kLongestHeader = UINT16_MAX;

[[noreturn]] void refuse(const std::string& title, const std::string& fault) {
  throw FormatError(title + " " + fault);
}

/// "f4" for float32.
std::string code_of(DType dtype) {
  const char kind = dtype == bool_ ? 'b' : name_of(dtype)[0];
  return fmt::format("{}{}", kind, itemsize(dtype));
}

struct Layout {
  std::optional<std::string_view> descr;
  std::optional<bool> fortran_order;
  std::optional<runtime::Extents> shape;
};

/// The header is a Python literal: {'descr': '<f8', 'fortran_order': False, 'shape': (2, 3), }
class HeaderParser {
 public:
  HeaderParser(std::string_view text, const std::string& title) : rest_(text), title_(title) {}

  Layout parse() {
    Layout layout;
    items("{", "}", [&] {
      const std::string_view key = quoted();
      expect(take(":"));
      if (key == "descr") {
        if (take("[")) refuse(title_, "holds records: save each field as an array of its own");
        layout.descr = quoted();
      } else if (key == "fortran_order") {
        layout.fortran_order = take("True");
        expect(*layout.fortran_order || take("False"));
      } else {
        expect(key == "shape");
        runtime::Extents& shape = layout.shape.emplace();
        items("(", ")", [&] { shape.push_back(size()); });
      }
    });
    return layout;
  }

 private:
  void expect(bool holds) const {
    if (!holds) refuse(title_, "is damaged: its header is ill-formed");
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool take(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  template <class ReadItem>
  void items(std::string_view open, std::string_view close, const ReadItem& read_item) {
    expect(take(open));
    while (!take(close)) {
      read_item();
      if (!take(",")) return expect(take(close));
    }
  }

  std::string_view quoted() {
    const char quote = take("'") ? '\'' : '"';
    expect(quote == '\'' || take("\""));
    const std::size_t end = rest_.find(quote);
    expect(end != std::string_view::npos);
    return std::exchange(rest_, rest_.substr(end + 1)).substr(0, end);
  }

  std::int64_t size() {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    expect(error == std::errc() && value >= 0);
    rest_ = {end, rest_.end()};
    take("L");  // As Python 2 wrote them.
    return value;
  }

  std::string_view rest_;
  const std::string& title_;
};

DType dtype_of_descr(std::string_view descr, const std::string& title) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  if (code.starts_with('O')) refuse(title, "holds Python objects: save an array of numbers");
  for (const DType dtype : {bool_, int8, int16, int32, int64, uint8, uint16, uint32, uint64,
                            float16, float32, float64, complex64, complex128}) {
    if (code == code_of(dtype)) return dtype;
  }
  refuse(title, fmt::format("holds the type '{:.40}', not bools, integers or floats of up to 64 "
                            "bits, or pairs of floats",
                            descr));
}

}  // namespace

NpyHeader read_npy_header(const runtime::Source& source, const std::string& title) {
  std::int64_t position = 0;
  const auto take = [&](std::size_t length) {
    std::string bytes = runtime::read_up_to(source, length);
    if (position == 0 && !kMagic.starts_with(bytes)) refuse(title, "is not a NumPy file");
    if (bytes.size() < length) refuse(title, "is truncated");
    position += std::ssize(bytes);
    return bytes;
  };
  take(kMagic.size());
  const int version = static_cast<unsigned char>(take(2)[0]);
  if (version < 1 || version > 3)
    refuse(title, fmt::format("has .npy version {}, not 1, 2 or 3", version));
  const std::string length_bytes = take(version == 1 ? 2 : 4);
  std::uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  if (length > kLongestHeader) {
    refuse(title,
           fmt::format("has a header of {} bytes, and the limit is {}", length, kLongestHeader));
  }

  const std::string text = take(length);
  const auto [descr, fortran_order, shape] = HeaderParser(text, title).parse();
  if (!descr || !fortran_order || !shape) refuse(title, "is damaged: its header is incomplete");
  return {{title, dtype_of_descr(*descr, title), *shape, descr->starts_with('>'), *fortran_order},
          position};
}

Array decode_npy(std::string_view bytes, const std::string& title) {
  const runtime::Source source = runtime::source_of(bytes);
  const NpyHeader header = read_npy_header(source, title);
  header.elements.checked_bytes(std::ssize(bytes) - header.length);
  return header.elements.read(source);
}

std::string encode_npy(const Array& array) {
  if (array.dtype() == bfloat16) return encode_npy(array.astype(float32));
  if (array.shape().size() > runtime::kMostStoredAxes) {
    throw ShapeError(fmt::format("an array has {} axes, and the limit of a .npy file is {}",
                                 array.ndim(), runtime::kMostStoredAxes));
  }
  std::string shape;
  for (const std::int64_t size : array.shape()) shape += fmt::format("{}, ", size);
  std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}), }}",
                                   code_of(array.dtype()), shape);
  constexpr std::size_t kAlignment = 64;
  constexpr std::size_t kBeforeHeader = 10;
  header.append(kAlignment - 1 - (kBeforeHeader + header.size()) % kAlignment, ' ') += '\n';
  std::string bytes(kMagic);
  bytes += {'\1', '\0', static_cast<char>(header.size()), static_cast<char>(header.size() >> 8U)};
  bytes += header;
  if (array.size() > 0) bytes.append(static_cast<const char*>(array.data()), array.nbytes());
  return bytes;
}

}  // namespace croton::data
