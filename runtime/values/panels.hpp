#pragma once

#include "croton/array.hpp"
#include "values/extents.hpp"

namespace croton::runtime {

/// The floats of an array in the order in which a matrix unit reads them:
/// [batch..., panels, depth..., columns within a panel]. Zeros fill the last panel.
struct Panels {
  /// Of a view [batch..., columns, depth...] that shows each element of the plain array once.
  Extents shape;
  Extents strides;
  std::int64_t column_axis = 0;
  std::int64_t width = 0;

  auto operator<=>(const Panels&) const = default;
  Array pack(const Array& plain) const;
  void unpack(const Array& packed, const Array& plain) const;
};

}  // namespace croton::runtime
