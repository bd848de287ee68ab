// The derivative of a scan: a forward scan that saves what is costly, then one in the other order.

#include <utility>

#include "control/buffers.hpp"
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

/// With a small fixed bound in place of each size from data that has one, as min(k, 1) does.
Shape padded(Shape shape) {
  for (Size& size : shape) {
    const Size bound = estimate(size);
    if (depends_on_data(size) && !is_large({bound}) && provably_nonnegative(bound - size))
      size = bound;
  }
  return shape;
}

/// Says which values of the forward step are better stored than computed again. What is read from
/// a buffer is, so that the buffer need not be.
class Saving {
 public:
  Saving(const Node& scan, const Graph& backward) : scan_(scan), body_(scan.attributes.bodies[0]) {
    late_ = dependents(topological_order(backward.outputs), backward.inputs);
    per_step_ =
        dependents(topological_order(body_), part(body_.inputs, 0, loop_of(scan).first_captured()));
    for (const int input : continued_inputs(scan)) {
      if (input >= 0) written_.insert(body_.inputs[input]);
    }
  }

  bool operator()(const Node& node) {
    if (late_.contains(&node) || node.op == Op::input) return false;
    const auto is_written = [&](const Tensor& x) { return written_.contains(versions_.first(x)); };
    if (is_small_read(node))
      return may_change(node) && !depends_on_data(padded(node.types[0].shape));
    if (std::ranges::any_of(node.types,
                            [](const Type& type) { return depends_on_data(type.shape); }))
      return false;
    if (is_control_flow(node.op)) return std::ranges::any_of(node.inputs, is_written);
    return per_step_.contains(&node) && is_worth_saving(node);
  }

 private:
  /// From step to step, or from one run of the loop to the next within an outer one.
  bool may_change(const Node& read) {
    const Tensor source = versions_.first(read.inputs[0]);
    const auto input =
        std::ranges::find_if(body_.inputs, [&](const Tensor& x) { return x.is(source); });
    if (input == body_.inputs.end()) return false;
    const Tensor outer = versions_.first(scan_.inputs[input - body_.inputs.begin()]);
    return written_.contains(source) || (op_of(outer) == Op::input && outer.name().empty());
  }

  const Node& scan_;
  const Graph& body_;
  NodeSet late_;
  NodeSet per_step_;
  TensorSet written_;
  Versions versions_;
};

/// A buffer that the derivative reads whole is not stored either. The backward loop carries it, and
/// puts back what each write replaced.
struct Undoing {
  /// Nothing unless only small writes lead from the carry to its next value.
  static std::optional<Undoing> of(const Tensor& carry, const Tensor& next) {
    Undoing undoing{.carried = placeholder(type_of(carry))};
    Tensor restored = undoing.carried;
    for (Tensor version = next;; version = node_of(version).inputs[0]) {
      undoing.versions.emplace_back(version, restored);
      const Node& write = node_of(version);
      if (version.is(carry)) return is_large(carry.shape()) ? std::optional(undoing) : std::nullopt;
      if (version.shape() != carry.shape() || (write.op != Op::after && !is_small_write(write)))
        return std::nullopt;
      if (write.op == Op::after) continue;
      if (depends_on_data(write.inputs[1].shape()) || depends_on_data(sizes_of(write)))
        return std::nullopt;
      restored = undoing.undo(write, restored);
    }
  }

  Tensor carried;
  /// Each version in the forward step, from the last on, with what stands for it.
  TensorPairs versions;
  /// Values of the forward step, with what stands for them.
  TensorPairs log;

  Tensor logged(const Tensor& x) { return log.emplace_back(x, placeholder(type_of(x))).second; }

  Tensor undo(const Node& write, const Tensor& later) {
    const Tensor& base = write.inputs[0];
    if (write.op == Op::insert)
      return insert(later, logged(slice(base, region_of(write))), region_of(write));
    Tensors indices = part(write.inputs, 2);
    const Tensor replaced = logged(gather(base, indices));
    for (Tensor& index : indices) index = logged(index);
    return scatter(later, replaced, indices);
  }
};

