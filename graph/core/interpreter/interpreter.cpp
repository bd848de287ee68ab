#include "interpreter/interpreter.hpp"

#include "host/interrupt.hpp"
#include "ir/rewrite.hpp"

namespace croton::ir {
namespace {

/// Loops and branches run their bodies under the observer of the outermost run.
constinit thread_local const Interpreter::Observer* outermost = nullptr;

class Observing {
 public:
  explicit Observing(const Interpreter::Observer& observe) : outer_(outermost) {
    if (observe) outermost = &observe;
  }
  ~Observing() { outermost = outer_; }
  Observing(const Observing&) = delete;
  Observing& operator=(const Observing&) = delete;

 private:
  const Interpreter::Observer* outer_;
};

}  // namespace

Interpreter::Interpreter(Graph graph)
    : graph_(std::move(graph)), order_(topological_order(graph_)) {}

Arrays Interpreter::run(const Arrays& arguments, SizeMap& sizes, const Observer& observe) const {
  const Observing observing(observe);
  TensorMap<Array> values;
  for (std::size_t i = 0; i < arguments.size(); ++i) values[graph_.inputs[i]] = arguments[i];
  const auto values_of = [&](const Tensors& tensors) {
    Arrays arrays;
    for (const Tensor& tensor : tensors) arrays.push_back(values.at(tensor));
    return arrays;
  };
  for (const NodePtr& node : order_) {
    runtime::stop_if_interrupted();
    if (node->op == Op::input) continue;
    const OriginScope scope(node->origin);
    const Arrays inputs = values_of(node->inputs);
    Arrays results = node->primitive->evaluate({*node, inputs, sizes});
    if (outermost != nullptr) (*outermost)(*node, inputs, results);
    for (std::size_t i = 0; i < results.size(); ++i)
      values[{*node, static_cast<int>(i)}] = results[i];
  }
  return values_of(graph_.outputs);
}

}  // namespace croton::ir
