#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace croton::runtime {

/// A shape whose sizes are all known.
using Extents = std::vector<std::int64_t>;

/// Throws ShapeError for a negative size, or for more elements than memory can address.
std::int64_t element_count(std::span<const std::int64_t> shape);
/// Row-major strides, in elements.
Extents dense_strides(std::span<const std::int64_t> shape);
/// "[2, 3]"
std::string describe(std::span<const std::int64_t> shape);

/// Walks the indices of a shape in row-major order.
class Odometer {
 public:
  explicit Odometer(std::span<const std::int64_t> shape);

  bool done() const { return position_ == count_; }
  void advance();
  const Extents& index() const { return index_; }
  std::int64_t position() const { return position_; }
  std::int64_t offset(std::span<const std::int64_t> strides) const;

 private:
  Extents shape_;
  Extents index_;
  std::int64_t count_;
  std::int64_t position_ = 0;
};

}  // namespace croton::runtime
