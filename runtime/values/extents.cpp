#include "values/extents.hpp"

#include <algorithm>
#include <numeric>

#include "croton/error.hpp"

namespace croton::runtime {

std::int64_t element_count(std::span<const std::int64_t> shape) {
  constexpr std::int64_t kMostElements = std::int64_t{1} << 59;
  std::int64_t count = 1;
  bool empty = false;
  for (const std::int64_t size : shape) {
    if (size < 0) throw ShapeError("the shape " + describe(shape) + " has a negative size");
    empty = empty || size == 0;
    if (__builtin_mul_overflow(count, std::max<std::int64_t>(size, 1), &count) ||
        count > kMostElements) {
      throw ShapeError("the shape " + describe(shape) + " has too many elements");
    }
  }
  return empty ? 0 : count;
}

Extents dense_strides(std::span<const std::int64_t> shape) {
  Extents strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

std::string describe(std::span<const std::int64_t> shape) {
  std::string text = "[";
  for (const std::int64_t size : shape) {
    text.append(text.size() > 1 ? ", " : "").append(std::to_string(size));
  }
  return text + "]";
}

Odometer::Odometer(std::span<const std::int64_t> shape)
    : shape_(shape.begin(), shape.end()), index_(shape.size()), count_(element_count(shape)) {}

void Odometer::advance() {
  ++position_;
  for (std::size_t axis = shape_.size(); axis-- > 0 && ++index_[axis] == shape_[axis];) {
    index_[axis] = 0;
  }
}

std::int64_t Odometer::offset(std::span<const std::int64_t> strides) const {
  return std::inner_product(index_.begin(), index_.end(), strides.begin(), std::int64_t{0});
}

}  // namespace croton::runtime
