#include "program/evaluator.hpp"

#include "ir/build.hpp"

namespace croton::ir {

Evaluator::Evaluator(const Definition& definition)
    : program_(close_program(definition)), interpreter_(to_core(program_.graph)) {}

Arrays Evaluator::operator()(Arrays arguments) const {
  for (const Tensor& shared : joined(program_.resizable, program_.shared))
    arguments.push_back(Shared(shared).get_value());
  SizeMap sizes;
  for (const auto& [symbol, input, axis] : program_.sizes)
    sizes[symbol] = arguments[input].shape()[axis];
  for (const Room& room : program_.rooms) sizes[room.symbol] = 0;
  while (true) {
    try {
      return interpreter_.run(joined(arguments, program_.constants), sizes);
    } catch (const Shortage& shortage) {
      sizes[shortage.room] = shortage.enough_after(sizes[shortage.room].value());
    }
  }
}

}  // namespace croton::ir
