#pragma once

#include "convert.hpp"
#include "croton/function.hpp"

namespace croton::python {

/// The base class of croton.Function, which supplies the call itself.
nb::object callable_type();

/// A croton.Function.
nb::object write(const Function& function);
Function read(const Argument& argument, As<Function>);
Mode read(const Argument& argument, As<Mode>);

}  // namespace croton::python
