// A short last axis, such as the three coordinates of a point, cannot fill a vector, and sums or
// broadcasts along it keep loops from fusing. As one tensor per index, it is no loop at all.

#include <numeric>

#include "algebra/local.hpp"
#include "algebra/narrow_products.hpp"
#include "ir/build.hpp"
#include "passes.hpp"
#include "plan/plan.hpp"
#include "rules/rewrite_log.hpp"

namespace croton::passes {

using namespace ir;

namespace {

struct Limits {
  std::int64_t longest_axis;
  std::int64_t fewest_rows;
  /// What one group of nodes may become.
  std::int64_t most_operations;
  /// Only for tensors that are put together or taken apart index by index.
  bool needs_picks;

  /// The last axis that is longer than 1, if it is short and the rest is not. Otherwise -1.
  int axis_of(const Shape& shape) const {
    int axis = static_cast<int>(shape.size()) - 1;
    while (axis >= 0 && shape[axis] == 1) --axis;
    const bool is_short = axis > 0 && shape[axis].is_static() && shape[axis].value() > 1 &&
                          shape[axis].value() <= longest_axis;
    return is_short && estimate(product(part(shape, 0, axis))) >= fewest_rows ? axis : -1;
  }
};

/// Whether a slice or an insert cuts `shape` only along `axis`, at known places.
bool cuts_only(const Node& node, const Shape& shape, int axis) {
  const Region region = region_of(node);
  const Region along =
      Region::along(shape, axis, region.starts[axis], region.shape[axis], region.steps[axis]);
  return region.starts[axis].is_static() && region.shape[axis].is_static() &&
         region.shape[axis] != 0 && region.starts == along.starts && region.steps == along.steps &&
         region.shape == along.shape;
}

/// Nodes that feed each other are unrolled together, or not at all.
class Groups {
 public:
  Groups(const std::vector<NodePtr>& order, const Limits& limits) : limits_(limits) {
    for (const NodePtr& node : order) {
      if (const int axis = unrollable_axis(*node); axis >= 0) add(*node, axis);
      if (node->op == Op::reduce && has(node_of(node->inputs[0])) &&
          node->types[0].shape != Shape())
        root(node_of(node->inputs[0])).relates_axes = true;
    }
  }

  /// The axis along which the node is unrolled, or -1.
  int axis_of(const Node& node) {
    if (!has(node)) return -1;
    const Group& group = root(node);
    // Otherwise the maps are best left as one flat loop.
    const bool is_wanted = limits_.needs_picks ? 2 * group.picks >= group.length
                                               : group.picks > 0 || group.relates_axes;
    return is_wanted && group.operations <= limits_.most_operations ? group.axis : -1;
  }

 private:
  struct Group {
    int axis = 0;
    std::int64_t length = 0;
    std::int64_t operations = 0;
    /// The single indices that are read or written.
    std::int64_t picks = 0;
    /// By a broadcast or a reduction.
    bool relates_axes = false;
    Group* parent = nullptr;
  };

  static const Shape& widest_shape(const Node& node) {
    return node.op == Op::slice ? node.inputs[0].shape() : node.types[0].shape;
  }

  int unrollable_axis(const Node& node) const {
    if (node.op != Op::map && node.op != Op::concatenate && node.op != Op::slice &&
        node.op != Op::insert)
      return -1;
    const int axis = widens_bytes(node) ? -1 : limits_.axis_of(widest_shape(node));
    if (axis < 0 || node.op == Op::map) return axis;
    if (node.op != Op::concatenate) return cuts_only(node, widest_shape(node), axis) ? axis : -1;
    const auto is_known = [&](const Tensor& piece) { return piece.shape()[axis].is_static(); };
    return node.get<OneAxis>().axis == axis && std::ranges::all_of(node.inputs, is_known) ? axis
                                                                                          : -1;
  }

  bool has(const Node& node) const { return groups_.contains(&node); }

  Group& root(const Node& node) {
    Group* group = &groups_.at(&node);
    for (; group->parent != nullptr; group = group->parent) {
      if (group->parent->parent != nullptr) group->parent = group->parent->parent;
    }
    return *group;
  }

  void add(const Node& node, int axis) {
    Group& own = groups_[&node] = {axis, widest_shape(node)[axis].value()};
    if (node.op == Op::map) own.operations = own.length * (node.attributes.scalar->costly ? 10 : 1);
    if (node.op == Op::slice && node.types[0].shape[axis] == 1) own.picks = 1;
    for (const Tensor& input : node.inputs) {
      const Node& source = node_of(input);
      own.relates_axes =
          own.relates_axes || (source.op == Op::broadcast && source.inputs[0].size() != 1);
      if (input.shape()[axis] == 1) ++own.picks;
      if (input.shape()[axis] == 1 || !has(source)) continue;
      if (Group& other = root(source); &other != &own && other.axis == axis) {
        own.length = std::max(own.length, other.length);
        own.operations += other.operations;
        own.picks += other.picks;
        own.relates_axes = own.relates_axes || other.relates_axes;
        other.parent = &own;
      }
    }
  }

  Limits limits_;
  NodeMap<Group> groups_;
};

class Unroller {
 public:
  Unroller(const std::vector<NodePtr>& order, const Limits& limits)
      : limits_(limits), groups_(order, limits) {}

