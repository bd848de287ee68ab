// The derivative of a scan: a forward scan that saves what is costly, then one in the other order.

#include <utility>

#include "control/control.hpp"
#include "ir/build.hpp"
#include "ir/rewrite.hpp"
#include "transforms/pull_back.hpp"

namespace croton::ir {
namespace {

/// The derivative of one step, on the body's own nodes.
struct ReversedStep {
  /// Per output of the body, a placeholder if it has a cotangent.
  Cotangents seeds;
  /// Per input of the body.
  Cotangents results;
};

/// Repeats until the carries' cotangents come out no more general than they went in.
ReversedStep reverse_step(const Reverse& reverse, const Graph& body, int carries) {
  const std::vector<bool> varies = spread_to_carries(body, carries, reverse.wanted);
  std::vector<int> wanted = axis_range(static_cast<int>(body.inputs.size()));
  std::erase_if(wanted, [&](int i) { return !varies[i] || !is_floating(body.inputs[i].dtype()); });
  const auto seed_for = [&](const Type& type, Zeros zeros, int steep_for) {
    return Cotangent{placeholder(type), zeros,
                     reverse.usages.empty() ? Tensor() : placeholder(type), steep_for};
  };
  ReversedStep step{Cotangents(body.outputs.size()), Cotangents(body.inputs.size())};
  for (std::size_t i = 0; i < body.outputs.size(); ++i) {
    const Type type =
        std::cmp_less(i, carries) ? sum_type(body.outputs[i]) : type_of(body.outputs[i]);
    const Cotangent given = seed_of(reverse, static_cast<int>(i));
    if (given.value.defined()) step.seeds[i] = seed_for(type, given.zeros, given.steep_for);
  }
  for (bool changed = true; changed;) {
    const Cotangents found =
        pull_back_unrounded(body.outputs, step.seeds, picked(body.inputs, wanted));
    for (std::size_t k = 0; k < wanted.size(); ++k) step.results[wanted[k]] = found[k];
    changed = false;
    for (const int i : axis_range(carries)) {
      Cotangent& seed = step.seeds[i];
      const Cotangent& result = step.results[i];
      // Without one of the two, some step gets a cotangent of zeros.
      const bool both = reverse.cotangents[i].defined() && result.value.defined();
      const Zeros zeros = std::max({seed.zeros, result.zeros, both ? Zeros::none : Zeros::unused});
      const int steep_for = std::max(seed.steep_for, result.steep_for);
      if (seed.value.defined() ? zeros == seed.zeros && steep_for == seed.steep_for
                               : !result.value.defined())
        continue;
      seed = seed_for(sum_type(body.outputs[i]), zeros, steep_for);
      changed = true;
    }
  }
  return step;
}

bool is_worth_saving(const Node& node) {
  return node.op == Op::contract || node.op == Op::routine || node.op == Op::composite ||
         (node.op == Op::map && node.attributes.scalar->costly);
}

/// The values of the forward step that `needed` uses and that are better stored than recomputed.
Tensors residuals_of(const Tensors& needed, const Graph& body, const Loop& loop) {
  const NodeSet per_step =
      dependents(topological_order(body), part(body.inputs, 0, loop.first_captured()));
  const auto is_saved = [&](const Node& node) {
    return per_step.contains(&node) && is_worth_saving(node) &&
           std::ranges::none_of(node.types,
                                [](const Type& type) { return depends_on_data(type.shape); });
  };
  Tensors residuals;
  for (const NodePtr& node : topological_order(needed, is_saved)) {
    if (is_saved(*node)) residuals = joined(residuals, outputs_of(node));
  }
  return residuals;
}

std::vector<int> defined_among(const Cotangents& cotangents, int begin, std::size_t end) {
  std::vector<int> positions = axis_range(begin, static_cast<int>(end));
  std::erase_if(positions, [&](int i) { return !cotangents[i].value.defined(); });
  return positions;
}

}  // namespace

Tensors reverse_scan(Reverse& reverse) {
  const Node& node = reverse.node;
  const Loop loop = loop_of(node);
  const Graph& body = node.attributes.bodies[0];
  const ReversedStep step = reverse_step(reverse, body, loop.carries);
  const std::vector<int> carried = defined_among(step.seeds, 0, loop.carries);
  const std::vector<int> stacked = defined_among(step.seeds, loop.carries, body.outputs.size());
  const std::vector<int> sliced = defined_among(step.results, loop.carries, loop.first_captured());
  const std::vector<int> summed =
      defined_among(step.results, loop.first_captured(), body.inputs.size());

  // The backward loop carries the carries' cotangents and the captured values' running sums, those
  // of halves in float32. Usages, if they are tracked, travel in the same way, after the values.
  const std::vector<Part> parts = tracked_parts(reverse);
  Graph backward;
  Tensors init;
  for (const Part which : parts) {
    for (const int i : carried) {
      const Type type = sum_type(body.inputs[i]);
      backward.inputs.push_back(step.seeds[i].*which);
      backward.outputs.push_back(part_as(step.results[i], which, type));
      init.push_back(part_as(seed_of(reverse, i), which, type));
    }
    for (const int i : summed) {
      const Type type = sum_type(body.inputs[i]);
      backward.inputs.push_back(placeholder(type));
      backward.outputs.push_back(
          map(kAdd, {backward.inputs.back(), part_as(step.results[i], which, type)}));
      init.push_back(zeros_of(type));
    }
  }
  for (const Part which : parts) {
    for (const int i : sliced)
      backward.outputs.push_back(part_as(step.results[i], which, type_of(body.inputs[i])));
  }
  if (backward.outputs.empty()) return {};

  const Tensors saved =
      joined(part(body.inputs, 0, loop.carries), residuals_of(backward.outputs, body, loop));
  // The forward loop may be pruned, but this one writes where that one would have read.
  Tensors checks;
  for (const NodePtr& inner : topological_order(body)) {
    if (inner->op == Op::check) checks.push_back(output_of(inner));
  }
  if (!checks.empty()) backward.outputs = placed_after(checks, backward.outputs);
  Tensors xs = part(scan_node(loop, {body.inputs, joined(body.outputs, saved)}, node.inputs),
                    body.outputs.size());
  backward.inputs = joined(backward.inputs, saved);
  for (const Part which : parts) {
    for (const int i : stacked) {
      backward.inputs.push_back(step.seeds[i].*which);
      xs.push_back(part_as(seed_of(reverse, i), which, node.types[i]));
    }
  }
  backward.inputs = joined(backward.inputs, part(body.inputs, loop.carries));
  xs = joined(xs, part(node.inputs, loop.carries, loop.first_captured()));
  const auto run_step = [&](const Tensors& own) {
    return instantiate(backward, joined(own, part(node.inputs, loop.first_captured()))).outputs;
  };
  const Tensors results = scan_nodes(run_step, init, xs, loop.length, !loop.reverse);

  Cotangents cotangents(node.inputs.size());
  auto next = results.begin();
  for (const std::vector<int>& targets : {joined(carried, summed), sliced}) {
    for (const Part which : parts) {
      for (const int i : targets) {
        cotangents[i].*which = cast(*next++, node.inputs[i].dtype());
        cotangents[i].zeros = std::max(reverse.zeros, step.results[i].zeros);
        cotangents[i].steep_for = step.results[i].steep_for;
      }
    }
  }
  return as_rule_gives(cotangents, reverse);
}

}  // namespace croton::ir
