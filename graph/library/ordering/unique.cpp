#include "croton/creation.hpp"
#include "croton/manipulation.hpp"
#include "croton/operators.hpp"
#include "croton/ordering.hpp"
#include "functions/arguments.hpp"

namespace croton {
namespace {

/// The runs of equal elements in a sorted vector.
struct Runs {
  explicit Runs(const Tensor& sorted)
      : begins((ir::iota(sorted.shape()) == 0) | (sorted != roll(sorted, {1}))),
        starts(nonzero(begins)[0]),
        values(ir::gather(sorted, {starts})) {}

  Tensor lengths() const {
    const Tensor bounds = ir::concatenate({starts, ravel(ir::size_value(begins.size()))}, 0);
    return functions::slice_axis(bounds, 0, 1, starts.size()) - starts;
  }

  /// Whether each element is the first of its run.
  Tensor begins;
  Tensor starts;
  Tensor values;
};

}  // namespace

UniqueAllResult unique_all(const Operand& x) {
  const ir::PublicCall call("unique_all", x.site());
  const Tensor flat = ravel(x);
  const Tensor order = argsort(flat);
  const Runs runs(ir::gather(flat, {order}));
  const Tensor inverse = ir::scatter(zeros(flat.shape(), int64), cumsum(runs.begins) - 1, {order});
  return {.values = runs.values,
          .indices = ir::gather(order, {runs.starts}),
          .inverse_indices = ir::reshape(inverse, x.shape()),
          .counts = runs.lengths()};
}

UniqueCountsResult unique_counts(const Operand& x) {
  const ir::PublicCall call("unique_counts", x.site());
  const Runs runs(sort(ravel(x)));
  return {runs.values, runs.lengths()};
}

UniqueInverseResult unique_inverse(const Operand& x) {
  const ir::PublicCall call("unique_inverse", x.site());
  const UniqueAllResult all = unique_all(x);
  return {all.values, all.inverse_indices};
}

Tensor unique_values(const Operand& x) {
  const ir::PublicCall call("unique_values", x.site());
  return Runs(sort(ravel(x))).values;
}

}  // namespace croton
