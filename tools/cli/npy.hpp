#pragma once

// NumPy's .npy format, for one array.

#include <string>

#include "croton/array.hpp"

namespace croton::cli {

/// Takes versions 1 to 3, in either order and endianness. Errors call the file `title`.
Array decode_npy(std::string_view bytes, const std::string& title);
/// NumPy has no bfloat16, so that is widened to float32.
std::string encode_npy(const Array& array);

}  // namespace croton::cli
