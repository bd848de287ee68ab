#pragma once

#include "function/binder.hpp"

namespace croton::compiler {

class Callable;

/// A call in Mode::check. Gives one array per output of the program's graph, and changes no input.
/// Throws for a new NaN, and where compiled and interpreted values differ by more than rounding.
ir::Arrays run_checked(const Callable& callable, const ir::Arrays& inputs, const Binding& binding);

}  // namespace croton::compiler
