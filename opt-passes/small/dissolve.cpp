#include "small/dissolve.hpp"

#include "ir/verify.hpp"
#include "plan/stages.hpp"
#include "rules/rewrite_log.hpp"
#include "small/items.hpp"
#include "views.hpp"

namespace croton::passes {

using namespace ir;
using runtime::Extents;
using runtime::Odometer;

namespace {

/// So few items are made of any tensor. More only follow from other items.
constexpr std::int64_t kFewItems = 16;
constexpr std::int64_t kMostItems = 1024;
constexpr std::int64_t kMostTerms = 4096;
constexpr std::int64_t kFewestLanes = 4;
/// An axis is worth vectors if so many operations leave it alone.
constexpr int kLongLife = 12;

std::int64_t count_of(const Shape& shape, int lane = kNoLane) {
  return runtime::element_count(item_counts(shape, lane));
}

/// Whether everything down to the sources of its inputs has static sizes, and elements.
bool is_known(const Node& node) {
  const auto is_plain = [](const Node& each, const Shape& shape) {
    return is_static(shape) && product(shape) != 0 && is_static(sizes_of(each));
  };
  for (const Tensor& input : node.inputs) {
    for (const Tensor* x = &input;; x = node_of(*x).inputs.data()) {
      if (!is_plain(node_of(*x), x->shape())) return false;
      if (!is_view(op_of(*x))) break;
    }
  }
  return is_plain(node, node.types[0].shape);
}

class Dissolver {
 public:
  Dissolver(const Graph& graph, bool has_lanes) : graph_(graph), has_lanes_(has_lanes) {
    if (has_lanes) lives_ = lives_of_axes(topological_order(graph));
  }

  std::optional<Graph> run(std::int64_t budget) {
    for (const NodePtr& node : topological_order(graph_)) {
      if (is_view(node->op)) continue;
      const OriginScope scope(node->origin);
      const std::optional<int> lane = is_known(*node) ? choose_lane(*node) : std::nullopt;
      if (!lane) {
        store_.set_whole(node);
        continue;
      }
      Tensors items;
      for (Odometer at(item_counts(node->types[0].shape, *lane)); !at.done(); at.advance())
        items.push_back(item_of(*node, at.index(), *lane));
      store_.set_items(output_of(node), *lane, std::move(items));
      if (maths_.made > budget) return std::nullopt;
    }
    return Graph{graph_.inputs, store_.whole(graph_.outputs), store_.whole(graph_.effects)};
  }

 private:
  /// Nothing if the node stays whole.
  std::optional<int> choose_lane(const Node& node) {
    switch (node.op) {
      case Op::contract: return lane_of_product(node);
      case Op::map:
      case Op::reduce:
      case Op::insert:
      case Op::concatenate: break;
      case Op::gather:
        if (std::ranges::all_of(part(node.inputs, 1), [](const Tensor& index) {
              return op_of(below_views(index)) == Op::constant;
            }))
          break;
        [[fallthrough]];
      default: return std::nullopt;
    }
    const Shape& shape = node.types[0].shape;
    const int lane = best_lane(node);
    const std::int64_t items = count_of(shape, lane);
    const std::int64_t terms =
        node.op == Op::reduce ? count_of(picked(node.inputs[0].shape(), axes_of(node))) : 1;
    const auto is_in_items = [&](const Tensor& x) {
      // A few scalars that are repeated along a long axis begin vector code.
      if (store_.is_split(x))
        return count_of(x.shape()) <= kFewItems * count_of(below_views(x).shape()) ||
               lane != kNoLane;
      return false;
    };
    const auto is_many = [&](const Tensor& x) {
      return is_in_items(x) && below_views(x).size() != 1;
    };
    const auto has_other_lane = [&](const Tensor& x) {
      return lane == kNoLane && store_.lane_of(x) != kNoLane &&
             count_of(x.shape()) > kMostItems / 4;
    };
    const auto is_sparse = [&](const Tensor& x) {
      return store_.density_of(x) <= 0.5 && x.size() != 1;
    };
    const bool multiplies = is_product(node.attributes.scalar, node.types[0].dtype);
    const bool follows = std::ranges::any_of(node.inputs, is_many) ||
                         (multiplies && std::ranges::any_of(node.inputs, is_sparse));
    const bool is_costly = node.op == Op::map && node.attributes.scalar->costly &&
                           lane == kNoLane && items > kMostCostly;
    if (is_costly || items * terms > (follows ? kMostItems : kFewItems) ||
        std::ranges::any_of(node.inputs, has_other_lane))
      return std::nullopt;
    return lane;
  }

