#include "croton/creation.hpp"
#include "croton/manipulation.hpp"
#include "croton/operators.hpp"
#include "croton/ordering.hpp"
#include "croton/reductions.hpp"
#include "functions/arguments.hpp"

namespace croton {

UniqueAllResult unique_all(const Operand& x) {
  const ir::PublicCall call("unique_all", x.site());
  const Tensor flat = ravel(x);
  const Size& length = flat.shape(0);
  const Tensor order = argsort(flat);
  const Tensor sorted = ir::gather(flat, {order});
  const Tensor position = ir::iota({length});
  const Tensor begins = (position == 0) | (sorted != roll(sorted, {1}));
  const Tensor group = cumsum(begins) - 1;
  const Size groups = ir::measure(sum(begins), length);

  const auto per_group = [&](const Tensor& initial, const Tensor& values, const ir::ScalarOp& op) {
    return functions::slice_axis(ir::scatter(initial, values, {group}, &op), 0, 0, groups);
  };
  const Tensor none = zeros({length}, int64);
  const Tensor first = per_group(none + length, order, ir::kMinimum);
  return {.values = ir::gather(flat, {first}),
          .indices = first,
          .inverse_indices = ir::reshape(ir::scatter(none, group, {order}), x.shape()),
          .counts = per_group(none, ones({length}, int64), ir::kAdd)};
}

UniqueCountsResult unique_counts(const Operand& x) {
  const ir::PublicCall call("unique_counts", x.site());
  const UniqueAllResult all = unique_all(x);
  return {all.values, all.counts};
}

UniqueInverseResult unique_inverse(const Operand& x) {
  const ir::PublicCall call("unique_inverse", x.site());
  const UniqueAllResult all = unique_all(x);
  return {all.values, all.inverse_indices};
}

Tensor unique_values(const Operand& x) {
  const ir::PublicCall call("unique_values", x.site());
  return unique_all(x).values;
}

}  // namespace croton