std::vector<int> defined_among(const Cotangents& cotangents, int begin, std::size_t end) {
  std::vector<int> positions = axis_range(begin, static_cast<int>(end));
  std::erase_if(positions, [&](int i) { return !cotangents[i].value.defined(); });
  return positions;
}

/// `backward` takes carries and rows, and uses the forward step's own nodes besides. Gives its
/// carries and stacks.
Tensors run_backward(const Node& scan, const Graph& backward, const Tensors& init,
                     const Tensors& xs) {
  const Loop& loop = loop_of(scan);
  const Graph& body = scan.attributes.bodies[0];
  Saving saving(scan, backward);
  const TensorSet carries = set_of(part(body.inputs, 0, loop.carries));
  // Each is a value to stack, and what stands for it in `backward`.
  TensorPairs saved;
  TensorPairs unpadded;
  Tensors versions;
  Tensors stand_ins;
  Tensors undone_inputs;
  Tensors undone_outputs;
  std::vector<int> undone;
  const auto is_stored = [&](const Node& node) {
    return carries.contains({node, 0}) || saving(node);
  };
  for (const Tensor& value : residuals_of(backward.outputs, is_stored)) {
    const auto carry =
        std::ranges::find_if(body.inputs, [&](const Tensor& x) { return x.is(value); }) -
        body.inputs.begin();
    const auto undoing =
        carry < loop.carries ? Undoing::of(value, body.outputs[carry]) : std::nullopt;
    if (!undoing && depends_on_data(value.shape()) && carry >= loop.carries) {
      const Type type{value.dtype(), padded(value.shape())};
      const Region corner = Region::whole(value.shape());
      saved.emplace_back(insert(zeros_of(type), value, corner), placeholder(type));
      unpadded.emplace_back(value, slice(saved.back().second, corner));
      continue;
    }
    if (!undoing) {
      saved.emplace_back(value, value);
      continue;
    }
    saved = joined(std::move(saved), undoing->log);
    for (const auto& [version, stand_in] : undoing->versions) {
      versions.push_back(version);
      stand_ins.push_back(stand_in);
    }
    undone.push_back(static_cast<int>(carry));
    undone_inputs.push_back(undoing->carried);
    undone_outputs.push_back(undoing->versions.back().second);
  }

  Graph forward{body.inputs, body.outputs};
  Graph step{joined(undone_inputs, backward.inputs), joined(undone_outputs, backward.outputs)};
  for (const auto& [value, stand_in] : saved) {
    forward.outputs.push_back(value);
    step.inputs.push_back(stand_in);
  }
  step.inputs = joined(step.inputs, part(body.inputs, loop.carries));
  if (!unpadded.empty()) {
    const Tensors all = substitute(joined(joined(step.inputs, versions), step.outputs), unpadded);
    const std::size_t inputs = step.inputs.size();
    step = {part(all, 0, inputs), part(all, inputs + versions.size())};
    versions = part(all, inputs, inputs + versions.size());
  }
  const Tensors stacks = scan_node(loop, forward, scan.inputs);
  const auto run_step = [&](const Tensors& own) {
    const Tensors arguments = joined(own, part(scan.inputs, loop.first_captured()));
    const Tensors earlier = instantiate({step.inputs, stand_ins}, arguments).outputs;
    return instantiate({joined(step.inputs, versions), step.outputs}, joined(arguments, earlier))
        .outputs;
  };
  const Tensors sequences = joined(joined(xs, part(stacks, body.outputs.size())),
                                   part(scan.inputs, loop.carries, loop.first_captured()));
  return part(scan_nodes(run_step, joined(picked(stacks, undone), init), sequences, loop.length,
                         !loop.reverse),
              undone.size());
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

  // The forward loop may be pruned, but this one writes where that one would have read.
  backward.outputs = placed_after_checks(body, backward.outputs);
  Tensors xs;
  for (const Part which : parts) {
    for (const int i : stacked) {
      backward.inputs.push_back(step.seeds[i].*which);
      xs.push_back(part_as(seed_of(reverse, i), which, node.types[i]));
    }
  }
  const Tensors results = run_backward(node, backward, init, xs);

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
