#include "interpreter/interpreter.hpp"

#include "ir/rewrite.hpp"

namespace croton::ir {

Interpreter::Interpreter(Graph graph)
    : graph_(std::move(graph)), order_(topological_order(graph_)) {}

Arrays Interpreter::run(const Arrays& arguments, SizeMap& sizes, const Observer& observe) const {
  TensorMap<Array> values;
  for (std::size_t i = 0; i < arguments.size(); ++i) values[graph_.inputs[i]] = arguments[i];
  const auto values_of = [&](const Tensors& tensors) {
    Arrays arrays;
    for (const Tensor& tensor : tensors) arrays.push_back(values.at(tensor));
    return arrays;
  };
  for (const NodePtr& node : order_) {
    if (node->op == Op::input) continue;
    const OriginScope scope(node->origin);
    const Arrays inputs = values_of(node->inputs);
    const Arrays results = node->primitive->evaluate({*node, inputs, sizes});
    if (observe) observe(*node, inputs, results);
    for (std::size_t i = 0; i < results.size(); ++i)
      values[{*node, static_cast<int>(i)}] = results[i];
  }
  return values_of(graph_.outputs);
}

}  // namespace croton::ir
