#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "croton/dtype.hpp"

namespace croton {

/// The number of a CUDA device, or this.
inline constexpr int kHostMemory = -1;

/// Dense, row-major, naturally aligned elements that someone else keeps alive.
struct ArrayView {
  DType dtype = float64;
  std::span<const std::int64_t> shape;
  const void* data = nullptr;
  int device = kHostMemory;
};

/// Dense row-major elements, on the host or on a GPU. Copies of an Array share the elements.
class Array {
 public:
  Array() = default;

  static Array empty(DType dtype, std::vector<std::int64_t> shape);
  static Array zeros(DType dtype, std::vector<std::int64_t> shape);
  /// Wraps memory without copying. `owner` keeps it alive; without one, the caller must.
  static Array borrow(DType dtype, std::vector<std::int64_t> shape, void* data,
                      std::shared_ptr<void> owner = nullptr, int device = kHostMemory);
  static Array copy_of(ArrayView view);
  /// Copies memory of any alignment whose `strides` are in bytes.
  static Array copy_of(ArrayView view, std::span<const std::int64_t> strides);

  /// Copies `values` into a vector.
  template <class T>
  static Array from(const std::vector<T>& values) {
    Array array = empty(dtype_of<T>(), {static_cast<std::int64_t>(values.size())});
    std::copy(values.begin(), values.end(), array.values<T>().begin());
    return array;
  }
  template <class T>
  static Array from(const std::vector<T>& values, std::vector<std::int64_t> shape) {
    return from(values).reshape(std::move(shape));
  }
  template <class T>
  static Array scalar(T value) {
    return from(std::vector<T>{value}, {});
  }

  DType dtype() const { return dtype_; }
  const std::vector<std::int64_t>& shape() const { return shape_; }
  int ndim() const { return static_cast<int>(shape_.size()); }
  std::int64_t size() const { return size_; }
  std::size_t nbytes() const { return static_cast<std::size_t>(size_) * itemsize(dtype_); }
  void* data() const { return data_; }
  ArrayView view() const { return {dtype_, shape_, data_, device_}; }
  /// "cpu" or "cuda:N".
  std::string device() const;
  /// The array on "cpu", "cuda" or "cuda:N": itself if it is there already, else a copy.
  Array to(std::string_view device) const;

  /// The elements. Throws DTypeError unless T is their type, and DeviceError if they are on a GPU.
  template <class T>
  std::span<T> values() const {
    require_dtype(dtype_of<std::remove_const_t<T>>());
    return {static_cast<T*>(data_), static_cast<std::size_t>(size_)};
  }

  Array copy() const { return copy_of(view()); }
  /// A converted copy. Floats that an integer type cannot hold saturate, and NaN becomes 0.
  Array astype(DType dtype) const;
  /// The same elements under another shape.
  Array reshape(std::vector<std::int64_t> shape) const;

 private:
  void require_dtype(DType wanted) const;

  DType dtype_ = float64;
  std::vector<std::int64_t> shape_;
  std::int64_t size_ = 0;
  void* data_ = nullptr;
  int device_ = kHostMemory;
  std::shared_ptr<void> owner_;
};

}  // namespace croton
