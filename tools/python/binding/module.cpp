#include "bind.hpp"
#include "cli/command.hpp"
#include "gpu/dynamic_library.hpp"
#include "ir/origin.hpp"

namespace croton::python {

namespace {

std::string with_separator(std::string name, const char* separator) {
  if (const auto at = name.find("::"); at != std::string::npos) name.replace(at, 2, separator);
  return name;
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    set_python_error(error);
  } catch (const runtime::Interrupted&) {
    // From a graph that a callback was building.
    if (PyErr_CheckSignals() == 0) PyErr_SetNone(PyExc_KeyboardInterrupt);
  } catch (const std::length_error&) {
    PyErr_NoMemory();  // As nanobind does for std::bad_alloc.
  }
}

/// The wheel's `croton` command is this, so that the wheel holds the libraries once.
int run_command(const std::vector<std::string>& words) {
  // No line of Python is the user's.
  ir::set_site_finder(nullptr);
  const int status = cli::run_command(words);
  ir::set_site_finder(python_site);
  return status;
}

void bind_all(const Binder& bind) {
  // Tensors in a module's globals outlive the extension, which is no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  ir::set_site_finder(python_site);
  bind.module().attr("version") = CROTON_VERSION;
  bind(
      "located", +[](const std::string& message) -> std::string {
        return Error(python_site(), message).what();
      });
  bind("run_command", run_command);
  bind("set_nvidia_folders", runtime::gpu::set_package_roots);
  bind_arrays(bind);
  bind_cudnn(bind);
  bind_data(bind);
  bind_drawing(bind);
  bind_distributed(bind);
  bind_graph(bind);
  bind_library(bind);
  bind_function(bind);
  bind_operation(bind);
  bind_onnx(bind);
  bind_tflite(bind);
  bind_sampler(bind);
  bind_saving(bind);
  bind_copying(bind);
  bind_random(bind);
  bind_sparse(bind);
  bind_modules(bind);
  bind_layers(bind);
  bind_checkpoints(bind);
  bind_solvers(bind);
}

}  // namespace

Argument Arguments::at(std::size_t position) const {
  if (position >= positional_.size()) throw nb::type_error("too few arguments");
  return {positional_[position], operation_};
}

Argument Arguments::keyword(const char* name) const {
  return {PyDict_GetItemString(keywords_.ptr(), name), operation_, name};
}

void Arguments::require_all_used(std::size_t used) const {
  if (used != keywords_.size()) throw nb::type_error("a keyword is not among the options");
}

void Binder::define(const char* name, Erased function,
                    nb::object (*call)(Erased, const Arguments&)) const {
  const char* operation = ir::intern(with_separator(name, "."));
  nb::module_(module_).def(with_separator(name, "_").c_str(),
                           [=](const nb::args& positional, const nb::kwargs& keywords) {
                             return call(function, Arguments(operation, positional, keywords));
                           });
}

}  // namespace croton::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares the parameter.
NB_MODULE(_core, module) { croton::python::bind_all(croton::python::Binder(module)); }
