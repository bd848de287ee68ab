// Calling a function. This bypasses nanobind: a small call costs less than its dispatch would.

#include "callable.hpp"

#include <structmember.h>

#include "arrays.hpp"
#include "function/callable.hpp"
#include "ir/origin.hpp"
#include "ir/sizes.hpp"
#include "results.hpp"

namespace croton::python {
namespace {

constinit const Imported kFunctionClass("croton._function", "Function");

struct Callable {
  PyObject head;
  vectorcallfunc call;
  const Function* function;
  std::size_t inputs;
  std::size_t outputs;
  bool single;
  /// A tuple of the output names if a call gives a dict, else null.
  PyObject* keys;
};

Callable& callable_of(nb::handle self) { return *reinterpret_cast<Callable*>(self.ptr()); }

template <class... Values>
[[noreturn]] void refuse_call(fmt::format_string<Values...> message, Values&&... values) {
  ir::fail_at<DTypeError>({python_site(), "call"},
                          fmt::format(message, std::forward<Values>(values)...));
}

std::string label_of(const Tensors& inputs, std::size_t position) {
  const std::string& name = inputs[position].name();
  return name.empty() ? fmt::format("input {}", position) : fmt::format("input '{}'", name);
}

/// One value per input, and what was given as `out`.
struct Matched {
  std::vector<nb::handle> values;
  nb::handle out = Py_None;
};

void match_keyword(const Tensors& inputs, const std::string& name, nb::handle value,
                   Matched& matched) {
  const auto has_name = [&](const Tensor& input) { return input.name() == name; };
  const auto count = std::ranges::count_if(inputs, has_name);
  if (count == 0 && name == "out") {
    matched.out = value;
    return;
  }
  if (count != 1) refuse_call("{} input is named '{}'", count == 0 ? "no" : "more than one", name);
  nb::handle& slot = matched.values[std::ranges::find_if(inputs, has_name) - inputs.begin()];
  if (slot.is_valid()) refuse_call("input '{}' is given twice", name);
  slot = value;
}

Matched match(const Tensors& inputs, std::span<PyObject* const> positional, PyObject* keywords) {
  if (positional.size() > inputs.size()) {
    refuse_call("the function takes {} arguments, not {}", inputs.size(), positional.size());
  }
  Matched matched{{positional.begin(), positional.end()}};
  matched.values.resize(inputs.size());
  // The keywords' values follow the positional ones.
  PyObject* const* named = positional.data() + positional.size();
  for (Py_ssize_t i = 0; keywords != nullptr && i < PyTuple_GET_SIZE(keywords); ++i) {
    match_keyword(inputs, Argument{PyTuple_GET_ITEM(keywords, i), "call"}.as<std::string>(),
                  named[i], matched);
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!matched.values[i].is_valid()) {
      refuse_call("the function takes {} arguments, and {} is missing", inputs.size(),
                  label_of(inputs, i));
    }
  }
  return matched;
}

/// What a call gives, from its one result or its list of them.
nb::object packed(const Callable& self, nb::object results) {
  if (self.keys == nullptr) return results;
  nb::dict named;
  for (std::size_t i = 0; i < self.outputs; ++i) named[nb::handle(self.keys)[i]] = results[i];
  return named;
}

/// The arrays of a dict that is given as `out`, in the order of the outputs.
nb::object in_order(const Callable& self, nb::handle out) {
  if (self.keys == nullptr || !nb::hasattr(out, "keys")) return nb::borrow(out);
  const nb::list given = Argument{out, "call", "out"}.items();
  const auto lacks = [](nb::handle keys, nb::handle key) {
    const int found = PySequence_Contains(keys.ptr(), key.ptr());
    if (found < 0) throw nb::python_error();
    return found == 0;
  };
  for (const nb::handle key : given) {
    if (lacks(self.keys, key))
      refuse_call("out= has the key {}, but no output has that name", nb::repr(key).c_str());
  }
  nb::list arrays;
  for (const nb::handle key : nb::handle(self.keys)) {
    if (lacks(given, key))
      refuse_call("out= has no array for the output {}", nb::repr(key).c_str());
    arrays.append(out[key]);
  }
  return arrays;
}

nb::object call_on_tensors(const Callable& self, const Matched& matched) {
  if (!matched.out.is_none()) refuse_call("out= needs arrays as arguments, not tensors");
  Tensors arguments;
  for (const nb::handle value : matched.values) {
    arguments.push_back(Argument{value, "call"}.as<Tensor>());
  }
  const Tensors results = (*self.function)(arguments);
  return packed(self, self.single ? write(results.front()) : write(results));
}

nb::object call_on_views(const Callable& self, std::span<const ArrayView> arguments) {
  return interruptibly([&] {
    FreshResults results(self.outputs, self.single);
    compiler::Access::callable(*self.function).call(arguments, results);
    return packed(self, results.take());
  });
}

[[gnu::noinline]] nb::object call_in_general(const Callable& self,
                                             std::span<PyObject* const> positional,
                                             PyObject* keywords) {
  const Tensors& inputs = self.function->inputs();
  const Matched matched = match(inputs, positional, keywords);
  std::vector<ArrayView> views(inputs.size());
  std::vector<Array> converted;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const nb::handle value = matched.values[i];
    if (view_in_place(value.ptr(), views[i])) continue;
    if (kTensorClass.is_type_of(value) || kSizeClass.is_type_of(value)) {
      return call_on_tensors(self, matched);
    }
    const std::string& name = inputs[i].name();
    converted.reserve(inputs.size());  // The views point into these.
    converted.push_back(
        borrow_array({value, "call", name.empty() ? nullptr : name.c_str()}, inputs[i].dtype()));
    views[i] = converted.back().view();
  }
  if (matched.out.is_none()) return call_on_views(self, views);
  // Such an array could be checked only after the updates have taken effect.
  for (const Tensor& output : self.function->outputs()) {
    if (ir::depends_on_data(output.shape())) {
      refuse_call("out= cannot hold an output whose shape depends on the data");
    }
  }
  return interruptibly([&] {
    GivenResults results(in_order(self, matched.out), self.outputs, views);
    compiler::Access::callable(*self.function).call(views, results);
    return packed(self, results.finish(self.single));
  });
}

