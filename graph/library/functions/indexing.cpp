// x[index] and x.at(index).

#include "croton/indexing.hpp"

#include "croton/control_flow.hpp"
#include "croton/manipulation.hpp"
#include "croton/operators.hpp"
#include "croton/ordering.hpp"
#include "functions/selection.hpp"

namespace croton {

using namespace functions;

namespace {

/// A scatter that multiplies. Sorted by place, the factors of each place form a run, and the last
/// running product of a run is the one that an overwriting scatter leaves.
Tensor scatter_product(const Tensor& base, const Tensor& values, const Coordinates& coordinates) {
  Tensor places = coordinates[0];
  for (int axis = 1; axis < std::ssize(coordinates); ++axis) {
    places = places * base.shape(axis) + coordinates[axis];
  }
  const Tensor order = argsort(ravel(places));
  places = ir::gather(ravel(places), {order});
  const ir::Type row{base.dtype(), ir::part(base.shape(), coordinates.size())};
  const Tensor factors =
      ir::gather(ir::reshape(values, ir::joined(places.shape(), row.shape)), {order});

  const ScanStep step = [](const Tensors& last, const Tensors& next) {
    const Tensor running = where(next[0] == last[0], last[1] * next[1], next[1]);
    return std::pair<Tensors, Tensors>{{next[0], running}, {running}};
  };
  const Tensors none{ir::filled({int64, {}}, -1), ir::filled(row, 1)};
  const Tensor running = scan(step, none, {places, factors}).second[0];

  const Size rows = ir::product(ir::part(base.shape(), 0, coordinates.size()));
  const Tensor flat = ir::reshape(base, ir::joined({rows}, row.shape));
  return ir::reshape(ir::scatter(flat, ir::gather(flat, {places}) * running, {places}),
                     base.shape());
}

/// `combine` is null to overwrite.
Tensor update(const char* name, const Tensor& x, const Index& index, const Operand& operand,
              const ir::ScalarOp* combine) {
  const ir::PublicCall call(name, operand.site());
  const Selection selection(x, index);
  const Tensor view = selection.view();
  const Tensor values = as_elements_of(x, operand);
  const auto combined = [&](const Tensor& fitted) {
    return combine != nullptr ? ir::map(*combine, {view, fitted}) : fitted;
  };

  if (!selection.has_tensors()) {
    const Tensor fitted = fit(values, view.shape());
    if (combine == &ir::kAdd) return selection.with_view(fitted, combine);
    return selection.with_view(combined(fitted));
  }
  // Values that do not vary along a mask need no list of its positions.
  if (const Tensor mask = selection.sole_mask(values.ndim()); mask.defined()) {
    return selection.with_view(where(mask, combined(fit(values, view.shape())), view));
  }
  const auto [coordinates, shape] = selection.places();
  const Tensor fitted = fit(values, shape);
  return combine == &ir::kMultiply ? scatter_product(selection.whole(), fitted, coordinates)
                                   : ir::scatter(selection.whole(), fitted, coordinates, combine);
}

}  // namespace

Tensor Tensor::operator[](const Index& index) const {
  const ir::PublicCall call("index", index.site_);
  const Selection selection(*this, index);
  if (!selection.has_tensors()) return selection.view();
  return ir::gather(selection.whole(), selection.places().coordinates);
}

IndexedTensor Tensor::at(const Index& index) const { return {*this, index}; }

Tensor IndexedTensor::set(const Operand& values) const {
  return update("at.set", x_, index_, values, nullptr);
}
Tensor IndexedTensor::add(const Operand& values) const {
  return update("at.add", x_, index_, values, &ir::kAdd);
}
Tensor IndexedTensor::multiply(const Operand& values) const {
  return update("at.multiply", x_, index_, values, &ir::kMultiply);
}
Tensor IndexedTensor::max(const Operand& values) const {
  return update("at.max", x_, index_, values, &ir::kMaximum);
}
Tensor IndexedTensor::min(const Operand& values) const {
  return update("at.min", x_, index_, values, &ir::kMinimum);
}

}  // namespace croton
