#pragma once

// The graph that a traced routine's definition builds, and its derivatives in forward mode. A
// variable of a loop or a branch is a placeholder, and each derivative of it is one more variable.

#include <deque>
#include <map>

#include "ir/tables.hpp"
#include "traced/flow.hpp"
#include "traced/routine.hpp"

namespace croton::traced {

class Trace {
 public:
  struct Block {
    Loop loop;
    int parent = Tape::kNone;
    Tensor goes_on;
    /// Its variables for which `define` was called.
    Tensors variables;
  };

  /// What a placeholder stands for.
  struct Leaf {
    Tape::Value::Kind kind = Tape::Value::Kind::given;
    int block = 0;
    std::vector<double> table;
    /// A variable is this derivative of one that the definition made.
    Tensor original;
    Orders orders = 0;
    Tensor start;
    Tensor next;
    /// Only for a sum.
    Tensor term;
    /// What a step leaves in it, once it is defined: `next`, a derivative of that, or NaN.
    Tensor last;
  };

  /// While it lives, the functions of flow.hpp work on it.
  explicit Trace(const Routine& routine);
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  /// That derivative of the result, with all the variables that it needs defined.
  Tensor result(Orders orders);

  const Tensors& arguments() const { return arguments_; }
  const Block& block(int index) const { return blocks_[index]; }
  const Leaf& leaf(const Tensor& placeholder) const { return leaves_.at(placeholder); }
  /// The block in which the tensor is computed.
  int block_of(const Tensor& x) const;
  /// Nodes made from now on belong to that block.
  void enter(int block) { entered_.emplace_back(ir::next_serial(), block); }

  Tensors run_loop(const Tensors& starts, const Loop& loop,
                   const std::function<Step(const Tensor&, const Tensors&)>& body);
  Tensor entry_of(std::vector<double> table);
  void note_slope(const Tensor& value, const Tensor& x, std::function<Tensor()> slope);
  void note_partial(const Tensor& value, const Tensor& x, const Tensor& partial);

 private:
  struct Slope {
    Tensor x;
    std::function<Tensor()> make;
    Tensor made;
  };

  Tensor add_leaf(Leaf leaf);
  bool depends_on(const Tensor& x, int argument, ir::TensorSet& seen) const;
  /// Undefined stands for zero.
  Tensor tangent(const Tensor& x, int argument);
  Tensor tangent_of_leaf(const Tensor& x, int argument);
  Tensor tangent_by_slope(const Tensor& value, int argument);
  Tensor derivative(Tensor x, Orders orders);
  Tensor derived_variable(const Tensor& original, Orders orders);
  void define_all_below(const Tensor& x);
  void define(const Tensor& variable);

  Tensors arguments_;
  Tensor (*define_)(const Tensors&);
  Tensor value_;
  std::deque<Block> blocks_{Block{}};
  std::vector<std::pair<std::uint64_t, int>> entered_{{0, 0}};
  ir::TensorMap<Leaf> leaves_;
  ir::TensorMap<std::map<Orders, Tensor>> derived_;
  std::array<ir::TensorMap<Tensor>, kMostArguments> tangents_;
  ir::TensorMap<Slope> slopes_;
  ir::TensorSet visited_;
};

}  // namespace croton::traced
