#pragma once

// Binds a C++ function as it is: parameters go by position, and the fields of its options struct
// by keyword. The build lists those fields in keywords.inc, from the public headers.

#include <string_view>
#include <utility>

#include "convert.hpp"

namespace croton::python {

/// The arguments of one call from Python.
class Arguments {
 public:
  Arguments(const char* operation, const nb::args& positional, const nb::kwargs& keywords)
      : operation_(operation), positional_(positional), keywords_(keywords) {}

  template <class T>
  auto get(std::size_t position) const {
    if constexpr (std::is_same_v<T, Site>) {
      return Site{};
    } else if constexpr (std::is_same_v<T, std::string_view>) {
      return at(position).as<std::string>();
    } else if constexpr (std::is_aggregate_v<T> && !std::is_same_v<T, Argument>) {
      return options<T>();
    } else {
      return at(position).as<T>();
    }
  }

 private:
  Argument at(std::size_t position) const;
  /// Has no value if the keyword was not given.
  Argument keyword(const char* name) const;
  void require_all_used(std::size_t used) const;

  /// None keeps the default of a field that cannot be empty.
  template <class Field>
  bool assign(const char* name, Field& field) const {
    const Argument given = keyword(name);
    if (!given.value.is_valid()) return false;
    constexpr bool kTakesNone = std::is_same_v<Field, Axes> || requires { field.has_value(); };
    if (kTakesNone || !given.value.is_none()) field = given.as<Field>();
    return true;
  }

  template <class Options>
  Options options() const {
    Options result;
    std::size_t used = 0;
#define CROTON_KEYWORD(name) \
  if constexpr (requires { result.name; }) used += assign(#name, result.name) ? 1 : 0;
#include "keywords.inc"
#undef CROTON_KEYWORD
    require_all_used(used);
    return result;
  }

  const char* operation_;
  const nb::args& positional_;
  const nb::kwargs& keywords_;
};

/// Adds functions to the module. "linalg::solve" becomes `linalg_solve`.
class Binder {
 public:
  explicit Binder(nb::module_ module) : module_(std::move(module)) {}

  const nb::module_& module() const { return module_; }

  template <class Result, class... Parameters>
  void operator()(const char* name, Result (*function)(Parameters...)) const {
    define(name, reinterpret_cast<Erased>(function), [](Erased erased, const Arguments& arguments) {
      return invoke(reinterpret_cast<Result (*)(Parameters...)>(erased), arguments,
                    std::index_sequence_for<Parameters...>{});
    });
  }

 private:
  using Erased = void (*)();

  // All functions share one nanobind wrapper, which keeps the build quick.
  void define(const char* name, Erased function,
              nb::object (*call)(Erased, const Arguments&)) const;

  template <class Result, class... Parameters, std::size_t... kPositions>
  static nb::object invoke(Result (*function)(Parameters...),
                           [[maybe_unused]] const Arguments& arguments,
                           std::index_sequence<kPositions...>) {
    if constexpr (std::is_void_v<Result>) {
      function(arguments.get<std::remove_cvref_t<Parameters>>(kPositions)...);
      return nb::none();
    } else {
      return write(function(arguments.get<std::remove_cvref_t<Parameters>>(kPositions)...));
    }
  }

  nb::module_ module_;
};

/// Binds a function that has no overloads under its own name.
#define CROTON_BIND(function) bind(#function, croton::function)

void bind_arrays(const Binder& bind);
void bind_cudnn(const Binder& bind);
void bind_graph(const Binder& bind);
void bind_library(const Binder& bind);
void bind_function(const Binder& bind);
void bind_operation(const Binder& bind);
void bind_onnx(const Binder& bind);
void bind_tflite(const Binder& bind);
void bind_sampler(const Binder& bind);
void bind_saving(const Binder& bind);
void bind_copying(const Binder& bind);
void bind_data(const Binder& bind);
void bind_drawing(const Binder& bind);
void bind_distributed(const Binder& bind);
void bind_random(const Binder& bind);
void bind_sparse(const Binder& bind);
void bind_modules(const Binder& bind);
void bind_layers(const Binder& bind);
void bind_checkpoints(const Binder& bind);
void bind_solvers(const Binder& bind);

}  // namespace croton::python
