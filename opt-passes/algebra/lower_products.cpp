#include "algebra/narrow_products.hpp"
#include "ir/build.hpp"
#include "ir/coerce.hpp"
#include "passes.hpp"
#include "plan/stages.hpp"
#include "rules/rewrite_log.hpp"

namespace croton::passes {

using namespace ir;

namespace {

/// Below this many multiplications, packing costs more than it saves.
constexpr std::int64_t kSmallestPackedProduct = 8192;
constexpr std::int64_t kSmallestPackedItem = 512;
constexpr int kMostAxesPerGroup = 8;

bool suits_matrix_kernel(const Node& node, bool takes_bytes = false) {
  const auto [a, b, result] = labels_of(node);
  Size batch = 1, rows = 1, columns = 1, depth = 1;
  for (std::size_t axis = 0; axis < a.size(); ++axis) {
    Size& group = !contains(b, a[axis]) ? rows : (contains(result, a[axis]) ? batch : depth);
    group = group * node.inputs[0].shape()[axis];
  }
  for (std::size_t axis = 0; axis < b.size(); ++axis) {
    if (!contains(a, b[axis])) columns = columns * node.inputs[1].shape()[axis];
  }
  const auto below = [](const Size& size, std::int64_t limit) {
    return size.is_static() && size.value() < limit;
  };
  // Loops would widen every byte, so a unit takes even one row.
  if (takes_bytes && multiplies_bytes(node)) return columns != 1 && depth != 1;
  const Size item = rows * columns * depth;
  return is_floating(node.types[0].dtype) && std::max(a.size(), b.size()) <= kMostAxesPerGroup &&
         rows != 1 && columns != 1 && depth != 1 && !below(item, kSmallestPackedItem) &&
         !below(item * batch, kSmallestPackedProduct);
}

/// Rows or columns that an operand only repeats are computed once. A product of a wider operand
/// stays, since as a sum it could not share a block of rows, as in attention's gradient.
Tensor without_repeats(const Node& node) {
  const Labels labels = labels_of(node);
  Tensors inputs = node.inputs;
  for (const int side : {0, 1}) {
    const Shape strides = strides_of(inputs[side]);
    Region region = Region::whole(inputs[side].shape());
    for (const int axis : axis_range(inputs[side].ndim())) {
      const bool is_own =
          !contains(side == 0 ? labels.b : labels.a, (side == 0 ? labels.a : labels.b)[axis]);
      if (is_own && strides[axis] == 0 && provably_nonnegative(region.shape[axis] - 2))
        region.shape[axis] = 1;
    }
    if (region.shape != inputs[side].shape()) inputs[side] = slice(inputs[side], region);
  }
  const auto is_wider = [&](const Tensor& input) {
    return estimate(input.size()) > estimate(product(node.types[0].shape));
  };
  if ((inputs[0].is(node.inputs[0]) && inputs[1].is(node.inputs[1])) ||
      std::ranges::any_of(inputs, is_wider))
    return {};

  const Tensor once = contract(inputs[0], inputs[1], labels, *node.attributes.scalar);
  return stretch(suits_matrix_kernel(node_of(once)) ? once : contract_by_reduction(node_of(once)),
                 node.types[0].shape);
}

Graph lower(const Graph& graph, bool takes_bytes) {
  return apply_deeply(graph, [&](const Graph& body) {
    return rewrite(body, [&](const NodePtr& node, const NodePtr&) -> Tensors {
      if (node->op == Op::map && node->attributes.scalar == &kChain)
        return {map(kMultiply, node->inputs)};
      if (node->op != Op::contract) return {};
      if (!suits_matrix_kernel(*node, takes_bytes))
        return {noted("product-as-loops", contract_by_reduction(*node))};
      const Tensor once = is_floating(node->types[0].dtype) ? without_repeats(*node) : Tensor();
      return once.defined() ? Tensors{once} : Tensors();
    });
  });
}

}  // namespace

Graph lower_products(const Graph& graph) { return lower(graph, true); }
Graph lower_products_for_gpu(const Graph& graph) { return lower(graph, false); }

}  // namespace croton::passes
