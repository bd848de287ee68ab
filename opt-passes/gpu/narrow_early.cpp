#include "algebra/inserts.hpp"
#include "algebra/narrow_products.hpp"
#include "passes.hpp"
#include "plan/stages.hpp"
#include "rules/pattern.hpp"
#include "views.hpp"

namespace croton::passes {

using namespace ir;

namespace {

/// What the pieces were widened from, if that is one type of half. Otherwise none.
Tensors halves_of(Tensors pieces) {
  for (Tensor& piece : pieces) {
    piece = before_cast(piece);
    if (!piece.defined() || !runtime::is_half(piece.dtype()) || piece.dtype() != pieces[0].dtype())
      return {};
  }
  return pieces;
}

/// `last` ends a chain that is like `chain`.
Tensors inserted_as_halves(const Node* last, const InsertChain& chain) {
  if (!is_filled_with(chain.base, 0) || !chain.is_disjoint()) return {};
  Tensors pieces(chain.inserts.size());
  for (std::size_t i = pieces.size(); i-- > 0; last = &node_of(last->inputs[0]))
    pieces[i] = last->inputs[1];
  pieces = halves_of(pieces);
  if (pieces.empty()) return {};
  Tensor whole = zeros_of({pieces[0].dtype(), chain.base.shape()});
  for (std::size_t i = 0; i < pieces.size(); ++i)
    whole = insert(whole, pieces[i], region_of(*chain.inserts[i]));
  return {cast(whole, float32)};
}

Tensors rounded_early(const Tensor& x, DType half) {
  if (const Tensor before = before_cast(x); before.defined() && before.dtype() == half)
    return {before};
  const Tensor& source = below_views(x);
  const Peeled peeled = peel(x, {});
  // Queries, keys and values are each a third of one tensor.
  const bool is_much = 4 * estimate(x.size()) >= estimate(source.size());
  if (source.is(x) || !source.is(peeled.core) || op_of(source) != Op::map || !is_much) return {};
  return {peeled.viewed(cast(source, half))};
}

Graph narrow(const Graph& graph) {
  const TensorMap<int> uses = count_uses(graph);
  const NodeSet inner = inner_inserts(topological_order(graph), uses);
  return rewrite(graph, [&](const NodePtr& node, const NodePtr& original) -> Tensors {
    if (node->inputs.empty() || node->inputs[0].dtype() != float32) return {};
    if (node->attributes.scalar == &kCast && runtime::is_half(node->types[0].dtype))
      return rounded_early(node->inputs[0], node->types[0].dtype);
    if (merges_axes(*node)) {
      const Tensors halves = halves_of(node->inputs);
      return halves.empty() ? halves
                            : Tensors{cast(reshape(halves[0], node->types[0].shape), float32)};
    }
    if (node->op == Op::insert && !inner.contains(original.get()))
      return inserted_as_halves(node.get(), {*original, uses});
    const Tensors pieces = node->op == Op::concatenate ? halves_of(node->inputs) : Tensors();
    if (pieces.empty()) return {};
    return {cast(concatenate(pieces, node->get<OneAxis>().axis), float32)};
  });
}

}  // namespace

Graph narrow_early(const Graph& graph) { return apply_deeply(graph, narrow); }

}  // namespace croton::passes
