#include "rules/stabilize.hpp"

#include "croton/operators.hpp"
#include "ir/coerce.hpp"
#include "primitives/core.hpp"

namespace croton::ir {
namespace {

/// The forms that involve a sum over axes, which patterns cannot express.
class SumsOfExponentials {
 public:
  explicit SumsOfExponentials(const TensorSet& opaque) : opaque_(opaque) {}

  Tensor apply(const Node& node) const {
    if (is_map(node, "log")) return stable_log(node.inputs[0]);
    if (is_map(node, "divide")) return as_softmax(node.inputs[0], node.inputs[1]);
    return {};
  }

 private:
  struct Sum {
    Tensor exponents;
    std::vector<int> axes;
    Peeled total;
  };

  static bool is_map(const Node& node, std::string_view name) {
    return node.op == Op::map && node.attributes.scalar->name == name;
  }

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

  Tensor stable_log(const Tensor& x) const {
    if (const std::optional<Sum> sum = as_sum(x)) {
      return sum->total.viewed(
          make_composite(kLogSumExp, {sum->exponents}, {.axes = sum->axes})[0]);
    }
    const Peeled peeled = peel(x, opaque_);
    const Node& node = node_of(peeled.core);
    if (opaque_.contains(peeled.core)) return {};
    if (node.primitive == &kSoftmax) {
      return peeled.viewed(make_composite(kLogSoftmax, node.inputs, node.attributes)[0]);
    }
    // A mean of exponentials.
    if (is_map(node, "divide") && as_sum(node.inputs[0])) {
      return peeled.viewed(stable_log(node.inputs[0]) - elementwise("log", {node.inputs[1]}));
    }
    return {};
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

}  // namespace

Graph stabilize(const Graph& graph, Tensors* pinned) {
  static const RuleSet kRules(stabilizing_rules());
  const TensorSet originals =
      pinned != nullptr ? TensorSet(pinned->begin(), pinned->end()) : TensorSet();
  TensorSet opaque;
  Images stand_ins;
  const Graph result = rewrite(graph, [&](const NodePtr& node, const NodePtr& original) {
    std::vector<Graph> bodies;
    for (const Graph& body : node->attributes.bodies) bodies.push_back(stabilize(body));
    Tensors results = outputs_of(with_bodies(node, std::move(bodies)));
    Tensor better = kRules.apply(node, opaque);
    if (!better.defined()) better = SumsOfExponentials(opaque).apply(*node);
    if (better.defined()) results = {better};
    for (const Tensor& output : outputs_of(original)) {
      if (!originals.contains(output)) continue;
      Tensor& stand_in = results[index_of(output)];
      stand_in = after(stand_in, {});
      opaque.insert(stand_in);
      stand_ins.set(output, stand_in);
    }
    return results;
  });
  if (pinned != nullptr) *pinned = stand_ins(*pinned);
  // The inputs of a body are never pinned, so they are still the same nodes.
  return result;
}

}  // namespace croton::ir
