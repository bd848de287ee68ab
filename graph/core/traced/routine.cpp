#include "traced/routine.hpp"

#include "croton/operators.hpp"
#include "ir/build.hpp"
#include "ir/verify.hpp"

namespace croton::traced {

using namespace ir;

namespace {

/// The code grows several times with each order.
constexpr int kHighestOrder = 6;

int total_order(Orders orders) {
  int total = 0;
  for (const int argument : axis_range(kMostArguments)) total += order_in(orders, argument);
  return total;
}

}  // namespace

Tensor Routine::operator()(const Tensors& arguments, Orders orders) const {
  if (total_order(orders) > kHighestOrder)
    fail<Error>("{} has derivatives only up to order {}", name, kHighestOrder);
  Tensors wide;
  for (const Tensor& argument : arguments) wide.push_back(cast(argument, float64));
  return cast(make_node(*this, wide, {Derivatives{{orders}}}, type_of(wide[0])),
              arguments[0].dtype());
}

Arrays Routine::run_tape(const Evaluation& evaluation) {
  const Tape tape = tape_of(evaluation.node);
  const Arrays& inputs = evaluation.inputs;
  Arrays results;
  for (const int index : axis_range(static_cast<int>(tape.results.size())))
    results.push_back(evaluation.result(index));
  std::vector<double> state(tape.values.size());
  for (std::int64_t i = 0; i < results[0].size(); ++i) {
    for (std::size_t k = 0; k < inputs.size(); ++k) state[k] = runtime::load(inputs[k], i).real;
    tape.run(state);
    for (std::size_t k = 0; k < results.size(); ++k)
      runtime::store(results[k], i, {.real = state[tape.results[k]]});
  }
  return results;
}

Tensors Routine::reverse_by_orders(Reverse& reverse) {
  const auto& routine = static_cast<const Routine&>(*reverse.node.primitive);
  const std::vector<Orders>& orders = reverse.node.get<Derivatives>().orders;
  const ScalarOp& product = reverse.zeros == Zeros::none ? kChain : kMaskedChain;
  Tensors cotangents(routine.arity);
  for (const int i : axis_range(routine.arity)) {
    for (std::size_t k = 0; k < orders.size() && reverse.wanted[i]; ++k) {
      if (!reverse.cotangents[k].defined()) continue;
      const Tensor slope = routine(reverse.node.inputs, orders[k] + once_for(i));
      const Tensor part = map(product, {reverse.cotangents[k], slope});
      cotangents[i] = cotangents[i].defined() ? cotangents[i] + part : part;
    }
  }
  return cotangents;
}

bool Routine::is_valid(const Node& node) {
  const int arity = static_cast<const Routine&>(*node.primitive).arity;
  const std::vector<Orders>& orders = node.get<Derivatives>().orders;
  const Type type{float64, node.inputs[0].shape()};
  return alike(types_of(node.inputs), std::vector(arity, type)) &&
         alike(node.types, std::vector(orders.size(), type)) &&
         std::ranges::all_of(orders, [&](Orders each) {
           return each >= 0 && each < once_for(arity) && total_order(each) <= kHighestOrder;
         });
}

}  // namespace croton::traced
