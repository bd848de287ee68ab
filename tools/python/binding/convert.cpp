#include "convert.hpp"

#include <map>
#include <tuple>

#include "arrays.hpp"
#include "complex/parts.hpp"

namespace croton::python {
namespace {

constinit const Imported kDTypes("croton._dtypes", "DTYPES");
constinit const Imported kDTypeName("croton._dtypes", "name_of");
constinit const Imported kStackNested("croton._nesting", "stack_nested");

/// The Python object of a tensor. Dicts need there to be only one, since `==` is elementwise.
class LiveTensor : public Tensor {
 public:
  static nb::object object_for(const Tensor& tensor) {
    const auto found = living().find(key_of(tensor));
    if (found != living().end() && Py_REFCNT(found->second->object_) > 0) {
      return nb::borrow(found->second->object_);
    }
    auto* live = new LiveTensor(tensor);
    const nb::capsule handle = capsule_of(live);
    nb::object object = instance_holding(
        ir::op_of(ir::source_of(tensor)) == ir::Op::shared ? kSharedClass : kTensorClass, handle);
    live->object_ = object.ptr();
    living()[key_of(tensor)] = live;
    return object;
  }

  LiveTensor(const LiveTensor&) = delete;
  LiveTensor& operator=(const LiveTensor&) = delete;
  ~LiveTensor() {
    const auto found = living().find(key_of(*this));
    if (found != living().end() && found->second == this) living().erase(found);
  }

 private:
  using Key = std::tuple<const ir::Node*, int, bool>;

  explicit LiveTensor(const Tensor& tensor) : Tensor(tensor) {}

  static Key key_of(const Tensor& tensor) {
    return {ir::Access::node(tensor).get(), ir::index_of(tensor), ir::is_weak(tensor)};
  }
  // Guarded by the GIL. Never destroyed, because Python may free tensors last.
  static std::map<Key, const LiveTensor*>& living() {
    static auto* const tensors = new std::map<Key, const LiveTensor*>;
    return *tensors;
  }

  PyObject* object_ = nullptr;
};

template <class Integer>
Integer read_integer(const Argument& argument, const char* wanted) {
  const nb::object number = nb::steal(PyNumber_Index(argument.value.ptr()));
  Integer value = 0;
  if (!number.is_valid() || !nb::try_cast(number, value)) argument.refuse(wanted);
  return value;
}

Tensor weak_integer(const Argument& argument) {
  if (std::int64_t value = 0; nb::try_cast(argument.value, value)) return Operand(value);
  if (std::uint64_t value = 0; nb::try_cast(argument.value, value)) return Operand(value);
  return Operand(argument.as<double>());
}

}  // namespace

nb::list Argument::items() const {
  if (!is_text() && PyLong_Check(value.ptr()) == 0) {
    const nb::object iterator = nb::steal(PyObject_GetIter(value.ptr()));
    if (iterator.is_valid()) return nb::borrow<nb::list>(checked(PySequence_List(iterator.ptr())));
    if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw nb::python_error();
    PyErr_Clear();
  }
  nb::list only;
  only.append(value);
  return only;
}

void Argument::refuse(const char* wanted) const {
  PyErr_Clear();
  const auto shown = nb::module_::import_("croton._errors").attr("shown")(value);
  ir::fail_at<DTypeError>(
      {python_site(), operation},
      fmt::format("expected {}{}{}, not {}", wanted, name != nullptr ? " for " : "",
                  name != nullptr ? name : "", nb::str(shown).c_str()));
}

bool read(const Argument& argument, As<bool>) {
  const int truth = PyObject_IsTrue(argument.value.ptr());
  if (truth < 0) throw nb::python_error();
  return truth != 0;
}

int read(const Argument& argument, As<int>) {
  return read_integer<int>(argument, "an int of 32 bits");
}

std::int64_t read(const Argument& argument, As<std::int64_t>) {
  return read_integer<std::int64_t>(argument, "an int of 64 bits");
}

std::uint64_t read(const Argument& argument, As<std::uint64_t>) {
  return read_integer<std::uint64_t>(argument, "an int from 0 to 2**64 - 1");
}

double read(const Argument& argument, As<double>) {
  const double value = PyFloat_AsDouble(argument.value.ptr());
  if (PyErr_Occurred() != nullptr) argument.refuse("a number that a float can hold");
  return value;
}

std::string read(const Argument& argument, As<std::string>) {
  if (!argument.is_text()) argument.refuse("a str");
  const auto bytes = nb::borrow<nb::bytes>(
      checked(PyUnicode_AsEncodedString(argument.value.ptr(), "utf-8", "surrogateescape")));
  return {bytes.c_str(), bytes.size()};
}

DType read(const Argument& argument, As<DType>) {
  const nb::object name = kDTypeName.get()(argument.value);
  try {
    return dtype_named(argument.part(name).as<std::string>());
  } catch (const DTypeError& error) {
    ir::fail_at<DTypeError>({python_site(), argument.operation}, error.what());
  }
}

Size read(const Argument& argument, As<Size>) {
  if (kSizeClass.is_type_of(argument.value)) return unwrap<Size>(argument.value);
  if (argument.is_text()) return argument.as<std::string>();
  if (argument.is_tensor()) {
    const ir::PublicCall call(argument.operation, python_site());
    return Size(argument.as<Tensor>());
  }
  return read_integer<std::int64_t>(argument, "an int or a size");
}

Axes read(const Argument& argument, As<Axes>) {
  if (argument.value.is_none()) return {};
  return argument.as<std::vector<int>>();
}

Array read(const Argument& argument, As<Array>) {
  const Array array = borrow_array(argument);
  return array.view().device == kHostMemory ? array.copy() : array.to("cpu");
}

Tensor read(const Argument& argument, As<Tensor>) {
  PyObject* value = argument.value.ptr();
  if (argument.is_tensor()) return unwrap<LiveTensor>(value);
  // NumPy's float64 is a Python float too, but is not weak.
  if (PyFloat_Check(value) && !is_numpy_scalar(value)) return Operand(PyFloat_AS_DOUBLE(value));
  if (PyComplex_Check(value) && !is_numpy_scalar(value))
    return ir::with_weakness(Operand(argument.as<Array>()), true);
  if (PyBool_Check(value)) return Operand(value == Py_True);
  if (PyLong_Check(value)) return weak_integer(argument);
  if (kSizeClass.is_type_of(value)) return Operand(unwrap<Size>(value));
  if (PyList_Check(value) || PyTuple_Check(value)) {
    const nb::object stacked = kStackNested.get()(argument.value);
    if (!stacked.is_none()) return unwrap<LiveTensor>(stacked);
  }
  return Operand(argument.as<Array>());
}

Operand read(const Argument& argument, As<Operand>) { return {argument.as<Tensor>(), Site{}}; }

nb::object write(const std::string& text) {
  return checked(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "surrogateescape"));
}

nb::object write(DType dtype) { return kDTypes.get()[write(std::string(name_of(dtype)))]; }

nb::object write(const Size& size) {
  return size.is_static() ? write(size.value()) : wrap(kSizeClass, size);
}

nb::object write(const Array& array) {
  const bool is_foreign_to_numpy = array.dtype() == bfloat16 || array.view().device != kHostMemory;
  return is_foreign_to_numpy ? wrap(kArrayClass, array) : numpy_view(array);
}

nb::object write(const Tensor& tensor) { return LiveTensor::object_for(tensor); }

nb::object call_back(nb::handle callable, const nb::object& arguments) {
  const ir::OriginScope users_code;
  return checked(PyObject_CallObject(callable.ptr(), arguments.ptr()));
}

}  // namespace croton::python
