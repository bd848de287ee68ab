#include "rules/stabilize.hpp"

#include "control/checkpoint.hpp"
#include "croton/operators.hpp"
#include "host/made_once.hpp"
#include "ir/coerce.hpp"
#include "primitives/core.hpp"
#include "rules/across_bodies.hpp"
#include "rules/exponentials.hpp"
#include "rules/intervals.hpp"
#include "rules/lengths.hpp"
#include "rules/rewrite_log.hpp"
#include "rules/small_accesses.hpp"

namespace croton::ir {
namespace {

/// Recognises a softmax that is written out.
class SoftmaxFinder {
 public:
  explicit SoftmaxFinder(const TensorSet& opaque) : opaque_(opaque) {}

  Tensor apply(const Node& node) const {
    return is_map(node, "divide") ? as_softmax(node.inputs[0], node.inputs[1]) : Tensor();
  }

 private:
  struct Sum {
    Tensor exponents;
    std::vector<int> axes;
    Peeled total;
  };

  Tensor exponents_of(const Tensor& tensor) const {
    const Peeled peeled = peel(tensor, opaque_);
    const Node& node = node_of(peeled.core);
    return is_map(node, "exp") && !opaque_.contains(peeled.core) ? peeled.viewed(node.inputs[0])
                                                                 : Tensor();
  }

  std::optional<Sum> as_sum(const Tensor& tensor) const {
    const Peeled total = peel(tensor, opaque_);
    const Node& node = node_of(total.core);
    if (node.op != Op::reduce || node.attributes.scalar != &kAdd || opaque_.contains(total.core))
      return {};
    const Tensor exponents = exponents_of(node.inputs[0]);
    if (!exponents.defined()) return {};
    return Sum{exponents, axes_of(node), total};
  }

  /// Whether the views only put the summed axes back in their places.
  static bool restores_axes(const Sum& sum) {
    const auto long_axes = [](const Shape& shape, std::vector<int> axes) {
      std::erase_if(axes, [&](int axis) { return shape[axis] == 1; });
      return axes;
    };
    const Shape& full = sum.exponents.shape();
    const Shape& kept = sum.total.core.shape();
    std::vector<int> places = long_axes(kept, axis_range(sum.total.core.ndim()));
    for (auto view = sum.total.views.rbegin(); view != sum.total.views.rend(); ++view) {
      const Node& node = **view;
      const Shape& from = node.inputs[0].shape();
      const Shape& to = node.types[0].shape;
      const std::vector<int> before = long_axes(from, axis_range(static_cast<int>(from.size())));
      const std::vector<int> after = long_axes(to, axis_range(static_cast<int>(to.size())));
      if (node.op == Op::broadcast) {
        places = picked(axes_of(node), places);
      } else if (node.op == Op::reshape && picked(from, before) == picked(to, after)) {
        places = picked(after, positions_in(before, places));
      } else if (node.op != Op::after) {
        return false;
      }
    }
    return places == long_axes(full, other_axes(sum.axes, sum.exponents.ndim()));
  }

  Tensor as_softmax(const Tensor& numerator, const Tensor& denominator) const {
    const Tensor exponents = exponents_of(numerator);
    const std::optional<Sum> sum = exponents.defined() ? as_sum(denominator) : std::nullopt;
    if (!sum || !equivalent(exponents, sum->exponents, opaque_) || !restores_axes(*sum)) return {};
    return make_composite(kSoftmax, {exponents}, {AxisList{sum->axes}})[0];
  }

