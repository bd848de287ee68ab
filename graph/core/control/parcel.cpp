#include "control/parcel.hpp"

#include <set>

#include "ir/build.hpp"

namespace croton::ir {
namespace {

std::set<Symbol> symbols_of(const Size& size) {
  std::set<Symbol> symbols;
  for_each_symbol(size, [&](const Symbol& symbol) { symbols.insert(symbol); });
  return symbols;
}

Tensor without_afters(Tensor x) {
  while (op_of(x) == Op::after) x = node_of(x).inputs[0];
  return x;
}

}  // namespace

void Parcel::open(int axis, const Size& most) {
  axes_.push_back(axis);
  buffer_.shape[axis] = most;
}

Type Parcel::type_for(const Tensor& x) const {
  Type type = buffer_;
  for (const int axis : axes_) type.shape[axis] = axis < x.ndim() ? x.shape()[axis] : 1;
  return type;
}

Size Parcel::measured(const Tensor& size, int axis) const {
  const Size& most = buffer_.shape[axis];
  return needs_room(most) ? measure_in(size, most) : measure(size, most);
}

Tensors Parcel::wrap(const Tensor& x) const {
  return axes_.empty() ? Tensors{x} : wrap(x, zeros_of(buffer_), {});
}

Tensors Parcel::wrap(const Tensor& x, const Tensor& buffer, const Tensor& old) const {
  if (axes_.empty()) return {x};
  Tensors sizes;
  // Measuring them checks that they fit.
  Tensors effects;
  for (const int axis : axes_) {
    const Size checked = measured(sizes.emplace_back(size_value(x.shape()[axis])), axis);
    if (needs_room(buffer_.shape[axis])) effects.push_back(output_of(as_symbol(checked)->measure));
  }
  Tensor filled = after(buffer, effects);
  const Node& whole = node_of(without_afters(x));
  const bool appends = old.defined() && whole.op == Op::concatenate &&
                       axes_ == std::vector{whole.get<OneAxis>().axis} &&
                       without_afters(whole.inputs[0]).is(without_afters(old));
  if (!appends) return joined({insert(filled, x, Region::whole(x.shape()))}, sizes);
  Size end = old.shape()[axes_[0]];
  for (const Tensor& piece : part(whole.inputs, 1)) {
    const Size& length = piece.shape()[axes_[0]];
    filled = insert(filled, piece, Region::along(piece.shape(), axes_[0], end, length));
    end = end + length;
  }
  return joined({filled}, placed_after({x}, sizes));
}

Tensor Parcel::unwrap(const Tensors& wrapped) const {
  Shape shape = buffer_.shape;
  for (std::size_t k = 0; k < axes_.size(); ++k)
    shape[axes_[k]] = measured(wrapped[k + 1], axes_[k]);
  return axes_.empty() ? wrapped[0] : slice(wrapped[0], Region::whole(shape));
}

Tensors unwrap_all(const std::vector<Parcel>& parcels, const Tensors& wrapped) {
  Tensors tensors;
  std::size_t first = 0;
  for (const Parcel& parcel : parcels) {
    tensors.push_back(parcel.unwrap(part(wrapped, first, first + parcel.count())));
    first += parcel.count();
  }
  return joined(tensors, part(wrapped, first));
}

bool differ_in_general(const Size& a, const Size& b) {
  if (a == b || provably_differ(a, b)) return a != b;
  // Beyond any likely constant, and one is a multiple of most divisors.
  const auto differ_at = [&](std::int64_t n) { return estimate(a, n) != estimate(b, n); };
  return symbols_of(a) == symbols_of(b) && differ_at(5040) && differ_at(5041);
}

}  // namespace croton::ir
