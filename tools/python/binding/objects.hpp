#pragma once

// The package's classes are written in Python. Each instance holds its C++ value in `_handle`.

#include <nanobind/nanobind.h>

#include "croton/error.hpp"
#include "host/interrupt.hpp"

namespace croton::python {

namespace nb = nanobind;

/// A name in the package, looked up on first use because the package imports this module first.
class Imported {
 public:
  constexpr Imported(const char* module, const char* name) : module_(module), name_(name) {}

  nb::handle get() const;
  bool is_type_of(nb::handle value) const;
  /// An instance of this class, with nothing initialised.
  nb::object allocate() const;

 private:
  const char* module_;
  const char* name_;
  mutable PyObject* found_ = nullptr;
};

inline constinit const Imported kTensorClass("croton._tensor", "Tensor");
inline constinit const Imported kSharedClass("croton._tensor", "Shared");
inline constinit const Imported kSizeClass("croton._size", "Size");
inline constinit const Imported kArrayClass("croton._arrays", "Array");
inline constinit const Imported kStreamClass("croton._random", "Stream");

/// Takes over the result of a CPython function, or throws the exception that it raised.
nb::object checked(PyObject* result);

nb::object instance_holding(const Imported& type, const nb::capsule& handle);
void* held_by(nb::handle instance);

template <class T>
nb::capsule capsule_of(T* owned) {
  return nb::capsule(owned, [](void* value) noexcept { delete static_cast<T*>(value); });
}

template <class T>
nb::object wrap(const Imported& type, const T& value) {
  return instance_holding(type, capsule_of(new T(value)));
}

template <class T>
const T& unwrap(nb::handle instance) {
  return *static_cast<const T*>(held_by(instance));
}

/// The innermost Python line outside the package.
Site python_site();

/// Releases the GIL for its lifetime. Errors meanwhile still name the Python line.
class WithoutGil {
 public:
  WithoutGil();
  ~WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  PyThreadState* state_ = nullptr;
};

/// Runs work that Ctrl-C may stop, and that changes nothing if it does. Python's handler then runs.
/// If that raises nothing, the work starts again.
template <class Work>
auto interruptibly(const Work& work) {
  while (true) {
    try {
      const runtime::Interruptible scope;
      return work();
    } catch (const runtime::Interrupted&) {
      if (PyErr_CheckSignals() < 0) throw nb::python_error();
    }
  }
}

/// The same, without the GIL.
template <class Work>
auto at_length(const Work& work) {
  return interruptibly([&] {
    runtime::watch_for_interrupt();
    const WithoutGil unlocked;
    return work();
  });
}

/// In place of PyEval_RestoreThread.
void regain_gil(PyThreadState* state);

/// Sets the Python exception that stands for `error`.
void set_python_error(const Error& error);

}  // namespace croton::python
