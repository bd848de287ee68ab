#define CROTON_DEFINE_NUMPY_API
#include "arrays.hpp"

#include <nanobind/ndarray.h>

#include <cfloat>
#include <cmath>

#include "bind.hpp"
#include "gpu/device.hpp"
#include "ir/origin.hpp"
#include "numpy.hpp"
#include "values/placement.hpp"

namespace croton::python {
namespace {

constinit const Imported kConvertExactly("croton._arrays", "convert_exactly");

nb::dlpack::dtype dlpack_type(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = is_unsigned(dtype) ? Code::UInt : Code::Int;
  if (is_floating(dtype)) code = dtype == bfloat16 ? Code::Bfloat : Code::Float;
  if (is_complex(dtype)) code = Code::Complex;
  if (dtype == bool_) code = Code::Bool;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(itemsize(dtype) * 8), 1};
}

std::optional<DType> dtype_of(nb::dlpack::dtype type) {
  for (std::size_t i = 0; i < kNumpyTypes.size(); ++i) {
    if (dlpack_type(static_cast<DType>(i)) == type) return static_cast<DType>(i);
  }
  return std::nullopt;
}

/// Where a DLPack producer's elements are.
int device_of(const Argument& argument) {
  if (PyCapsule_CheckExact(argument.value.ptr()) ||
      !nb::hasattr(argument.value, "__dlpack_device__"))
    return kHostMemory;
  const nb::object where = argument.value.attr("__dlpack_device__")();
  const auto [type, number] = argument.part(where).as<std::pair<int, int>>();
  if (type == nb::device::cpu::value || type == nb::device::cuda_host::value) return kHostMemory;
  if (type == nb::device::cuda::value || type == nb::device::cuda_managed::value) return number;
  ir::fail_at<DeviceError>({python_site(), argument.operation},
                           "the array is on another device: move it to the CPU or a CUDA GPU");
}

/// Elements that are not dense are copied, or else refused.
Array from_dlpack(const Argument& argument, bool may_copy = true) {
  const int device = device_of(argument);
  nb::object source = nb::borrow(argument.value);
  if (device != kHostMemory) {
    // The producer makes this stream wait for its own work.
    runtime::gpu::Device& gpu = runtime::gpu::Device::get(device);
    const auto stream = reinterpret_cast<std::uintptr_t>(gpu.inbox());
    source = source.attr("__dlpack__")(nb::arg("stream") = stream);
    const WithoutGil unlocked;
    gpu.follow_inbox();
  }
  const auto tensor = std::make_shared<nb::ndarray<nb::ro>>();
  if (!nb::try_cast(source, *tensor, false)) argument.refuse("an array that DLPack can share");
  const int type = tensor->device_type();
  if (device == kHostMemory && type != nb::device::cpu::value &&
      type != nb::device::cuda_host::value)
    argument.refuse("an array whose __dlpack_device__ tells where it is");
  const std::optional<DType> dtype = dtype_of(tensor->dtype());
  if (!dtype) argument.refuse("an array of bools, integers, floats or complex numbers");

  const auto item = static_cast<std::int64_t>(itemsize(*dtype));
  const std::vector shape(tensor->shape_ptr(), tensor->shape_ptr() + tensor->ndim());
  std::vector<std::int64_t> strides(shape.size());
  bool dense = reinterpret_cast<std::uintptr_t>(tensor->data()) % item == 0;
  std::int64_t run = item;
  for (std::size_t axis = shape.size(); axis-- > 0; run *= shape[axis]) {
    strides[axis] = tensor->stride(axis) * item;
    dense = dense && (strides[axis] == run || shape[axis] == 1);
  }
  if (dense) return Array::borrow(*dtype, shape, const_cast<void*>(tensor->data()), tensor, device);
  if (!may_copy) argument.refuse("a dense array");
  return Array::copy_of({*dtype, shape, tensor->data(), device}, strides);
}

Array from_numpy(const Argument& argument) {
  const nb::object dense = nb::steal(PyArray_CheckFromAny(
      argument.value.ptr(), nullptr, 0, 0, NPY_ARRAY_CARRAY_RO | NPY_ARRAY_NOTSWAPPED, nullptr));
  if (!dense.is_valid()) {
    if (PyErr_ExceptionMatches(PyExc_ValueError) == 0) throw nb::python_error();
    argument.refuse("an array, or nested lists of equal lengths");
  }
  PyArrayObject* array = as_numpy(dense);
  std::optional<DType> dtype = python::dtype_of(array);
  // JAX's arrays become NumPy's under a type that another package registers.
  if (!dtype && dense.attr("dtype").attr("name").equal(nb::str("bfloat16"))) dtype = bfloat16;
  if (!dtype) argument.refuse("bools, integers, floats or complex numbers");
  const auto shape = shape_of(array);
  return Array::borrow(*dtype, {shape.begin(), shape.end()}, PyArray_DATA(array),
                       std::make_shared<nb::object>(dense));
}

/// On a GPU, the consumer's `stream` is made to wait for the elements, unless it is 0.
nb::object dlpack_producer(const Array& array, std::uint64_t stream) {
  const int device = array.view().device;
  if (device != kHostMemory) {
    const WithoutGil unlocked;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    runtime::gpu::Device::get(device).lend(array.data(), reinterpret_cast<CUstream_st*>(stream));
  }
  const std::vector<std::size_t> shape(array.shape().begin(), array.shape().end());
  return nb::ndarray<nb::array_api>(
             array.data(), shape.size(), shape.data(), capsule_of(new Array(array)), nullptr,
             dlpack_type(array.dtype()),
             device == kHostMemory ? nb::device::cpu::value : nb::device::cuda::value,
             std::max(device, 0))
      .cast();
}

/// Without `device`, the copy stays where the value is.
Array copy_of(Argument value, std::optional<DType> dtype,
              const std::optional<std::string>& device) {
  const Array array = borrow_array(value);
  const WithoutGil unlocked;
  return runtime::copy_to(device ? runtime::parse_device(*device) : array.view().device,
                          dtype.value_or(array.dtype()), array.view());
}

Array moved(Argument value, const std::string& device) {
  const Array array = borrow_array(value);
  const WithoutGil unlocked;
  return array.to(device);
}

}  // namespace

