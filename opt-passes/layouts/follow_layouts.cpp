// Only the last axis decides whether a CPU loads whole vectors and a GPU's accesses coalesce, so a
// layout is just the one axis that is moved there.

#include "gpu/select_library_calls.hpp"
#include "ir/build.hpp"
#include "passes.hpp"

namespace croton::passes {

using namespace ir;

namespace {

struct Layout {
  /// Where the tensor's memory is contiguous, or -1 if it has none of its own size.
  int axis = -1;
  /// Whether convolutions keep their activations so. Then all that lies between two of them
  /// follows.
  bool is_imposed = false;
};

int last_long_axis(const Shape& shape) {
  int axis = static_cast<int>(shape.size()) - 1;
  while (axis >= 0 && shape[axis] == 1) --axis;
  return axis;
}

/// The order of axes with `axis` last.
std::vector<int> order_for(int axis, int rank) { return joined(other_axes({axis}, rank), {axis}); }

class LayoutFollower {
 public:
  explicit LayoutFollower(bool is_for_gpu) : is_for_gpu_(is_for_gpu) {}

  Tensors visit(const NodePtr& node, const Node& original) {
    if (node->types.size() != 1) return {};
    const Shape& shape = node->types[0].shape;
    Layout& layout = layouts_[{original, 0}] = {last_long_axis(shape)};
    if (is_view(node->op)) layout = through_view(original);
    if (node->op == Op::iota) layout = {};
    if (const Layout below = node->op == Op::reduce ? layout_of(original.inputs[0]) : Layout();
        below.axis >= 0 && (below.is_imposed || is_for_gpu_))
      return reduce_in_order(*node, below);
    if (node->op != Op::map && node->op != Op::insert && node->op != Op::concatenate) return {};

    Layout chosen = common_layout(original);
    if (chosen.axis < 0 && node->op == Op::map) layout = chosen;
    const bool follows = chosen.axis >= 0 && chosen.axis < last_long_axis(shape) &&
                         shape[chosen.axis] != 1 &&
                         (chosen.is_imposed || (is_for_gpu_ && node->op == Op::map));
    if (!follows) return {};
    layout = chosen;
    return {in_order(*node, order_for(chosen.axis, static_cast<int>(shape.size())))};
  }

 private:
  Layout layout_of(const Tensor& x) const {
    const Layout* known = layouts_.find(x);
    return known != nullptr ? *known : Layout{last_long_axis(x.shape())};
  }

  Layout through_view(const Node& view) const {
    const Tensor& input = view.inputs[0];
    const Shape& shape = view.types[0].shape;
    const Layout below = layout_of(input);
    if (below.axis < 0 || view.op == Op::broadcast) return {};
    if (view.op == Op::slice && shape[below.axis] != 1) return below;
    if (view.op != Op::permute) return {last_long_axis(shape)};
    const int last = input.ndim() - 1;
    const bool had_channels_last =
        is_for_gpu_ ? mixed_channel_axis(node_of(input)) == last
                    : last > 1 && axes_of(view) == joined({0, last}, axis_range(1, last));
    return {inverse_order(axes_of(view))[below.axis], below.is_imposed || had_channels_last};
  }

  /// An imposed layout, or else the one that all operands agree on, or else the plain one.
  Layout common_layout(const Node& node) const {
    Layout common;
    for (const Tensor& input : node.inputs) {
      const Layout layout = layout_of(input);
      if (layout.is_imposed) return layout;
      if (layout.axis < 0 || layout.axis == common.axis) continue;
      common.axis = common.axis < 0 ? layout.axis : last_long_axis(node.types[0].shape);
    }
    return common;
  }

  static Tensor in_order(const Node& node, const std::vector<int>& order) {
    Tensors inputs;
    for (const Tensor& input : node.inputs) inputs.push_back(permute(input, order));
    Attributes attributes = node.attributes;
    if (node.op == Op::concatenate)
      attributes.typed = OneAxis{inverse_order(order)[node.get<OneAxis>().axis]};
    if (node.op == Op::insert) {
      const auto& [starts, steps] = node.get<Spacing>();
      attributes.typed = Spacing{picked(starts, order), picked(steps, order)};
    }
    const Type type{node.types[0].dtype, picked(node.types[0].shape, order)};
    return permute(output_of(new_node(*node.primitive, inputs, std::move(attributes), {type})),
                   inverse_order(order));
  }

  /// Its loops then match those of the maps beside it, with which it can fuse.
  static Tensors reduce_in_order(const Node& node, const Layout& layout) {
    const Tensor& input = node.inputs[0];
    if (layout.axis >= last_long_axis(input.shape())) return {};
    const std::vector<int> order = order_for(layout.axis, input.ndim());
    std::vector<int> axes = positions_in(order, axes_of(node));
    std::ranges::sort(axes);
    const std::vector<int> kept = picked(order, other_axes(axes, input.ndim()));
    return {permute(reduce(*node.attributes.scalar, permute(input, order), axes),
                    positions_in(kept, other_axes(axes_of(node), input.ndim())))};
  }

  bool is_for_gpu_;
  /// By the tensors of the original graph.
  TensorMap<Layout> layouts_;
};

Graph follow(const Graph& graph, bool is_for_gpu) {
  return apply_where({Op::permute}, graph, [&](const Graph& body) {
    LayoutFollower follower(is_for_gpu);
    return rewrite(body, [&](const NodePtr& node, const NodePtr& original) {
      return follower.visit(node, *original);
    });
  });
}

}  // namespace

Graph follow_layouts(const Graph& graph) { return follow(graph, true); }
Graph follow_channels(const Graph& graph) { return follow(graph, false); }

}  // namespace croton::passes