  /// For each axis of the result, the same axis of an input. It is -1 where the node cuts it.
  static std::vector<int> axes_below(const Node& node, const Tensor& input) {
    const Shape& shape = node.types[0].shape;
    if (node.op == Op::reduce) return other_axes(axes_of(node), input.ndim());
    std::vector<int> axes = axis_range(static_cast<int>(shape.size()));
    for (int& axis : axes) {
      const bool is_cut = node.op == Op::gather || input.shape()[axis] != shape[axis] ||
                          (node.op == Op::insert && node.get<Spacing>().steps[axis] != 1);
      if (is_cut) axis = -1;
    }
    return axes;
  }

  /// An input's lanes if it has any, and else a long-lived axis along which no items differ.
  int best_lane(const Node& node) {
    const Shape& shape = node.types[0].shape;
    int best = kNoLane;
    std::pair<bool, std::int64_t> best_score;
    for (int axis = 0; has_lanes_ && axis < std::ssize(shape); ++axis) {
      bool is_possible = shape[axis].value() >= kFewestLanes;
      bool is_given = false;
      bool needs_packing = false;
      for (const Tensor& input : node.inputs) {
        const int below = axes_below(node, input)[axis];
        is_possible = is_possible && below >= 0;
        if (!is_possible || !store_.is_split(input)) continue;
        is_given = is_given || store_.lane_of(input) == below;
        needs_packing = needs_packing || strides_of(input)[below] != 0;
      }
      const std::pair score{is_given, shape[axis].value()};
      const bool lives_long = lives_.at({node, 0})[axis] >= kLongLife;
      if (is_possible && (is_given || (lives_long && !needs_packing)) && score > best_score) {
        best = axis;
        best_score = score;
      }
    }
    return best;
  }

  /// The cheapest of scalars, of vectors along each axis of the result, and of a loop.
  std::optional<int> lane_of_product(const Node& node) {
    const Shape& shape = node.types[0].shape;
    const Labels labels = labels_of(node);
    const auto terms = static_cast<double>(terms_of(node).value());
    const auto cost_with = [&](int lane) {
      const double lanes = lane == kNoLane ? 1 : static_cast<double>(shape[lane].value());
      double operations = terms / lanes * std::ceil(lanes / 4);
      double moves = 0;
      for (const int input : {0, 1}) {
        const Tensor& x = node.inputs[input];
        const std::vector<int>& own = input == 0 ? labels.a : labels.b;
        const int axis = contains(own, lane) ? positions_in(own, {lane})[0] : kNoLane;
        const Size stride = axis == kNoLane ? 0 : strides_of(x)[axis];
        if (stride == 0 || store_.lane_of(x) == axis) operations *= store_.density_of(x);
        const bool is_moved =
            store_.is_split(x)
                ? store_.lane_of(x) != axis && (stride != 0 || store_.lane_of(x) != kNoLane)
                : stride != 0 && stride != 1 && op_of(below_views(x)) != Op::constant;
        if (is_moved)
          moves += static_cast<double>(count_of(below_views(x).shape())) / (stride != 0 ? 1 : 4);
      }
      // Lanes that nothing carries on with are taken apart again.
      if (lane != kNoLane && lives_.at({node, 0})[lane] == 0)
        moves += static_cast<double>(count_of(shape)) / 4;
      return terms / lanes > kMostTerms ? HUGE_VAL : operations + moves;
    };
    std::optional<int> best;
    double least = terms / 2 + 2 * static_cast<double>(count_of(shape)) + 16;
    for (const Tensor& x : node.inputs)
      least += store_.is_split(x) ? static_cast<double>(count_of(x.shape())) : 0;
    for (int lane = kNoLane; lane < (has_lanes_ ? std::ssize(shape) : 0); ++lane) {
      if (lane != kNoLane && shape[lane].value() < kFewestLanes) continue;
      if (const double cost = cost_with(lane); cost < least) {
        best = lane;
        least = cost;
      }
    }
    return best;
  }

