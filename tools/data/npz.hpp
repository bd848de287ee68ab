#pragma once

// NumPy's .npz format: a zip archive with a NAME.npy for each array.

#include <map>
#include <string>

#include "croton/data.hpp"

namespace croton::data {

using NamedArrays = std::map<std::string, Array>;

bool is_npz(std::string_view bytes);
/// Those of the arrays named in `wanted` that the archive holds. Errors call it `title`.
NamedArrays decode_npz(std::string_view bytes, const std::vector<std::string>& wanted,
                       const std::string& title,
                       std::int64_t max_inflated_bytes = kDefaultMaxBytes);
/// Needs one array at least.
std::string encode_npz(const NamedArrays& arrays);

}  // namespace croton::data
