#pragma once

#include "c/kernel.hpp"

namespace croton::codegen {

/// One form of a routine, called for each item of its batch.
struct RoutineCode {
  /// The form's C function, and the text that defines it.
  std::string function;
  std::string source;
  /// Empty, unless run-time sizes decide whether this form is the one to run.
  std::string condition;
  TaskCode task;
  /// Whether the task starts tasks of its own, and so needs the host.
  bool takes_host = false;
};

/// The forms that the step's sizes may call for.
std::vector<RoutineCode> write_routine(Unit& unit, const passes::Step& step);

}  // namespace croton::codegen