  Tensor item_of(const Node& node, const Extents& index, int lane) {
    const ScalarOp* op = node.attributes.scalar;
    const DType dtype = node.types[0].dtype;
    switch (node.op) {
      case Op::map: {
        Tensors operands;
        for (const Tensor& input : node.inputs) operands.push_back(store_.item(input, index, lane));
        return maths_.apply(*op, operands, dtype);
      }
      case Op::reduce: {
        const Tensor& input = node.inputs[0];
        const std::vector<int> kept = other_axes(axes_of(node), input.ndim());
        Tensors terms;
        for (Odometer at(value_of(picked(input.shape(), axes_of(node)), {})); !at.done();
             at.advance()) {
          terms.push_back(store_.item(
              input, picked(joined(index, at.index()), inverse_order(joined(kept, axes_of(node)))),
              lane == kNoLane ? lane : kept[lane]));
        }
        return maths_.combine(*op, terms);
      }
      case Op::contract: return product_item(node, index, lane);
      case Op::insert: return inserted_item(node, index, lane);
      case Op::gather: {
        const std::size_t rank = node.inputs[1].shape().size();
        Extents place;
        for (const Tensor& picks : part(node.inputs, 1))
          place.push_back(
              uniform_value(store_.item(picks, part(index, 0, rank), kNoLane))->integer);
        return store_.item(node.inputs[0], joined(place, part(index, rank)), kNoLane);
      }
      default: break;
    }
    Extents place = index;
    std::int64_t& along = place[node.get<OneAxis>().axis];
    auto piece = node.inputs.begin();
    for (; along >= piece->shape()[node.get<OneAxis>().axis].value(); ++piece)
      along -= piece->shape()[node.get<OneAxis>().axis].value();
    return structural(store_.item(*piece, place, lane));
  }

  /// A zero that the user stacks with variables is as much a part of the structure.
  Tensor structural(const Tensor& item) {
    const bool is_zero = is_floating(item.dtype()) && item.ndim() == 0 && is_filled_with(item, 0) &&
                         !std::signbit(uniform_value(item)->real);
    return is_zero ? maths_.nothing(item.dtype()) : item;
  }

  Tensor inserted_item(const Node& node, const Extents& index, int lane) {
    const Region region = region_of(node);
    Tensor base = structural(store_.item(node.inputs[0], index, lane));
    Extents place;
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      const std::int64_t distance = index[axis] - region.starts[axis].value();
      place.push_back(distance / region.steps[axis]);
      if (distance % region.steps[axis] != 0 || place.back() < 0 ||
          place.back() >= region.shape[axis].value())
        return base;
    }
    Tensor value = store_.item(node.inputs[1], place, lane);
    return node.attributes.scalar == nullptr
               ? value
               : maths_.apply(*node.attributes.scalar, {base, value}, value.dtype());
  }

  Tensor product_item(const Node& node, const Extents& index, int lane) {
    const Labels labels = labels_of(node);
    std::vector<int> summed = labels.a;
    std::erase_if(summed, [&](int label) { return contains(labels.result, label); });
    Tensors terms;
    for (Odometer at(value_of(picked(node.inputs[0].shape(), positions_in(labels.a, summed)), {}));
         !at.done(); at.advance()) {
      const auto factor = [&](int input, const std::vector<int>& own) {
        return store_.item(
            node.inputs[input],
            picked(joined(index, at.index()), positions_in(joined(labels.result, summed), own)),
            contains(own, lane) ? positions_in(own, {lane})[0] : kNoLane);
      };
      terms.push_back(maths_.apply(*node.attributes.scalar,
                                   {factor(0, labels.a), factor(1, labels.b)},
                                   node.types[0].dtype));
    }
    return maths_.combine(kAdd, terms);
  }

  const Graph& graph_;
  bool has_lanes_;
  TensorMap<std::vector<int>> lives_;
  ItemMaths maths_;
  ItemStore store_{maths_};
};

}  // namespace

std::optional<Graph> dissolve(const Graph& body, bool has_lanes, std::int64_t budget) {
  const Graph in_steps =
      rewrite_above({Op::routine}, body, [](const NodePtr& node, const NodePtr&) {
        const auto unrolled = node->op == Op::routine ? node->primitive->routine.in_steps : nullptr;
        return unrolled != nullptr && is_known(*node) ? unrolled(*node) : Tensors();
      });
  return Dissolver(in_steps, has_lanes).run(budget);
}

}  // namespace croton::passes
