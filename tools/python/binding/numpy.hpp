#pragma once

// NumPy's C interface, and the parts of a call that must be inlined.

#include "objects.hpp"

#define PY_ARRAY_UNIQUE_SYMBOL croton_numpy_api
#define NPY_NO_DEPRECATED_API NPY_1_25_API_VERSION
#define NPY_TARGET_VERSION NPY_1_25_API_VERSION
#ifndef CROTON_DEFINE_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include <array>
#include <optional>

#include "croton/array.hpp"

namespace croton::python {

/// NumPy's number for each DType. It has none for bfloat16.
inline constexpr std::array<int, 15> kNumpyTypes = {
    NPY_BOOL,   NPY_INT8,    NPY_INT16,   NPY_INT32,     NPY_INT64,
    NPY_UINT8,  NPY_UINT16,  NPY_UINT32,  NPY_UINT64,    NPY_HALF,
    NPY_NOTYPE, NPY_FLOAT32, NPY_FLOAT64, NPY_COMPLEX64, NPY_COMPLEX128};

inline constexpr auto kDTypeOfNumpyType = [] {
  std::array<std::optional<DType>, NPY_HALF + 1> types;
  for (std::size_t i = 0; i < kNumpyTypes.size(); ++i) {
    if (kNumpyTypes[i] != NPY_NOTYPE) types[kNumpyTypes[i]] = static_cast<DType>(i);
  }
  types[NPY_LONGLONG] = int64;
  types[NPY_ULONGLONG] = uint64;
  return types;
}();

inline PyArrayObject* as_numpy(nb::handle array) {
  return reinterpret_cast<PyArrayObject*>(array.ptr());
}

inline std::optional<DType> dtype_of(PyArrayObject* array) {
  const auto number = static_cast<std::size_t>(PyArray_TYPE(array));
  return number < kDTypeOfNumpyType.size() ? kDTypeOfNumpyType[number] : std::nullopt;
}

inline std::span<const std::int64_t> shape_of(PyArrayObject* array) {
  return {PyArray_DIMS(array), static_cast<std::size_t>(PyArray_NDIM(array))};
}

/// Views a NumPy array that is dense, aligned and in native byte order. False for anything else.
inline bool view_in_place(PyObject* value, ArrayView& view) {
  if (!PyArray_Check(value)) return false;
  PyArrayObject* array = as_numpy(value);
  const std::optional<DType> dtype = dtype_of(array);
  if (!dtype || !PyArray_ISCARRAY_RO(array)) return false;
  view = {*dtype, shape_of(array), PyArray_DATA(array)};
  return true;
}

/// A dense NumPy array on `data`, or on memory of its own.
inline nb::object new_numpy(DType dtype, std::span<const std::int64_t> shape,
                            void* data = nullptr) {
  return checked(PyArray_NewFromDescr(
      &PyArray_Type, PyArray_DescrFromType(kNumpyTypes[static_cast<std::size_t>(dtype)]),
      static_cast<int>(shape.size()), shape.data(), nullptr, data,
      data != nullptr ? NPY_ARRAY_CARRAY : 0, nullptr));
}

}  // namespace croton::python
