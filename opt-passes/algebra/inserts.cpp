#include "algebra/inserts.hpp"

#include <cmath>

#include "passes.hpp"
#include "rules/rewrite_log.hpp"

namespace croton::passes {

using namespace ir;

namespace {

/// Every pair of regions is compared.
constexpr std::size_t kLongestCompared = 64;
constexpr int kMostScalings = 8;

bool continues_chain(const Node& node, const TensorMap<int>& uses) {
  return node.op == Op::insert && op_of(node.inputs[0]) == Op::insert &&
         uses.at(node.inputs[0]) == 1;
}

bool are_apart(const Region& a, const Region& b) {
  for (std::size_t axis = 0; axis < a.starts.size(); ++axis) {
    const std::int64_t step = a.steps[axis];
    const Size distance = b.starts[axis] - a.starts[axis];
    if (step <= 0 || b.steps[axis] <= 0) continue;
    if (step == b.steps[axis] && distance.is_static() && distance.value() % step != 0) return true;
    if (provably_nonnegative(distance - (a.shape[axis] - 1) * step - 1) ||
        provably_nonnegative(-distance - (b.shape[axis] - 1) * b.steps[axis] - 1))
      return true;
  }
  return false;
}

/// What the tensor is a finite multiple of, by its own node, or else the tensor itself.
Tensor unscaled(const Tensor& values) {
  const Node& node = node_of(values);
  const ScalarOp* op = node.op == Op::map ? node.attributes.scalar : nullptr;
  if (op == &kNegative) return node.inputs[0];
  for (int i = 0; (op == &kMultiply || op == &kChain) && i < 2; ++i) {
    const std::optional<runtime::Number> factor = uniform_value(node.inputs[i]);
    if (factor && std::isfinite(factor->real)) return node.inputs[1 - i];
  }
  return values;
}

Tensor source_of(Tensor values) {
  for (int depth = 0; depth < kMostScalings; ++depth) values = unscaled(values);
  return values;
}

/// `term`, scaled as `values` are from `source`.
Tensor scaled_like(const Tensor& values, const Tensor& source, const Tensor& term) {
  if (values.is(source)) return term;
  const Node& scaling = node_of(values);
  Tensors operands;
  for (const Tensor& input : scaling.inputs) {
    operands.push_back(
        input.is(unscaled(values))
            ? scaled_like(input, source, term)
            : broadcast(literal(*uniform_value(input), input.dtype()), term.shape()));
  }
  return map(*scaling.attributes.scalar, operands);
}

/// Shifted copies of one tensor, as in the gradient of a stencil, are summed by reading one padded
/// copy at those shifts. That is one trip through memory in place of one each.
Tensor gathered(const InsertChain& chain) {
  const Shape& shape = chain.base.shape();
  const Tensor source = source_of(chain.inserts[0]->inputs[1]);
  const auto is_of_source = [&](const Node* insert) {
    const Region region = region_of(*insert);
    return source_of(insert->inputs[1]).is(source) && insert->attributes.scalar == &kAdd &&
           is_static(region.starts) && std::ranges::count(region.steps, 1) == std::ssize(shape);
  };

  if (!std::ranges::all_of(chain.inserts, is_of_source)) return {};
  Region interior = Region::whole(source.shape());
  Shape padded = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const auto start = [&](const Node* insert) {
      return insert->get<Spacing>().starts[axis].value();
    };
    const auto [first, last] = std::ranges::minmax(chain.inserts, {}, start);
    const Size margin = shape[axis] - source.shape()[axis];
    if (!margin.is_static() ||
        (shape[axis].is_static() && 2 * margin.value() > shape[axis].value()))
      return {};
    interior.starts[axis] = start(last);
    padded[axis] = shape[axis] + start(last) - start(first);
  }
  const Tensor all = insert(zeros_of({source.dtype(), padded}), source, interior);
  Tensor sum = is_filled_with(chain.base, 0) ? Tensor() : chain.base;
  for (const Node* insert : chain.inserts) {
    Region region = Region::whole(shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      region.starts[axis] = interior.starts[axis] - insert->get<Spacing>().starts[axis];
    const Tensor term = scaled_like(insert->inputs[1], source, slice(all, region));
    sum = sum.defined() ? map(kAdd, {sum, term}) : term;
  }
  return sum;
}

}  // namespace

InsertChain::InsertChain(const Node& last, const TensorMap<int>& uses) : inserts{&last} {
  while (continues_chain(*inserts.back(), uses))
    inserts.push_back(&node_of(inserts.back()->inputs[0]));
  base = inserts.back()->inputs[0];
  std::ranges::reverse(inserts);
}

bool InsertChain::is_disjoint() const {
  if (inserts.size() > kLongestCompared) return false;
  for (std::size_t i = 0; i < inserts.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      if (!are_apart(region_of(*inserts[i]), region_of(*inserts[j]))) return false;
    }
  }
  return true;
}

bool InsertChain::overwrites() const {
  return is_filled_with(base, 0) || std::ranges::none_of(inserts, [](const Node* insert) {
           return insert->attributes.scalar != nullptr;
         });
}

bool InsertChain::is_as_large_as_base() const {
  Size elements = 0;
  for (const Node* insert : inserts) elements = elements + insert->inputs[1].size();
  return elements == base.size();
}

NodeSet inner_inserts(const std::vector<NodePtr>& order, const TensorMap<int>& uses) {
  NodeSet inner;
  for (const NodePtr& node : order) {
    if (continues_chain(*node, uses)) inner.insert(&node_of(node->inputs[0]));
  }
  return inner;
}

Graph gather_inserts(const Graph& graph) {
  return apply_where({Op::insert}, graph, [](const Graph& body) {
    const TensorMap<int> uses = count_uses(body);
    const NodeSet inner = inner_inserts(topological_order(body), uses);
    // Inputs that were rebuilt have no count.
    TensorMap<int> new_uses;
    return rewrite(body, [&](const NodePtr& node, const NodePtr& original) -> Tensors {
      if (node->op != Op::insert) return {};
      new_uses[node->inputs[0]] = uses.at(original->inputs[0]);
      if (inner.contains(original.get()) || !is_floating(node->types[0].dtype)) return {};
      const InsertChain chain(*node, new_uses);
      const Tensor sum = chain.inserts.size() > 2 && !chain.is_disjoint()
                             ? noted("gather-inserts", gathered(chain))
                             : Tensor();
      return sum.defined() ? Tensors{sum} : Tensors();
    });
  });
}

}  // namespace croton::passes
