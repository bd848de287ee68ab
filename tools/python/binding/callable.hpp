#pragma once

#include "convert.hpp"
#include "croton/function.hpp"

namespace croton::python {

/// The base class of croton.Function, which supplies the call itself.
nb::object callable_type();

/// A croton.Function. With `single` it returns its one output, else a list.
nb::object write(const Function& function, bool single);
Function read(const Argument& argument, As<Function>);
Mode read(const Argument& argument, As<Mode>);

}  // namespace croton::python
