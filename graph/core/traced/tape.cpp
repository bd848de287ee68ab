#include "traced/tape.hpp"

#include <array>

namespace croton::traced {
namespace {

using Kind = Tape::Value::Kind;

double applied(const Tape& tape, const Tape::Value& value, std::span<const double> state) {
  const double first = state[value.operands.front()];
  const double last = state[value.operands.back()];
  if (value.op == &ir::kWhere) return first != 0 ? state[value.operands[1]] : last;
  if (!tape.values[value.operands.back()].is_mask) return value.op->real.evaluate(first, last);
  const std::array<runtime::Number, 2> masks{
      {{.integer = first != 0 ? 1 : 0}, {.integer = last != 0 ? 1 : 0}}};
  return static_cast<double>(evaluate(*value.op, masks, bool_, bool_).integer);
}

void run_block(const Tape& tape, const Tape::Block& block, std::span<double> state, int* steps) {
  const auto holds = [&](int mask) { return mask == Tape::kNone || state[mask] != 0; };
  for (const Tape::Variable& variable : block.variables)
    state[variable.value] = state[variable.start];
  int& step = steps[&block - tape.blocks.data()];
  std::vector<double> next;
  bool is_active = holds(block.enters);
  for (step = 1; is_active && step <= block.most_steps; ++step) {
    for (const int id : block.body) {
      const Tape::Value& value = tape.values[id];
      switch (value.kind) {
        case Kind::apply: state[id] = applied(tape, value, state); break;
        case Kind::constant: state[id] = value.numbers[0]; break;
        case Kind::step: state[id] = steps[value.block]; break;
        case Kind::entry: state[id] = value.numbers[steps[value.block] - 1]; break;
        case Kind::block: run_block(tape, tape.blocks[value.block], state, steps); break;
        case Kind::given: break;
      }
    }
    is_active = holds(block.goes_on);
    next.clear();
    for (const Tape::Variable& variable : block.variables) next.push_back(state[variable.next]);
    for (std::size_t i = 0; i < next.size(); ++i) state[block.variables[i].value] = next[i];
  }
}

}  // namespace

void Tape::run(std::span<double> state) const {
  std::vector<int> steps(blocks.size());
  run_block(*this, blocks[0], state, steps.data());
}

}  // namespace croton::traced
