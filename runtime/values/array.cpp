#include "croton/array.hpp"

#include <fmt/core.h>

#include <cstring>

#include "croton/error.hpp"
#include "host/memory.hpp"
#include "values/extents.hpp"
#include "values/placement.hpp"

namespace croton {
namespace {

Array gather_through_host(const ArrayView& view, std::span<const std::int64_t> strides) {
  if (runtime::element_count(view.shape) == 0) return Array::copy_of(view);
  std::int64_t lowest = 0;
  auto end = static_cast<std::int64_t>(itemsize(view.dtype));
  for (std::size_t axis = 0; axis < strides.size(); ++axis)
    (strides[axis] < 0 ? lowest : end) += strides[axis] * (view.shape[axis] - 1);
  const Array covered = Array::empty(uint8, {end - lowest});
  runtime::copy_into(covered.view(), static_cast<const char*>(view.data) + lowest, view.device);
  const Array dense = Array::copy_of(
      {view.dtype, view.shape, static_cast<const char*>(covered.data()) - lowest}, strides);
  return runtime::copy_to(view.device, view.dtype, dense.view());
}

}  // namespace

Array Array::borrow(DType dtype, std::vector<std::int64_t> shape, void* data,
                    std::shared_ptr<void> owner, int device) {
  Array array;
  array.dtype_ = dtype;
  array.size_ = runtime::element_count(shape);
  array.shape_ = std::move(shape);
  array.data_ = data;
  array.device_ = device;
  array.owner_ = std::move(owner);
  return array;
}

Array Array::empty(DType dtype, std::vector<std::int64_t> shape) {
  Array array = borrow(dtype, std::move(shape), nullptr);
  array.owner_ = runtime::allocate(array.nbytes());
  array.data_ = array.owner_.get();
  return array;
}

Array Array::zeros(DType dtype, std::vector<std::int64_t> shape) {
  Array array = empty(dtype, std::move(shape));
  std::memset(array.data(), 0, array.nbytes());
  return array;
}

Array Array::copy_of(ArrayView view) { return runtime::copy_to(view.device, view.dtype, view); }

Array Array::copy_of(ArrayView view, std::span<const std::int64_t> strides) {
  if (view.device != kHostMemory) return gather_through_host(view, strides);
  Array array = empty(view.dtype, {view.shape.begin(), view.shape.end()});
  std::size_t rank = view.shape.size();
  auto run = static_cast<std::int64_t>(itemsize(view.dtype));
  for (; rank > 0 && strides[rank - 1] == run; --rank) run *= view.shape[rank - 1];
  if (array.size() == 0) return array;
  auto* to = static_cast<char*>(array.data());
  for (runtime::Odometer at(view.shape.first(rank)); !at.done(); at.advance(), to += run) {
    std::memcpy(to, static_cast<const char*>(view.data) + at.offset(strides), run);
  }
  return array;
}

Array Array::astype(DType dtype) const { return runtime::copy_to(device_, dtype, view()); }

std::string Array::device() const { return runtime::device_name(device_); }

Array Array::to(std::string_view device) const {
  const int wanted = runtime::parse_device(device);
  return wanted == device_ ? *this : runtime::copy_to(wanted, dtype_, view());
}

Array Array::reshape(std::vector<std::int64_t> shape) const {
  Array result = borrow(dtype_, std::move(shape), data_, owner_, device_);
  if (result.size_ != size_) {
    throw ShapeError(fmt::format("cannot reshape an array of shape {} to {}",
                                 runtime::describe(shape_), runtime::describe(result.shape_)));
  }
  return result;
}

void Array::require_dtype(DType wanted) const {
  if (device_ != kHostMemory) {
    throw DeviceError(
        fmt::format("the array is on {}: call to(\"cpu\") to read its elements", device()));
  }
  if (wanted != dtype_) {
    throw DTypeError(fmt::format("the array holds {}, not {}: convert it with astype",
                                 name_of(dtype_), name_of(wanted)));
  }
}

}  // namespace croton
