#include "interpreter/effort.hpp"

#include <cmath>

#include "ir/build.hpp"
#include "ir/rewrite.hpp"
#include "traced/routine.hpp"

namespace croton::ir {
namespace {

/// An empty axis counts as 1, since loops over the others may still run.
double elements_of(const Shape& shape) {
  double count = 1;
  for (const Size& size : shape)
    count *= size.is_static() ? std::max(static_cast<double>(size.value()), 1.0) : HUGE_VAL;
  return count;
}

double effort_of(const Node& node) {
  if (node.op == Op::while_loop) return HUGE_VAL;
  double elements = 0;
  for (const Type& type : node.types) elements += elements_of(type.shape);
  const double results = elements;
  for (const Tensor& input : node.inputs) elements += elements_of(input.shape());
  // Every label is on two of the three tensors at least.
  if (node.op == Op::contract) {
    return elements + std::sqrt(results * elements_of(node.inputs[0].shape()) *
                                elements_of(node.inputs[1].shape()));
  }
  if (traced::is_traced(node)) return 500 * results;
  if (node.op == Op::routine) return elements * std::sqrt(elements);
  const double steps = node.op == Op::scan ? elements_of({node.get<Loop>().length}) : 1;
  for (const Graph& body : node.attributes.bodies) elements += steps * (1 + ir::effort_of(body));
  return elements;
}

}  // namespace

double effort_of(const Graph& graph) {
  double effort = 0;
  for (const NodePtr& node : topological_order(graph)) effort += effort_of(*node);
  return effort;
}

}  // namespace croton::ir
