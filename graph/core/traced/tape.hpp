#pragma once

// What a traced routine does to one element: scalar operations on doubles and masks, in nested
// blocks. The interpreter runs a tape, and both back ends print it.

#include <span>

#include "scalar/scalar_op.hpp"

namespace croton::traced {

struct Tape {
  /// Values and blocks refer to each other by their positions in the lists below.
  static constexpr int kNone = -1;

  struct Value {
    enum class Kind : std::uint8_t {
      /// An argument, which are the first values, or a variable of a block.
      given,
      constant,
      apply,
      /// The number of its block's present step, from 1.
      step,
      /// The element of `numbers` for that step.
      entry,
      /// No value: its block runs here.
      block,
    };
    Kind kind = Kind::given;
    bool is_mask = false;
    const ir::ScalarOp* op = nullptr;
    std::vector<int> operands;
    std::vector<double> numbers;
    int block = kNone;
  };

  struct Variable {
    int value;
    int start;
    int next;
  };

  /// A loop, or with one step a branch. Its variables keep their last values after it.
  struct Block {
    int most_steps = 1;
    /// Masks: whether there is a first step, and whether there is another. kNone is true.
    int enters = kNone;
    int goes_on = kNone;
    std::vector<Variable> variables;
    std::vector<int> body;
  };

  std::vector<Value> values;
  /// The first is the whole routine.
  std::vector<Block> blocks;
  std::vector<int> results;

  /// `state` has a place for each value, with the arguments filled in.
  void run(std::span<double> state) const;
};

}  // namespace croton::traced
