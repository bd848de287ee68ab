#include "objects.hpp"

#include <unistd.h>

#include <cstring>
#include <string_view>

#include "ir/origin.hpp"

namespace croton::python {
namespace {

thread_local Site site_without_gil;

nb::handle handle_name() {
  static PyObject* const name = PyUnicode_InternFromString("_handle");
  return name;
}

bool is_in_package(PyFrameObject* frame) {
  static PyObject* const key = PyUnicode_InternFromString("__package__");
  PyObject* package = PyDict_GetItem(nb::steal(PyFrame_GetGlobals(frame)).ptr(), key);
  if (package == nullptr || PyUnicode_Check(package) == 0) return false;
  const std::string_view name = nb::borrow<nb::str>(package).c_str();
  return name == "croton" || name.starts_with("croton.");
}

const char* interned_file(PyObject* name) {
  // Successive calls nearly always come from one file. The GIL guards these.
  static PyObject* last_name = nullptr;
  static const char* last_file = nullptr;
  if (name != last_name) {
    last_file = ir::intern(PyBytes_AsString(checked(PyUnicode_EncodeFSDefault(name)).ptr()));
    Py_XSETREF(last_name, Py_NewRef(name));
  }
  return last_file;
}

const char* class_name(const Error& error) {
  if (dynamic_cast<const ShapeError*>(&error) != nullptr) return "ShapeError";
  if (dynamic_cast<const DTypeError*>(&error) != nullptr) return "DTypeError";
  if (dynamic_cast<const IndexError*>(&error) != nullptr) return "IndexError";
  if (dynamic_cast<const FormatError*>(&error) != nullptr) return "FormatError";
  if (dynamic_cast<const CompileError*>(&error) != nullptr) return "CompileError";
  if (dynamic_cast<const DeviceError*>(&error) != nullptr) return "DeviceError";
  if (dynamic_cast<const MemoryError*>(&error) != nullptr) return "MemoryError";
  return "Error";
}

}  // namespace

nb::handle Imported::get() const {
  if (found_ == nullptr) found_ = nb::getattr(nb::module_::import_(module_), name_).release().ptr();
  return found_;
}

bool Imported::is_type_of(nb::handle value) const {
  return PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(get().ptr())) != 0;
}

nb::object Imported::allocate() const {
  auto* type = reinterpret_cast<PyTypeObject*>(get().ptr());
  return checked(type->tp_alloc(type, 0));
}

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

nb::object instance_holding(const Imported& type, const nb::capsule& handle) {
  nb::object instance = type.allocate();
  nb::setattr(instance, handle_name(), handle);
  return instance;
}

void* held_by(nb::handle instance) {
  return nb::cast<nb::capsule>(nb::getattr(instance, handle_name())).data();
}

Site python_site() {
  if (PyGILState_Check() == 0) return site_without_gil;
  nb::object current = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  while (current.is_valid()) {
    auto* frame = reinterpret_cast<PyFrameObject*>(current.ptr());
    if (!is_in_package(frame)) {
      PyCodeObject* code = PyFrame_GetCode(frame);
      const nb::object owner = nb::steal(reinterpret_cast<PyObject*>(code));
      return {interned_file(code->co_filename), PyFrame_GetLineNumber(frame)};
    }
    current = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetBack(frame)));
  }
  return {};
}

void regain_gil(PyThreadState* state) {
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    // Python is exiting, and ends a daemon thread by unwinding it, which no destructor survives.
    while (true) pause();
  }
}

WithoutGil::WithoutGil() {
  site_without_gil = python_site();
  state_ = PyEval_SaveThread();
}

WithoutGil::~WithoutGil() {
  regain_gil(state_);
  site_without_gil = {};
}

void set_python_error(const Error& error) {
  const nb::object errors = nb::steal(PyImport_ImportModule("croton._errors"));
  if (!errors.is_valid()) return;
  const nb::object type = nb::steal(PyObject_GetAttrString(errors.ptr(), class_name(error)));
  if (!type.is_valid()) return;
  // A path or a compiler's output need not be UTF-8.
  const nb::object message = nb::steal(PyUnicode_DecodeUTF8(
      error.what(), static_cast<Py_ssize_t>(std::strlen(error.what())), "backslashreplace"));
  if (message.is_valid()) PyErr_SetObject(type.ptr(), message.ptr());
}

}  // namespace croton::python