  Tensors operator()(const NodePtr& node, const NodePtr& original) {
    if (const int axis = groups_.axis_of(*original); axis >= 0) {
      const Tensors pieces = noted("unroll-axis", unrolled(*node, axis));
      return {pieces.size() == 1 ? pieces[0] : concatenate(pieces, axis)};
    }
    if (node->op != Op::reduce) return {};
    const Node& source = node_of(original->inputs[0]);
    const int axis = limits_.axis_of(node->inputs[0].shape());
    const bool is_own_work =
        source.op != Op::map && !limits_.needs_picks && node->types[0].shape != Shape();
    return axis >= 0 && (groups_.axis_of(source) == axis || is_own_work)
               ? Tensors{reduced(*node, axis)}
               : Tensors();
  }

 private:
  static Tensors components(const Tensor& x, int axis) {
    const Node& node = node_of(x);
    const std::int64_t length = x.shape()[axis].value();
    const auto is_single = [&](const Tensor& piece) { return piece.shape()[axis] == 1; };
    if (node.op == Op::concatenate && node.get<OneAxis>().axis == axis &&
        std::ranges::all_of(node.inputs, is_single))
      return node.inputs;
    Tensors pieces;
    for (std::int64_t k = 0; k < length; ++k) {
      Tensor& piece = pieces.emplace_back(slice(x, Region::along(x.shape(), axis, k, 1)));
      if (node.op != Op::constant || length == 1) continue;
      SizeMap none;
      piece = constant_node(
          node_of(piece).primitive->evaluate({node_of(piece), {array_of(node)}, none})[0]);
    }
    return pieces;
  }

  Tensors unrolled(const Node& node, int axis) {
    std::vector<Tensors> inputs;
    for (const Tensor& input : node.inputs) inputs.push_back(components(input, axis));
    Tensors pieces;
    if (node.op == Op::concatenate)
      return std::accumulate(inputs.begin(), inputs.end(), pieces, joined<Tensor>);
    if (node.op == Op::map) {
      for (std::size_t k = 0; k < inputs[0].size(); ++k) {
        Tensors operands;
        for (const Tensors& input : inputs) operands.push_back(input[k]);
        pieces.push_back(apply(*node.attributes.scalar, operands, node.types[0].dtype));
      }
      return pieces;
    }
    const Region region = region_of(node);
    if (node.op == Op::insert) pieces = inputs[0];
    if (node.op == Op::insert && is_filled_with(node.inputs[0], 0) &&
        node.attributes.scalar != nullptr)
      std::ranges::fill(pieces, absent_.like(type_of(pieces[0])));
    for (std::int64_t k = 0; k < region.shape[axis].value(); ++k) {
      const std::int64_t place = region.starts[axis].value() + k * region.steps[axis];
      if (node.op == Op::slice) {
        pieces.push_back(inputs[0][place]);
      } else {
        pieces[place] = node.attributes.scalar == nullptr
                            ? inputs[1][k]
                            : apply(*node.attributes.scalar, {pieces[place], inputs[1][k]},
                                    node.types[0].dtype);
      }
    }
    return pieces;
  }

  Tensor apply(const ScalarOp& op, const Tensors& operands, DType dtype) {
    if (Tensor simpler = absent_.drop(op, operands); simpler.defined()) return simpler;
    return &op == &kCast ? cast(operands[0], dtype) : map(op, operands);
  }

  Tensor reduced(const Node& node, int axis) {
    const ScalarOp& op = *node.attributes.scalar;
    const std::vector<int>& axes = axes_of(node);
    Tensors pieces = components(node.inputs[0], axis);
    if (contains(axes, axis)) {
      const auto combine = [&](const Tensor& a, const Tensor& b) {
        return apply(op, {a, b}, a.dtype());
      };
      return reduce(op, std::accumulate(pieces.begin() + 1, pieces.end(), pieces[0], combine),
                    axes);
    }
    for (Tensor& piece : pieces) piece = reduce(op, piece, axes);
    return concatenate(pieces, positions_in(other_axes(axes, node.inputs[0].ndim()), {axis})[0]);
  }

  Limits limits_;
  Groups groups_;
  AbsentTerms absent_;
};

Graph unroll(const Graph& graph, const Limits& limits) {
  const Order order = topological_order(graph);
  const auto has_short_axis = [&](const NodePtr& node) {
    return std::ranges::any_of(node->types,
                               [&](const Type& type) { return limits.axis_of(type.shape) >= 0; });
  };
  if (std::ranges::none_of(order, has_short_axis)) return graph;
  Unroller unroller(order, limits);
  const Graph unrolled = rewrite(graph, std::ref(unroller));
  return is_same(unrolled, graph) ? graph : merge_duplicates(simplify(unrolled));
}

}  // namespace

Graph unroll_short_axes(const Graph& graph) {
  constexpr Limits kShort{
      .longest_axis = 7, .fewest_rows = 32, .most_operations = 400, .needs_picks = false};
  // The second round takes the axis before, as in a batch of small matrices.
  return apply_deeply(graph, [&](const Graph& body) {
    const Graph once = unroll(body, kShort);
    return is_same(once, body) ? body : unroll(once, kShort);
  });
}

Graph unroll_picked_axes(const Graph& graph) {
  return unroll(
      graph,
      {.longest_axis = 128, .fewest_rows = 3, .most_operations = 30000, .needs_picks = true});
}

}  // namespace croton::passes
