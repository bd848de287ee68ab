#pragma once

#include "convert.hpp"

namespace croton::python {

bool is_numpy_scalar(nb::handle value);

/// The elements of an array, a DLPack producer, a list or a number, copied only if they are not
/// dense. Destroy the result while holding the GIL.
Array borrow_array(const Argument& argument);
/// The same, but lists and numbers take `dtype` if that loses nothing beyond a float's rounding.
Array borrow_array(const Argument& argument, DType dtype);

/// The elements of a DLPack producer on a GPU, if that is what the value is and they are dense.
std::optional<Array> borrow_from_gpu(const Argument& argument);

/// A NumPy array that shares and keeps the elements, which must not be bfloat16.
nb::object numpy_view(const Array& array);

}  // namespace croton::python
