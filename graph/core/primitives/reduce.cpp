// Sums, products, maxima and minima over axes.

#include "croton/elementwise.hpp"
#include "ir/build.hpp"
#include "primitives/core.hpp"
#include "primitives/elements.hpp"
#include "routines/cumulative.hpp"

namespace croton::ir {
namespace {

Arrays evaluate_reduce(const Evaluation& evaluation) {
  const Attributes& attributes = evaluation.node.attributes;
  const Array& input = evaluation.inputs[0];
  const DType wide = is_floating(input.dtype()) ? float64 : input.dtype();
  const Array total =
      Array::empty(wide, value_of(evaluation.node.types[0].shape, evaluation.sizes));
  for (std::int64_t i = 0; i < total.size(); ++i) {
    runtime::store(total, i, identity_of(*attributes.scalar, wide));
  }
  Placement placement{0, runtime::dense_strides(total.shape())};
  for (const int axis : axes_of(evaluation.node))
    placement.strides.insert(placement.strides.begin() + axis, 0);
  write_placed(total, placement, input, attributes.scalar);
  return {total.astype(input.dtype())};
}

/// For each element, the product of all others along `axes`. No division, so zeros do no harm.
Tensor product_of_others(const Tensor& x, const std::vector<int>& axes) {
  const std::vector<int> kept = other_axes(axes, x.ndim());
  const std::vector<int> order = joined(kept, axes);
  const Size length = product(picked(x.shape(), axes));
  const Shape shape = joined(picked(x.shape(), kept), {length});
  const int last = static_cast<int>(kept.size());
  const auto reversed = [&](const Tensor& t) {
    return slice(t, Region::along(shape, last, length - 1, length, -1));
  };
  const auto product_before = [&](const Tensor& t) {
    const Tensor one = filled({x.dtype(), joined(picked(x.shape(), kept), {1})}, 1);
    const Tensor running =
        routines::running_total(routines::Total::product, concatenate({one, t}, last), last);
    return slice(running, Region::whole(shape));
  };
  const Tensor rows = reshape(permute(x, order), shape);
  Tensor others = product_before(rows) * reversed(product_before(reversed(rows)));
  // Where finite factors overflowed on one side of a zero, the product is still 0.
  const auto among_others = [&](const Tensor& flags) {
    return spread(reduce(kAdd, cast(flags, int64), {last}), shape, {last}) > cast(flags, int64);
  };
  others =
      where(isnan(others) & among_others(rows == 0) & ~among_others(~isfinite(rows)), 0, others);
  return permute(reshape(others, picked(x.shape(), order)), inverse_order(order));
}

Tensors reverse_reduce(Reverse& reverse) {
  const ScalarOp& op = *reverse.node.attributes.scalar;
  const std::vector<int>& axes = axes_of(reverse.node);
  const Tensor& x = reverse.input();
  const auto back = [&](const Tensor& t) { return spread(t, x.shape(), axes); };
  if (&op == &kAdd) return {back(reverse.cotangent())};
  if (&op == &kMultiply) {
    return {
        map(chain_product(reverse.zeros), {back(reverse.cotangent()), product_of_others(x, axes)})};
  }
  const Tensor wins = (x == back(reverse.output())) | (x != x);
  const Tensor share = reverse.cotangent() / reduce(kAdd, cast(wins, x.dtype()), axes);
  reverse.raise_zeros(Zeros::unused);
  return {where(wins, back(share), 0)};
}

}  // namespace

const Primitive kReduce{.name = "reduce",
                        .op = Op::reduce,
                        .evaluate = evaluate_reduce,
                        .reverse = reverse_reduce,
                        .batch = batch_by_shifting_axes,
                        .read = Typed::read<AxisList>};
const Savable kSavable{&kReduce};

Tensor reduce(const ScalarOp& op, const Tensor& x, std::vector<int> axes) {
  if (axes.empty()) return x;
  Type type{x.dtype(), picked(x.shape(), other_axes(axes, x.ndim()))};
  return make_node(kReduce, {x}, {AxisList{std::move(axes)}, &op}, std::move(type));
}

Tensor spread(const Tensor& x, const Shape& shape, const std::vector<int>& axes) {
  return broadcast(x, shape, other_axes(axes, static_cast<int>(shape.size())));
}

}  // namespace croton::ir