  const TensorSet& opaque_;
};

Tensor stable_interval(const Node& node, const TensorSet& opaque) {
  const std::optional<Interval> interval = as_interval(node, opaque);
  if (!interval) return {};
  Tensor tail = interval->high - interval->low;
  if (interval->factor != 1) tail = interval->factor * tail;
  return interval->central.defined() ? where(interval->is_central, interval->central, tail) : tail;
}

/// The stable form of a node, or undefined if it has none.
Tensor stable_form(const NodePtr& node, const TensorSet& opaque) {
  const RuleSet& rules = runtime::made_once([] { return RuleSet(stabilizing_rules()); });
  if (node->op == Op::composite)
    return noted("weights-as-factors", with_plain_weights(*node, opaque));
  if (node->op != Op::map) return {};
  Tensor better = rules.apply(node, opaque);
  // A rule may leave a form that the others know, like log1p of a sum of exponentials.
  const Node& current = better.defined() ? node_of(better) : *node;
  Tensor best = noted("softmax", SoftmaxFinder(opaque).apply(current));
  if (!best.defined()) best = noted("work-on-exponents", on_exponents(current, opaque));
  if (!best.defined()) best = noted("weights-as-factors", with_plain_weights(current, opaque));
  if (!best.defined()) best = noted("interval-from-its-tail", stable_interval(current, opaque));
  if (!best.defined()) best = noted("square-of-norm", smooth_square(current, opaque));
  return best.defined() ? best : better;
}

/// The nodes between `node` and the older ones that its stable form was built on, from `mark` on.
Tensors bypassed_by(const Tensor& form, const NodePtr& node, std::uint64_t mark) {
  const auto is_old = [&](const Node& other) { return other.serial < mark; };
  NodeSet kept;
  std::uint64_t oldest = mark;
  for (const NodePtr& used : topological_order({form}, is_old)) {
    if (!is_old(*used)) continue;
    kept.insert(used.get());
    oldest = std::min(oldest, used->serial);
  }
  const auto is_boundary = [&](const Node& other) {
    return other.serial < oldest || other.inputs.empty() || kept.contains(&other);
  };
  Tensors bypassed;
  for (const NodePtr& other : topological_order(node->inputs, is_boundary)) {
    if (!is_boundary(*other)) bypassed = joined(std::move(bypassed), outputs_of(other));
  }
  return bypassed;
}

/// Adds to `swallowed`, if given, what the results no longer go through.
Tensors stable_results(const NodePtr& node, const TensorSet& opaque, Tensors* swallowed = nullptr) {
  const std::uint64_t mark = next_serial();
  if (const Tensor better = stable_form(node, opaque); better.defined()) {
    if (swallowed != nullptr)
      *swallowed = joined(std::move(*swallowed), bypassed_by(better, node, mark));
    return {better};
  }
  if (node->attributes.bodies.empty()) return outputs_of(node);
  return outputs_of(rewrite_bodies(node, [&](const NodePtr& inner) -> Tensors {
    const std::uint64_t first_serial = next_serial();
    const Tensor smaller = noted("small-access", with_small_access(*inner));
    if (!smaller.defined()) return stable_results(inner, opaque, swallowed);
    if (swallowed != nullptr)
      *swallowed = joined(std::move(*swallowed), bypassed_by(smaller, inner, first_serial));
    return {smaller};
  }));
}

}  // namespace

Graph stabilize(const Graph& graph) {
  const TensorSet none;
  return rewrite(graph,
                 [&](const NodePtr& node, const NodePtr&) { return stable_results(node, none); });
}

StableCopy::StableCopy(const Tensors& outputs, const Tensors& variables) {
  const TensorSet pinned = set_of(variables);
  TensorSet opaque;
  Images stand_ins;
  Tensors bypassed;
  const auto stands_for = [&](const Tensor& copy, const Tensor& original) {
    // Of log(exp(x)) and x, which have one copy, the first is the simpler.
    if (node_of(copy).serial >= first_serial_ && !originals_.has(copy))
      originals_.set(copy, original);
  };
  const auto copy = [&](const NodePtr& node, const NodePtr& original) {
    const Tensors inner = tensors_inside(*original);
    // A checkpoint's derivative computes these again, so it would pass a variable among them by.
    const bool unwraps =
        std::ranges::any_of(inner, [&](const Tensor& x) { return pinned.contains(x); });
    Tensors results = unwraps ? node->primitive->decompose(node->inputs, node->attributes)
                              : stable_results(node, opaque, &bypassed);
    if (!unwraps) swallowed_ = joined(std::move(swallowed_), inner);
    // What became an older tensor, as log(exp(x)) does, is not gone through either.
    if (node->op == Op::map && !results[0].is(output_of(node)) &&
        node_of(results[0]).serial < node->serial && !pinned.contains({*original, 0}))
      swallowed_.push_back(output_of(original));
    for (int i = 0; i < std::ssize(results); ++i) {
      const Tensor output = output_of(original, i);
      Tensor& result = results[i];
      stands_for(result, output);
      // Nothing lies below an input or a shared value for a rule to reach.
      if (!pinned.contains(output) || node->op == Op::input || node->op == Op::shared) continue;
      result = variable(result);
      stands_for(result, output);
      opaque.insert(result);
      stand_ins.set(output, result);
    }
    return results;
  };
  // What is older than every variable has no derivative, and is stabilised when it is compiled.
  this->outputs = rewrite({.outputs = outputs}, copy, oldest_serial(variables)).outputs;
  this->variables = stand_ins(variables);
  // Those inside bodies are out of the user's reach.
  bypassed = originals_(bypassed);
  NodeSet outer;
  for (const NodePtr& node : nodes_since(oldest_serial(bypassed), outputs))
    outer.insert(node.get());
  for (const Tensor& tensor : bypassed) {
    if (outer.contains(&node_of(tensor))) swallowed_.push_back(tensor);
  }
}

Tensors StableCopy::noting_swallowed(Tensors derivatives) const {
  if (swallowed_.empty()) return derivatives;
  const Tensor note =
      make_node(kSwallowed, joined({filled({bool_, {}}, 1)}, swallowed_), {}, {bool_, {}});
  for (Tensor& derivative : derivatives) derivative = after(derivative, {note});
  return derivatives;
}

Tensors StableCopy::on_originals(const Tensors& results) const {
  if (originals_.empty()) return results;
  const auto is_settled = [&](const Node& node) {
    return node.serial < first_serial_ || originals_.has({node, 0});
  };
  Images images = originals_;
  for (const NodePtr& node : topological_order(results, is_settled)) {
    if (!is_settled(*node)) images.set(*node, images.rebuilt(node));
  }
  return images(results);
}

}  // namespace croton::ir
