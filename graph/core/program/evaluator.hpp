#pragma once

#include "interpreter/interpreter.hpp"
#include "program/program.hpp"

namespace croton::ir {

/// Interprets a graph whose inputs have fixed shapes. Shared values are read, and never updated.
class Evaluator {
 public:
  explicit Evaluator(const Definition& definition);

  Arrays operator()(Arrays arguments) const;

 private:
  Program program_;
  Interpreter interpreter_;
};

}  // namespace croton::ir
