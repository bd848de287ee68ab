// A short last axis, such as the three coordinates of a point, cannot fill a vector, and sums or
// broadcasts along it keep loops from fusing. As one tensor per index, it is no loop at all.

#include <numeric>

#include "ir/build.hpp"
#include "passes.hpp"
#include "plan/plan.hpp"

namespace croton::passes {

using namespace ir;

namespace {

constexpr std::int64_t kLongestAxis = 7;
constexpr std::int64_t kFewestRows = 32;
/// The most operations that one group of maps may become.
constexpr std::int64_t kMostOperations = 400;

/// The last axis that is longer than 1, if it is short and the rest is not. Otherwise -1.
int short_axis(const Shape& shape) {
  int axis = static_cast<int>(shape.size()) - 1;
  while (axis >= 0 && shape[axis] == 1) --axis;
  const bool is_short = axis > 0 && shape[axis].is_static() && shape[axis].value() > 1 &&
                        shape[axis].value() <= kLongestAxis;
  return is_short && estimate(product(part(shape, 0, axis))) >= kFewestRows ? axis : -1;
}

Tensor component(const Tensor& x, int axis, std::int64_t index) {
  return slice(x, Region::along(x.shape(), axis, index, 1));
}

/// Whether the node relates its short axis to the others, or sets its indices apart. If none does,
/// the maps around it are best left as one flat loop.
bool singles_out(const Node& node, const Shape& shape) {
  const int axis = short_axis(shape);
  if (node.op == Op::slice)
    return node.inputs[0].shape() == shape && node.types[0].shape[axis] == 1;
  if (node.op == Op::concatenate) return node.attributes.axes[0] == axis;
  if (node.op == Op::broadcast) return node.types[0].shape == shape && node.inputs[0].size() != 1;
  if (node.op != Op::reduce) return false;
  return node.inputs[0].shape() != shape || node.types[0].shape != Shape();
}

/// Maps that feed each other are unrolled together, or not at all.
class Groups {
 public:
  explicit Groups(const std::vector<NodePtr>& order) {
    for (const NodePtr& node : order) {
      if (node->op == Op::map && short_axis(node->types[0].shape) >= 0) add(*node);
      for (const Tensor& input : node->inputs) {
        if (has(node_of(input)) && singles_out(*node, input.shape()))
          root(node_of(input)).is_wanted = true;
      }
    }
  }

  bool is_unrolled(const Node& node) {
    if (!has(node)) return false;
    const Group& group = root(node);
    const Shape& shape = node.types[0].shape;
    return group.is_wanted &&
           group.operations * shape[short_axis(shape)].value() <= kMostOperations;
  }

 private:
  struct Group {
    Group* parent = nullptr;
    std::int64_t operations = 0;
    bool is_wanted = false;
  };

  bool has(const Node& node) const { return groups_.contains(&node); }

  Group& root(const Node& node) {
    Group* group = &groups_.at(&node);
    for (; group->parent != nullptr; group = group->parent) {
      if (group->parent->parent != nullptr) group->parent = group->parent->parent;
    }
    return *group;
  }

  void add(const Node& node) {
    Group& own = groups_[&node] = {.operations = node.attributes.scalar->costly ? 10 : 1};
    for (const Tensor& input : node.inputs) {
      if (!has(node_of(input))) {
        own.is_wanted = own.is_wanted || singles_out(node_of(input), input.shape());
      } else if (Group& other = root(node_of(input)); &other != &own) {
        own.operations += other.operations;
        own.is_wanted = own.is_wanted || other.is_wanted;
        other.parent = &own;
      }
    }
  }

  std::unordered_map<const Node*, Group> groups_;
};

Tensor unrolled_map(const Node& node) {
  const int axis = short_axis(node.types[0].shape);
  Tensors pieces;
  for (std::int64_t k = 0; k < node.types[0].shape[axis].value(); ++k) {
    Tensors operands;
    for (const Tensor& input : node.inputs) operands.push_back(component(input, axis, k));
    pieces.push_back(output_of(new_node(*node.primitive, operands, node.attributes,
                                        {{node.types[0].dtype, operands[0].shape()}})));
  }
  return concatenate(pieces, axis);
}

Tensor unrolled_reduction(const Node& node) {
  const Tensor& input = node.inputs[0];
  const ScalarOp& op = *node.attributes.scalar;
  const std::vector<int>& axes = node.attributes.axes;
  const int axis = short_axis(input.shape());
  Tensors pieces;
  for (std::int64_t k = 0; k < input.shape()[axis].value(); ++k)
    pieces.push_back(component(input, axis, k));
  if (contains(axes, axis)) {
    const auto combine = [&](const Tensor& a, const Tensor& b) { return map(op, {a, b}); };
    return reduce(op, std::accumulate(pieces.begin() + 1, pieces.end(), pieces[0], combine), axes);
  }
  for (Tensor& piece : pieces) piece = reduce(op, piece, axes);
  return concatenate(pieces, positions_in(other_axes(axes, input.ndim()), {axis})[0]);
}

Graph unroll_body(const Graph& graph) {
  Groups groups(topological_order(graph));
  return rewrite(graph, [&](const NodePtr& node, const NodePtr& original) -> Tensors {
    if (groups.is_unrolled(*original)) return {unrolled_map(*node)};
    if (node->op != Op::reduce || short_axis(node->inputs[0].shape()) < 0) return {};
    const Node& source = node_of(original->inputs[0]);
    const bool follows = source.op == Op::map ? groups.is_unrolled(source)
                                              : singles_out(*node, node->inputs[0].shape());
    return follows ? Tensors{unrolled_reduction(*node)} : Tensors();
  });
}

}  // namespace

Graph unroll_short_axes(const Graph& graph) {
  // A second round takes the axis before, as in a batch of small matrices.
  Graph result = graph;
  for (int round = 0; round < 2; ++round) {
    const Graph unrolled = apply_deeply(result, unroll_body);
    if (same_tensors(joined(unrolled.outputs, unrolled.effects),
                     joined(result.outputs, result.effects)))
      break;
    result = merge_duplicates(simplify(unrolled));
  }
  return result;
}

}  // namespace croton::passes
