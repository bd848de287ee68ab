#pragma once

// NumPy's .npy format, for one array. Errors call the file `title`.

#include "data/elements.hpp"

namespace croton::data {

struct NpyHeader {
  Elements elements;
  /// Where the elements begin.
  std::int64_t length = 0;
};

/// Takes versions 1 to 3, in either order and endianness, and leaves `source` at the elements.
NpyHeader read_npy_header(const runtime::Source& source, const std::string& title);
Array decode_npy(std::string_view bytes, const std::string& title);
/// NumPy has no bfloat16, so that is widened to float32.
std::string encode_npy(const Array& array);

}  // namespace croton::data
