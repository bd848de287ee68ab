#pragma once

// A traced routine is an elementwise function that needs loops or branches, such as a continued
// fraction. Its definition is C++ on scalar tensors, with the control flow of flow.hpp. That one
// text gives the value and all derivatives, for the interpreter, for vectors and for a GPU.

#include "traced/tape.hpp"

namespace croton::traced {

inline constexpr int kMostArguments = 4;

/// How often a derivative is taken for each argument, as one hexadecimal digit each.
using Orders = std::int64_t;
constexpr Orders once_for(int argument) { return Orders{1} << 4 * argument; }
constexpr int order_in(Orders orders, int argument) {
  return static_cast<int>(orders >> 4 * argument & 15);
}

/// A node's attributes: the derivative that each result is. 0 is the value.
struct Derivatives {
  std::vector<Orders> orders;
  void list(auto& each) { each(orders); }
};

struct Routine : ir::Primitive {
  constexpr Routine(std::string_view name, int arity, Tensor (*define)(const Tensors&))
      : Primitive{.name = name,
                  .op = ir::Op::routine,
                  .evaluate = run_tape,
                  .reverse = reverse_by_orders,
                  .batch = ir::batch_by_shifting_axes,
                  .read = ir::Typed::read<Derivatives>,
                  .signature = {.inputs = std::string_view(",,,", arity - 1)},
                  .fits = is_valid},
        arity(arity),
        define(define) {}

  /// The value or a derivative, for floats of one type and shape. It is computed in float64.
  Tensor operator()(const Tensors& arguments, Orders orders = 0) const;

  int arity;
  Tensor (*define)(const Tensors&);

  static ir::Arrays run_tape(const ir::Evaluation& evaluation);
  static Tensors reverse_by_orders(ir::Reverse& reverse);
  static bool is_valid(const ir::Node& node);
};

inline bool is_traced(const ir::Node& node) {
  return node.primitive->evaluate == Routine::run_tape;
}

Tape tape_of(const ir::Node& node);

template <const Routine& kRoutine>
Tensors own_partials(const Tensors& in, const Tensor& /*out*/) {
  Tensors partials;
  for (int i = 0; i < kRoutine.arity; ++i) partials.push_back(kRoutine(in, once_for(i)));
  return partials;
}

/// A row of the scalar table whose value is the routine's, as by default its derivatives are.
template <const Routine& kRoutine, int kArity>
constexpr ir::ScalarOp row(std::string_view name,
                           decltype(ir::ScalarOp::partials) partials = own_partials<kRoutine>) {
  return {.name = name,
          .arity = kArity,
          .expand = [](const Tensors& in) { return kRoutine(in); },
          .partials = partials,
          .costly = true};
}

}  // namespace croton::traced
