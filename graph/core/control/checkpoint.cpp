// Values whose derivative computes them again, rather than keeping what lay on the way.

#include "control/checkpoint.hpp"

#include "complex/parts.hpp"
#include "control/control.hpp"
#include "croton/transforms.hpp"
#include "ir/build.hpp"
#include "ir/rewrite.hpp"
#include "ir/verify.hpp"
#include "primitives/printing.hpp"
#include "transforms/batching.hpp"
#include "transforms/pull_back.hpp"

namespace croton {
namespace ir {
namespace {

Tensor delayed(const Tensor& x, const Tensors& triggers) {
  return make_node(kDelay, joined({x}, triggers), {}, type_of(x));
}

Tensors checkpoint_node(const Tensors& values, const Tensors& sources, Closure closure) {
  return make_nodes(kCheckpoint, joined(joined(values, sources), closure.captured),
                    {.typed = Passing{std::ssize(values)}, .bodies = std::move(closure.bodies)},
                    types_of(values));
}

Tensors reverse_checkpoint(Reverse& reverse) {
  const std::size_t count = reverse.outputs.size();
  Tensors triggers;
  for (const Tensor& cotangent : reverse.cotangents) {
    if (cotangent.defined()) triggers.push_back(stop_gradient(cotangent));
  }
  const auto compute_again = [&](Tensors sources) {
    for (Tensor& source : sources) {
      if (!is_effect(op_of(source)) && !uniform_value(source)) source = delayed(source, triggers);
    }
    return instantiate(reverse.node.attributes.bodies[0], sources).outputs;
  };
  Reverse inner = reverse;
  inner.wanted = part(reverse.wanted, count);
  const Cotangents found = pull_back_call(compute_again, part(reverse.node.inputs, count), inner);
  return as_rule_gives(joined(Cotangents(count), found), reverse);
}

Tensors batch_checkpoint(const Batch& batch) {
  const Graph& body = batch.node.attributes.bodies[0];
  const int count = static_cast<int>(batch.node.types.size());
  Tensors values;
  for (const int i : axis_range(count)) values.push_back(batch.batched(i));
  const Tensors sources = part(batch.inputs, count);
  const std::uint64_t first_serial = next_serial();
  const Tensors parameters = placeholders(types_of(sources));
  const Tensors outputs =
      batch_call([&](const Tensors& item) { return instantiate(body, item).outputs; }, parameters,
                 types_of(body.inputs), batch.size, true);
  return checkpoint_node(values, sources, close_bodies(parameters, {outputs}, first_serial, false));
}

bool checkpoint_fits(const Node& node) {
  return passes_on(node) && maps(node.attributes.bodies[0],
                                 part(types_of(node.inputs), node.types.size()), node.types);
}

}  // namespace

Tensors tensors_inside(const Node& node) {
  if (node.primitive != &kCheckpoint) return {};
  NodeSet outside;
  for (const Tensor& source : part(node.inputs, node.types.size()))
    outside.insert(&node_of(source));
  const auto is_outside = [&](const Node& other) {
    return other.inputs.empty() || outside.contains(&other);
  };
  Tensors inside;
  for (const NodePtr& other :
       topological_order(part(node.inputs, 0, node.types.size()), is_outside)) {
    if (!is_outside(*other)) inside = joined(std::move(inside), outputs_of(other));
  }
  return inside;
}

const Primitive kCheckpoint{.name = "checkpoint",
                            .op = Op::custom,
                            .reverse = reverse_checkpoint,
                            .batch = batch_checkpoint,
                            .decompose = passed_on,
                            .read = Typed::read<Passing>,
                            .fits = checkpoint_fits};

const Primitive kDelay{
    .name = "delay",
    .op = Op::composite,
    .evaluate = [](const Evaluation& evaluation) { return part(evaluation.inputs, 0, 1); },
    .reverse = [](Reverse& reverse) { return Tensors{reverse.cotangent()}; },
    .batch =
        [](const Batch& batch) { return Tensors{delayed(batch.inputs[0], part(batch.inputs, 1))}; },
    .decompose = [](const Tensors& inputs, const Attributes&) { return part(inputs, 0, 1); },
    .fits = [](const Node& node) { return alike(node.types, {type_of(node.inputs[0])}); }};
const Savable kSavable{&kCheckpoint, &kDelay};

}  // namespace ir

TensorFunction checkpoint(TensorFunction fn, Site site) {
  return [fn = std::move(fn), site](const Tensors& arguments) {
    const ir::PublicCall call("checkpoint", site);
    const std::uint64_t first_serial = ir::next_serial();
    const Tensors results = ir::call_user(fn, arguments);
    Tensors values = ir::in_parts(results);
    if (values.empty()) return values;
    ir::Closure closure = ir::close_bodies({}, {values}, first_serial, false);
    // Assertions and prints have had their turn in the first computation.
    closure.bodies[0] = ir::without_effects(closure.bodies[0], {ir::Op::check, ir::Op::print});
    return ir::from_parts(ir::checkpoint_node(values, {}, std::move(closure)), results);
  };
}

}  // namespace croton
