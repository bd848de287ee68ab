#define CROTON_DEFINE_NUMPY_API
#include "arrays.hpp"

#include <nanobind/ndarray.h>

#include <cfloat>
#include <cmath>

#include "bind.hpp"
#include "ir/origin.hpp"
#include "numpy.hpp"

namespace croton::python {
namespace {

constinit const Imported kConvertExactly("croton._arrays", "convert_exactly");

nb::dlpack::dtype dlpack_type(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = is_unsigned(dtype) ? Code::UInt : Code::Int;
  if (is_floating(dtype)) code = dtype == bfloat16 ? Code::Bfloat : Code::Float;
  if (dtype == bool_) code = Code::Bool;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(itemsize(dtype) * 8), 1};
}

std::optional<DType> dtype_of(nb::dlpack::dtype type) {
  for (std::size_t i = 0; i < kNumpyTypes.size(); ++i) {
    if (dlpack_type(static_cast<DType>(i)) == type) return static_cast<DType>(i);
  }
  return std::nullopt;
}

Array from_dlpack(const Argument& argument) {
  const auto tensor = std::make_shared<nb::ndarray<nb::ro>>();
  if (!nb::try_cast(argument.value, *tensor, false))
    argument.refuse("an array that DLPack can share");
  if (tensor->device_type() != nb::device::cpu::value) {
    ir::fail_at<DeviceError>({python_site(), argument.operation},
                             "the array is on another device: move it to the CPU");
  }
  const std::optional<DType> dtype = dtype_of(tensor->dtype());
  if (!dtype) argument.refuse("an array of bools, integers or floats");

  const auto item = static_cast<std::int64_t>(itemsize(*dtype));
  const std::vector shape(tensor->shape_ptr(), tensor->shape_ptr() + tensor->ndim());
  std::vector<std::int64_t> strides(shape.size());
  bool dense = reinterpret_cast<std::uintptr_t>(tensor->data()) % item == 0;
  std::int64_t run = item;
  for (std::size_t axis = shape.size(); axis-- > 0; run *= shape[axis]) {
    strides[axis] = tensor->stride(axis) * item;
    dense = dense && (strides[axis] == run || shape[axis] == 1);
  }
  if (!dense) return Array::copy_of({*dtype, shape, tensor->data()}, strides);
  return Array::borrow(*dtype, shape, const_cast<void*>(tensor->data()), tensor);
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
  if (!dtype) argument.refuse("bools, integers or floats");
  const auto shape = shape_of(array);
  return Array::borrow(*dtype, {shape.begin(), shape.end()}, PyArray_DATA(array),
                       std::make_shared<nb::object>(dense));
}

nb::object dlpack_producer(const Array& array) {
  const std::vector<std::size_t> shape(array.shape().begin(), array.shape().end());
  return nb::ndarray<nb::array_api, nb::device::cpu>(array.data(), shape.size(), shape.data(),
                                                     capsule_of(new Array(array)), nullptr,
                                                     dlpack_type(array.dtype()))
      .cast();
}

}  // namespace

bool is_numpy_scalar(nb::handle value) { return PyArray_IsScalar(value.ptr(), Generic); }

Array borrow_array(const Argument& argument) {
  PyObject* value = argument.value.ptr();
  if (PyArray_Check(value)) return from_numpy(argument);
  if (kArrayClass.is_type_of(value)) return unwrap<Array>(value);
  if (argument.is_tensor()) argument.refuse("an array");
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
             !PyRange_Check(value) && !is_numpy_scalar(value)) {
    return borrow_array(argument);
  }
  if (PyLong_Check(value) && dtype == int64) return Array::scalar(argument.as<std::int64_t>());
  const nb::object converted = kConvertExactly.get()(argument.value, write(dtype));
  if (converted.is_none()) {
    argument.refuse(fmt::format("numbers that {} can hold", name_of(dtype)).c_str());
  }
  return borrow_array(argument.part(converted));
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
      "Array::new", +[](const Array& array, std::optional<DType> dtype) {
        return wrap(kArrayClass, dtype ? array.astype(*dtype) : array);
      });
  bind("Array::dtype", +[](Argument self) { return borrow_array(self).dtype(); });
  bind("Array::shape", +[](Argument self) { return borrow_array(self).shape(); });
  bind(
      "Array::astype",
      +[](Argument self, DType dtype) { return borrow_array(self).astype(dtype); });
  bind("Array::numpy", +[](Argument self) { return borrow_array(self); });
  bind("Array::dlpack", +[](Argument self) { return dlpack_producer(borrow_array(self)); });
}

}  // namespace croton::python
