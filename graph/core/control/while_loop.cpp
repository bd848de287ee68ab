// A loop that runs while a test holds. Its first carry counts the steps.

#include "control/control.hpp"
#include "control/updates.hpp"
#include "croton/operators.hpp"
#include "interpreter/interpreter.hpp"
#include "ir/coerce.hpp"
#include "ir/rewrite.hpp"
#include "primitives/core.hpp"

namespace croton::ir {
namespace {

Arrays evaluate_while(const Evaluation& evaluation) {
  const Interpreter test(evaluation.node.attributes.bodies[0]);
  const Interpreter step(evaluation.node.attributes.bodies[1]);
  Arrays arguments = evaluation.inputs;
  while (test.run(arguments, evaluation.sizes)[0].values<bool>()[0]) {
    std::ranges::move(step.run(arguments, evaluation.sizes), arguments.begin());
  }
  return part(arguments, 0, evaluation.node.types.size());
}

}  // namespace

const Primitive kWhileLoop{"while_loop", Op::while_loop, evaluate_while, reverse_while};
const Savable kSavable{&kWhileLoop};

Tensors while_nodes(const TensorFunction& test, const TensorFunction& step, const Tensors& init) {
  const Tensors inputs = joined({filled({int64, {}}, 0)}, init);
  const std::uint64_t first_serial = next_serial();
  const Tensors parameters = placeholders(types_of(inputs));
  const Tensor& count = parameters[0];
  const Tensors go_on = salted(test(parameters), first_serial, count);
  const Tensors next = salted(joined({count + 1}, step(parameters)), first_serial, count);
  if (!updated_by(go_on, first_serial).empty())
    fail<Error>("a loop's test cannot update a shared value: do that in its step");
  // The test reads the state as the steps leave it.
  const CarriedState state(joined(go_on, next), first_serial);
  Closure closure =
      close_bodies(joined(parameters, state.parameters),
                   {{state.step.roots[0]}, joined(part(state.step.roots, 1), state.step.values)},
                   first_serial, false);
  const Tensors carries = joined(inputs, state.targets);
  const Tensors results = make_nodes(kWhileLoop, joined(carries, closure.captured),
                                     {.bodies = std::move(closure.bodies)}, types_of(carries));
  return updating(part(results, 0, inputs.size()), state.targets, part(results, inputs.size()));
}

}  // namespace croton::ir