PyObject* vectorcall(PyObject* object, PyObject* const* values, std::size_t flagged_count,
                     PyObject* keywords) {
  const Callable& self = callable_of(object);
  const auto count = static_cast<std::size_t>(PyVectorcall_NARGS(flagged_count));
  try {
    std::array<ArrayView, 12> views;
    bool plain = keywords == nullptr && count == self.inputs && count <= views.size();
    for (std::size_t i = 0; plain && i < count; ++i) plain = view_in_place(values[i], views[i]);
    if (plain) return call_on_views(self, {views.data(), count}).release().ptr();
    return call_in_general(self, {values, count}, keywords).release().ptr();
  } catch (const Error& error) {
    set_python_error(error);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::length_error&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

void destroy(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  delete callable_of(self).function;
  Py_XDECREF(callable_of(self).keys);
  type->tp_free(self);
  Py_DECREF(type);
}

}  // namespace

nb::object callable_type() {
  static std::array<PyMemberDef, 4> members = {
      {{"__vectorcalloffset__", T_PYSSIZET, offsetof(Callable, call), READONLY, nullptr},
       {"_single", T_BOOL, offsetof(Callable, single), READONLY, nullptr},
       {"_keys", T_OBJECT, offsetof(Callable, keys), READONLY, nullptr}}};
  std::array<PyType_Slot, 4> slots = {{{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                                       {Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                                       {Py_tp_members, members.data()}}};
  PyType_Spec spec = {"croton._core.Compiled", sizeof(Callable), 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_VECTORCALL |
                          Py_TPFLAGS_DISALLOW_INSTANTIATION,
                      slots.data()};
  return checked(PyType_FromSpec(&spec));
}

nb::object write(const Function& function) {
  nb::object object = kFunctionClass.allocate();
  // Before Python 3.12, a subclass does not inherit this flag.
  Py_TYPE(object.ptr())->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
  Callable& self = callable_of(object);
  self.call = vectorcall;
  self.function = new Function(function);
  self.inputs = function.inputs().size();
  self.outputs = function.outputs().size();
  const ir::Packing packing = compiler::Access::callable(function).definition.packing;
  self.single = packing == ir::Packing::single;
  if (packing == ir::Packing::dict)
    self.keys = nb::tuple(write(function.output_names())).release().ptr();
  return object;
}

Function read(const Argument& argument, As<Function>) {
  if (!kFunctionClass.is_type_of(argument.value)) argument.refuse("a Function");
  return *callable_of(argument.value).function;
}

}  // namespace croton::python
