#pragma once

// The elements that follow the header of a .npy or an IDX file.

#include <optional>

#include "croton/array.hpp"
#include "host/files.hpp"

namespace croton::data {

/// What a header says. Errors call the file `title`.
struct Elements {
  std::string title;
  DType dtype = float64;
  std::vector<std::int64_t> shape;
  bool big_endian = false;
  bool fortran_order = false;

  /// Throws FormatError for a shape beyond the limits, or for more than the file can still hold.
  std::int64_t checked_bytes(std::optional<std::int64_t> available) const;
  /// Whether an Array can use these bytes where they lie.
  bool are_native(std::string_view bytes) const;
  /// Allocates for the whole shape, so check that first.
  Array read(const runtime::Source& source) const;

  /// "its header promises uint8[2, 2]"
  std::string claim() const;
};

}  // namespace croton::data
