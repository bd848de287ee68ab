// The sum of products of two tensors over shared axes: matmul, einsum and convolution.

#include <array>
#include <cmath>

#include "croton/elementwise.hpp"
#include "croton/operators.hpp"
#include "ir/build.hpp"
#include "primitives/core.hpp"
#include "primitives/elements.hpp"
#include "rules/singularities.hpp"

namespace croton::ir {
namespace {

/// The size of each label. `contract` numbers them from 0, the result's first.
Shape label_sizes(const Tensor& a, const Tensor& b, const Labels& labels) {
  const std::vector<int> all = joined(labels.a, labels.b);
  const int count = all.empty() ? 0 : std::ranges::max(all) + 1;
  return picked(joined(a.shape(), b.shape()), positions_in(all, axis_range(count)));
}

Arrays evaluate_contract(const Evaluation& evaluation) {
  const Node& node = evaluation.node;
  const Labels labels = labels_of(node);
  const runtime::Extents sizes =
      value_of(label_sizes(node.inputs[0], node.inputs[1], labels), evaluation.sizes);
  const auto strides_of = [&](const Array& array, const std::vector<int>& own) {
    runtime::Extents strides(sizes.size());
    const runtime::Extents dense = runtime::dense_strides(array.shape());
    for (std::size_t axis = 0; axis < own.size(); ++axis) strides[own[axis]] = dense[axis];
    return strides;
  };
  const Array& a = evaluation.inputs[0];
  const Array& b = evaluation.inputs[1];
  // After the passes, the operands may be narrower than the result.
  const DType dtype = node.types[0].dtype;
  const DType wide = is_floating(dtype) ? float64 : dtype;
  const Array total = Array::zeros(wide, value_of(node.types[0].shape, evaluation.sizes));
  const std::array strides{strides_of(a, labels.a), strides_of(b, labels.b),
                           strides_of(total, labels.result)};
  for (runtime::Odometer at(sizes); !at.done(); at.advance()) {
    const std::array factors{runtime::load(a, at.offset(strides[0])),
                             runtime::load(b, at.offset(strides[1]))};
    const std::int64_t target = at.offset(strides[2]);
    const std::array terms{runtime::load(total, target),
                           evaluate(*node.attributes.scalar, factors, wide, wide)};
    runtime::store(total, target, evaluate(kAdd, terms, wide, wide));
  }
  return {total.astype(dtype)};
}

Tensors reverse_contract(Reverse& reverse) {
  if (reverse.node.attributes.scalar == &kMaskedChain) reverse.raise_zeros(Zeros::masked);
  const auto product = [&](int index) -> const ScalarOp& {
    return reverse.is_steep && is_scaled_by_data(reverse, index) ? kMaskedChain
                                                                 : chain_product(reverse.zeros);
  };
  const auto pulled = [&](const Tensor& cotangent, const Tensors& in, const ScalarOp& first,
                          const ScalarOp& second) -> Tensors {
    const auto [a, b, result] = labels_of(reverse.node);
    return {contract(cotangent, in[1], {result, b, a}, first),
            contract(in[0], cotangent, {a, result, b}, second)};
  };
  Tensors cotangents = pulled(reverse.cotangent(), reverse.node.inputs, product(0), product(1));
  // The guard on d @ d, and on its derivative, would let d = 0 beat the slope of a root.
  const bool has_data =
      reverse.node.attributes.scalar == &kMultiply && contains(reverse.wanted, false);
  if (!reverse.is_steep || reverse.zeros != Zeros::masked || has_data) return cotangents;
  const Tensor& cotangent = reverse.cotangents[0];
  const Tensors ones{filled(type_of(reverse.input(0)), 1), filled(type_of(reverse.input(1)), 1)};
  const Tensors lost =
      pulled(where(isfinite(cotangent), zeros_of(type_of(cotangent)), NAN), ones, kChain, kChain);
  return {cotangents[0] + lost[0], cotangents[1] + lost[1]};
}

Tensors batch_contract(const Batch& batch) {
  constexpr int kBatchLabel = -1;
  Labels labels = labels_of(batch.node);
  if (batch.is_batched(0)) labels.a = joined({kBatchLabel}, labels.a);
  if (batch.is_batched(1)) labels.b = joined({kBatchLabel}, labels.b);
  labels.result = joined({kBatchLabel}, labels.result);
  return {contract(batch.inputs[0], batch.inputs[1], labels, *batch.node.attributes.scalar)};
}

}  // namespace

const Primitive kContract{.name = "contract",
                          .op = Op::contract,
                          .evaluate = evaluate_contract,
                          .reverse = reverse_contract,
                          .batch = batch_contract,
                          .read = Typed::read<AxisList>};
const Savable kSavable{&kContract};

Tensor contract(const Tensor& a, const Tensor& b, const Labels& labels, const ScalarOp& product) {
  std::vector<int> distinct = labels.result;
  for (const int label : labels.a) {
    if (!contains(distinct, label)) distinct.push_back(label);
  }
  const std::vector<int> operands = joined(labels.a, labels.b);
  Type type{a.dtype(), picked(joined(a.shape(), b.shape()), positions_in(operands, labels.result))};
  return make_node(kContract, {a, b},
                   {AxisList{positions_in(distinct, joined(operands, labels.result))}, &product},
                   std::move(type));
}

Labels labels_of(const Node& contraction) {
  const std::vector<int>& all = axes_of(contraction);
  const std::size_t first = contraction.inputs[0].shape().size();
  const std::size_t both = first + contraction.inputs[1].shape().size();
  return {part(all, 0, first), part(all, first, both), part(all, both)};
}

Tensor contract_by_reduction(const Node& contraction) {
  const Labels labels = labels_of(contraction);
  const Tensor& a = contraction.inputs[0];
  const Tensor& b = contraction.inputs[1];
  // The axes keep the order of the input that has more, so that the sum fuses with its other uses.
  const auto long_axes = [](const Tensor& x) {
    return x.ndim() - std::ranges::count(x.shape(), 1);
  };
  const bool b_leads = std::pair(b.ndim(), long_axes(b)) > std::pair(a.ndim(), long_axes(a));
  std::vector<int> order = b_leads ? labels.b : labels.a;
  // A stack of transposed matrices, such as the keys of attention, is walked as it lies.
  if (const Node& leader = node_of(b_leads ? b : a); leader.op == Op::permute && order.size() > 2)
    order = picked(order, inverse_order(axes_of(leader)));

  for (const int label : b_leads ? labels.a : labels.b) {
    if (!contains(order, label)) order.push_back(label);
  }
  const Shape shape = picked(label_sizes(a, b, labels), order);
  const auto aligned = [&](const Tensor& x, const std::vector<int>& own) {
    const std::vector<int> places = positions_in(order, own);
    std::vector<int> sorted = places;
    std::ranges::sort(sorted);
    return broadcast(permute(x, positions_in(places, sorted)), shape, sorted);
  };
  const Tensor products =
      map(*contraction.attributes.scalar, {aligned(a, labels.a), aligned(b, labels.b)});
  const std::vector<int> summed = other_axes(positions_in(order, labels.result), products.ndim());
  const std::vector<int> kept = picked(order, other_axes(summed, products.ndim()));
  return permute(reduce(kAdd, products, summed), positions_in(kept, labels.result));
}

Size terms_of(const Node& contraction) {
  return product(label_sizes(contraction.inputs[0], contraction.inputs[1], labels_of(contraction)));
}

}  // namespace croton::ir