bool is_numpy_scalar(nb::handle value) { return PyArray_IsScalar(value.ptr(), Generic); }

Array borrow_array(const Argument& argument) {
  PyObject* value = argument.value.ptr();
  if (PyArray_Check(value)) return from_numpy(argument);
  if (kArrayClass.is_type_of(value)) return unwrap<Array>(value);
  if (argument.is_tensor()) argument.refuse("an array");
  // A bare capsule spares the calls of a producer's methods, which can take microseconds.
  if (PyCapsule_CheckExact(value)) return from_dlpack(argument);
  return nb::hasattr(value, "__dlpack__") ? from_dlpack(argument) : from_numpy(argument);
}

Array borrow_array(const Argument& argument, DType dtype) {
  PyObject* value = argument.value.ptr();
  if (PyFloat_Check(value)) {
    const double number = PyFloat_AS_DOUBLE(value);
    if (dtype == float64) return Array::scalar(number);
    if (dtype == float32 && std::abs(number) <= FLT_MAX) {
      return Array::scalar(static_cast<float>(number));
    }
  } else if (!PyLong_Check(value) && !PyList_Check(value) && !PyTuple_Check(value) &&
             !PyRange_Check(value) && !PyComplex_Check(value) && !is_numpy_scalar(value)) {
    return borrow_array(argument);
  }
  if (PyLong_Check(value) && dtype == int64) return Array::scalar(argument.as<std::int64_t>());
  const nb::object converted = kConvertExactly.get()(argument.value, write(dtype));
  if (converted.is_none()) {
    argument.refuse(fmt::format("numbers that {} can hold", name_of(dtype)).c_str());
  }
  return borrow_array(argument.part(converted));
}

std::optional<Array> borrow_from_gpu(const Argument& argument) {
  if (!nb::hasattr(argument.value, "__dlpack__") || device_of(argument) == kHostMemory)
    return std::nullopt;
  return from_dlpack(argument, false);
}

nb::object numpy_view(const Array& array) {
  nb::object view = new_numpy(array.dtype(), array.shape(), array.data());
  if (PyArray_SetBaseObject(as_numpy(view), capsule_of(new Array(array)).release().ptr()) < 0) {
    throw nb::python_error();
  }
  return view;
}

void bind_arrays(const Binder& bind) {
  if (_import_array() < 0) throw nb::python_error();

  bind(
      "Array::new",
      +[](Argument value, std::optional<DType> dtype, const std::optional<std::string>& device) {
        return wrap(kArrayClass, copy_of(value, dtype, device));
      });
  bind(
      "Array::to", +[](Argument self, const std::string& device) {
        return wrap(kArrayClass, moved(self, device));
      });
  bind("Array::device", +[](Argument self) { return borrow_array(self).device(); });
  bind("Array::dtype", +[](Argument self) { return borrow_array(self).dtype(); });
  bind("Array::shape", +[](Argument self) { return borrow_array(self).shape(); });
  bind(
      "Array::astype",
      +[](Argument self, DType dtype) { return copy_of(self, dtype, std::nullopt); });
  bind("Array::numpy", +[](Argument self) { return moved(self, "cpu"); });
  bind(
      "Array::dlpack", +[](Argument self, std::uint64_t stream) {
        return dlpack_producer(borrow_array(self), stream);
      });
}

}  // namespace croton::python
