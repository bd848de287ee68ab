#include <ranges>

#include "ir/build.hpp"
#include "small/dissolve.hpp"

namespace croton::passes {

using namespace ir;

namespace {

/// The axis of the result that an input's axis becomes, whole. Otherwise -1.
int axis_above(const Node& node, int input, int axis) {
  const Shape& given = node.inputs[input].shape();
  const Shape& shape = node.types[0].shape;
  switch (node.op) {
    case Op::map: return axis;
    case Op::slice:
    case Op::insert:
    case Op::concatenate: return shape[axis] == given[axis] ? axis : -1;
    case Op::permute: return inverse_order(axes_of(node))[axis];
    case Op::broadcast: return axes_of(node)[axis];
    case Op::reduce:
      if (contains(axes_of(node), axis)) return -1;
      return axis - static_cast<int>(std::ranges::count_if(
                        axes_of(node), [&](int other) { return other < axis; }));
    case Op::contract: {
      const Labels labels = labels_of(node);
      const int label = (input == 0 ? labels.a : labels.b)[axis];
      return contains(labels.result, label) ? label : -1;
    }
    case Op::reshape:
      for (const int own : axis_range(static_cast<int>(shape.size()))) {
        if (shape[own] == given[axis] &&
            product(part(shape, 0, own)) == product(part(given, 0, axis)))
          return own;
      }
      return -1;
    default: return -1;
  }
}

}  // namespace

TensorMap<std::vector<int>> lives_of_axes(const std::vector<NodePtr>& order) {
  TensorMap<std::vector<int>> lives;
  for (const NodePtr& node : std::views::reverse(order)) {
    std::vector<int> own = lives[{*node, 0}];
    own.resize(node->types[0].shape.size());
    lives[{*node, 0}] = own;
    for (const int input : axis_range(static_cast<int>(node->inputs.size()))) {
      std::vector<int>& below = lives[node->inputs[input]];
      below.resize(node->inputs[input].ndim());
      for (const int axis : axis_range(static_cast<int>(below.size()))) {
        if (const int above = axis_above(*node, input, axis); above >= 0)
          below[axis] = std::max(below[axis], own[above] + (is_view(node->op) ? 0 : 1));
      }
    }
  }
  return lives;
}

}  // namespace croton::passes
