#include "ir/build.hpp"
#include "passes.hpp"
#include "rules/rewrite_log.hpp"

namespace croton::passes {

using namespace ir;

namespace {

/// Below this many multiplications, packing costs more than it saves.
constexpr std::int64_t kSmallestPackedProduct = 8192;
constexpr std::int64_t kSmallestPackedItem = 512;
constexpr int kMostAxesPerGroup = 8;

bool suits_matrix_kernel(const Node& node) {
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
  const Size item = rows * columns * depth;
  return is_floating(node.types[0].dtype) && std::max(a.size(), b.size()) <= kMostAxesPerGroup &&
         rows != 1 && columns != 1 && depth != 1 && !below(item, kSmallestPackedItem) &&
         !below(item * batch, kSmallestPackedProduct);
}

}  // namespace

Graph lower_products(const Graph& graph) {
  return apply_deeply(graph, [](const Graph& body) {
    return rewrite(body, [](const NodePtr& node, const NodePtr&) -> Tensors {
      if (node->op == Op::contract && !suits_matrix_kernel(*node))
        return {noted("product-as-loops", contract_by_reduction(*node))};
      if (node->op == Op::map && node->attributes.scalar == &kChain)
        return {map(kMultiply, node->inputs)};
      return {};
    });
  });
}

}  // namespace croton::passes
