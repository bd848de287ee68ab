#include "rules/stabilize.hpp"

#include "croton/operators.hpp"
#include "host/made_once.hpp"
#include "ir/coerce.hpp"
#include "primitives/core.hpp"
#include "rules/across_bodies.hpp"
#include "rules/exponentials.hpp"
#include "rules/rewrite_log.hpp"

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
    return Sum{exponents, node.attributes.axes, total};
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
        places = picked(node.attributes.axes, places);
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
    return make_composite(kSoftmax, {exponents}, {.axes = sum->axes})[0];
  }

  const TensorSet& opaque_;
};

/// The square of a Euclidean norm is smooth at 0, although the norm is not.
Tensor as_sum_of_squares(const Node& node, const TensorSet& opaque) {
  const bool squares =
      (is_map(node, "pow") && is_filled_with(node.inputs[1], 2)) ||
      (is_map(node, "multiply") && equivalent(node.inputs[0], node.inputs[1], opaque));
  if (!squares) return {};
  const Peeled peeled = peel(node.inputs[0], opaque);
  const Node& norm = node_of(peeled.core);
  if (norm.primitive->name != "norm" || norm.attributes.value.values<double>()[0] != 2) return {};
  return peeled.viewed(reduce(kAdd, norm.inputs[0] * norm.inputs[0], norm.attributes.axes));
}

/// The stable form of a node, or undefined if it has none.
Tensor stable_form(const NodePtr& node, const TensorSet& opaque) {
  const RuleSet& rules = runtime::made_once([] { return RuleSet(stabilizing_rules()); });
  if (node->op != Op::map) return {};
  Tensor better = rules.apply(node, opaque);
  // A rule may leave a form that the others know, like log1p of a sum of exponentials.
  const Node& current = better.defined() ? node_of(better) : *node;
  Tensor best = noted("softmax", SoftmaxFinder(opaque).apply(current));
  if (!best.defined()) best = noted("work-on-exponents", on_exponents(current, opaque));
  if (!best.defined()) best = noted("square-of-norm", as_sum_of_squares(current, opaque));
  return best.defined() ? best : better;
}

Tensors stable_results(const NodePtr& node, const TensorSet& opaque) {
  if (const Tensor better = stable_form(node, opaque); better.defined()) return {better};
  if (node->attributes.bodies.empty()) return outputs_of(node);
  return outputs_of(
      rewrite_bodies(node, [&](const NodePtr& inner) { return stable_results(inner, opaque); }));
}

}  // namespace

Graph stabilize(const Graph& graph) {
  const TensorSet none;
  return rewrite(graph,
                 [&](const NodePtr& node, const NodePtr&) { return stable_results(node, none); });
}

StableCopy::StableCopy(const Tensors& outputs, const Tensors& variables) {
  const TensorSet pinned(variables.begin(), variables.end());
  TensorSet opaque;
  Images stand_ins;
  const auto stands_for = [&](const Tensor& copy, const Tensor& original) {
    // Of log(exp(x)) and x, which have one copy, the first is the simpler.
    if (node_of(copy).serial >= first_serial_ && !originals_.has(copy))
      originals_.set(copies_.emplace_back(copy), original);
  };
  const auto copy = [&](const NodePtr& node, const NodePtr& original) {
    Tensors results = stable_results(node, opaque);
    for (const Tensor& output : outputs_of(original)) {
      Tensor& result = results[index_of(output)];
      stands_for(result, output);
      if (!pinned.contains(output)) continue;
      result = after(result, {});
      stands_for(result, output);
      opaque.insert(result);
      stand_ins.set(output, result);
    }
    return results;
  };
  this->outputs = rewrite({.outputs = outputs}, copy).outputs;
  this->variables = stand_ins(variables);
}

Tensors StableCopy::on_originals(const Tensors& results) const {
  const auto is_settled = [&](const Node& node) {
    return node.serial < first_serial_ || originals_.has({node, 0});
  };
  Images images = originals_;
  for (const NodePtr& node : topological_order(results, is_settled)) {
    if (!is_settled(*node))
      images.set(outputs_of(node), outputs_of(with_inputs(node, images(node->inputs))));
  }
  return images(results);
}

}  // namespace croton::ir
