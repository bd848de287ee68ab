#pragma once

// NumPy's .npy format, for one array.

#include <string>

#include "croton/array.hpp"

namespace croton::data {

struct NpyContents {
  DType dtype = float64;
  std::vector<std::int64_t> shape;
  std::string_view elements;
  bool fortran_order = false;
  bool big_endian = false;

  /// Whether an Array can use the elements where they lie.
  bool is_native() const;
  Array copy() const;
};

/// Takes versions 1 to 3, in either order and endianness. Errors call the file `title`.
NpyContents parse_npy(std::string_view bytes, const std::string& title);
inline Array decode_npy(std::string_view bytes, const std::string& title) {
  return parse_npy(bytes, title).copy();
}
/// NumPy has no bfloat16, so that is widened to float32.
std::string encode_npy(const Array& array);

/// Puts elements that came from a file into this machine's byte order, and bools to 0 or 1.
void make_native(const Array& array, bool big_endian);

}  // namespace croton::data
