#include "results.hpp"

#include "arrays.hpp"
#include "ir/origin.hpp"
#include "values/extents.hpp"
#include "values/placement.hpp"

namespace croton::python {
namespace {

/// From here on, the pool's warm pages repay the cost of wrapping them.
constexpr std::int64_t kPooledElements = 8192;

bool overlap(const ArrayView& a, const ArrayView& b) {
  const auto begin = [](const ArrayView& view) {
    return reinterpret_cast<std::uintptr_t>(view.data);
  };
  const auto end = [&](const ArrayView& view) {
    return begin(view) + runtime::element_count(view.shape) * itemsize(view.dtype);
  };
  return a.device == b.device && std::max(begin(a), begin(b)) < std::min(end(a), end(b));
}

bool is_small(std::span<const std::int64_t> shape) {
  std::int64_t count = 1;
  for (const std::int64_t size : shape) {
    count *= std::min(size, kPooledElements);
    if (count >= kPooledElements) return false;
  }
  return true;
}

}  // namespace

void ReleasingSink::busy(bool started) {
  if (started) {
    state_ = PyEval_SaveThread();
  } else {
    regain_gil(state_);
  }
}

FreshResults::FreshResults(std::size_t count, bool single) : single_(single) {
  if (!single) results_ = checked(PyList_New(static_cast<Py_ssize_t>(count)));
}

void* FreshResults::allocate(std::size_t index, DType dtype, std::span<const std::int64_t> shape) {
  nb::object result;
  void* data = nullptr;
  if (dtype != bfloat16 && is_small(shape)) {
    result = new_numpy(dtype, shape);
    data = PyArray_DATA(as_numpy(result));
  } else {
    const Array array = Array::empty(dtype, {shape.begin(), shape.end()});
    result = write(array);
    data = array.data();
  }
  keep(index, std::move(result));
  return data;
}

Array FreshResults::allocate_for(int device, std::size_t index, DType dtype,
                                 std::span<const std::int64_t> shape) {
  Array array = runtime::empty_on(device, dtype, shape);
  keep(index, write(array));
  return array;
}

void FreshResults::keep(std::size_t index, nb::object result) {
  if (single_) {
    results_ = std::move(result);
  } else {
    PyList_SetItem(results_.ptr(), static_cast<Py_ssize_t>(index), result.release().ptr());
  }
}

GivenResults::GivenResults(nb::handle out, std::size_t count,
                           std::span<const ArrayView> arguments) {
  const Argument given{out, "call", "out"};
  if (PyList_Check(out.ptr()) || PyTuple_Check(out.ptr())) {
    arrays_ = given.items();
  } else {
    arrays_.append(out);
  }
  if (arrays_.size() != count)
    given.refuse(fmt::format("{} arrays, one per output,", count).c_str());

  targets_.reserve(count);
  for (const nb::handle array : arrays_) {
    Target target;
    if (kArrayClass.is_type_of(array)) {
      target.own = unwrap<Array>(array);
    } else if (!PyArray_Check(array.ptr())) {
      target.own = borrow_from_gpu(given.part(array));
    }
    if (target.own) {
      // Moving the target leaves its shape where the view points.
      target.view = target.own->view();
      target.in_place = true;
    } else {
      PyArrayObject* numpy = as_numpy(array);
      const auto dtype = PyArray_Check(array.ptr()) ? dtype_of(numpy) : std::nullopt;
      if (!dtype || !PyArray_ISWRITEABLE(numpy)) given.part(array).refuse("a writable array");
      target = {{*dtype, shape_of(numpy), PyArray_DATA(numpy)}, PyArray_ISCARRAY(numpy)};
    }
    const auto overlaps = [&](const ArrayView& other) { return overlap(target.view, other); };
    if (target.in_place && std::ranges::any_of(targets_, [&](const Target& earlier) {
          return earlier.view.data == target.view.data && overlaps(earlier.view);
        })) {
      given.refuse("separate arrays");
    }
    target.in_place = target.in_place && std::ranges::none_of(arguments, overlaps) &&
                      std::ranges::none_of(targets_, overlaps, &Target::view);
    targets_.push_back(std::move(target));
  }
}

void* GivenResults::allocate(std::size_t index, DType dtype, std::span<const std::int64_t> shape) {
  return allocate_for(kHostMemory, index, dtype, shape).data();
}

Array GivenResults::allocate_for(int device, std::size_t index, DType dtype,
                                 std::span<const std::int64_t> shape) {
  Target& target = targets_[index];
  const auto mismatch = [&] {
    return fmt::format("output {} is {}{}, but its array in out= is {}{}", index, name_of(dtype),
                       runtime::describe(shape), name_of(target.view.dtype),
                       runtime::describe(target.view.shape));
  };
  if (target.view.dtype != dtype) ir::fail_at<DTypeError>({python_site(), "call"}, mismatch());
  if (!std::ranges::equal(target.view.shape, shape)) {
    ir::fail_at<ShapeError>({python_site(), "call"}, mismatch());
  }
  // The call itself copies to the host, with the GIL released.
  const int place = target.view.device;
  target.in_place = target.in_place && (place == device || place == kHostMemory);
  if (target.in_place) {
    return Array::borrow(dtype, {shape.begin(), shape.end()}, const_cast<void*>(target.view.data),
                         nullptr, place);
  }
  return target.staged = runtime::empty_on(place == device ? device : kHostMemory, dtype, shape);
}

nb::object GivenResults::finish(bool single) {
  for (std::size_t i = 0; i < targets_.size(); ++i) {
    const Target& target = targets_[i];
    if (target.in_place) continue;
    const nb::object array = arrays_[i];
    if (target.own) {
      runtime::copy_into(target.view, target.staged.data(), target.staged.view().device);
    } else if (PyArray_CopyInto(as_numpy(array), as_numpy(numpy_view(target.staged))) < 0) {
      throw nb::python_error();
    }
  }
  if (single) return arrays_[0];
  return arrays_;
}

}  // namespace croton::python
