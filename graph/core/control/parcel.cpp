#include "control/parcel.hpp"

#include <ranges>
#include <set>

#include "control/buffers.hpp"
#include "ir/build.hpp"

namespace croton::ir {
namespace {

std::set<Symbol> symbols_of(const Size& size) {
  std::set<Symbol> symbols;
  for_each_symbol(size, [&](const Symbol& symbol) { symbols.insert(symbol); });
  return symbols;
}

/// Whether the node's result begins where its first input does, and has most of its elements.
bool keeps_place(const Node& node) {
  return node.op == Op::after || node.op == Op::concatenate || is_corner(node) ||
         is_small_write(node);
}

}  // namespace

bool is_corner(const Node& node) {
  if (node.op != Op::slice) return false;
  const Region whole = Region::whole(node.types[0].shape);
  return node.get<Spacing>().starts == whole.starts && node.get<Spacing>().steps == whole.steps;
}

Tensor buffer_behind(const Tensor& x) {
  for (const Node* node = &node_of(x); keeps_place(*node); node = &node_of(node->inputs[0])) {
    if (is_corner(*node) && needs_room(node->inputs[0].size())) return node->inputs[0];
  }
  return {};
}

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

Tensor Parcel::with_room(const Tensor& buffer, const Shape& shape) const {
  Tensors effects;
  for (const int axis : axes_) {
    if (!needs_room(buffer_.shape[axis])) continue;
    effects.push_back(output_of(as_symbol(measured(size_value(shape[axis]), axis))->measure));
  }
  return after(buffer, effects);
}

Tensor Parcel::in_place(const Tensor& x) const {
  Tensor buffer = buffer_behind(x);
  if (!buffer.defined() || type_of(buffer) != buffer_) return {};
  std::vector<const Node*> changes;
  for (Tensor version = x; !version.is(buffer); version = Tensor(changes.back()->inputs[0])) {
    if (type_for(version) != type_of(version)) return {};
    changes.push_back(&node_of(version));
  }
  for (const Node* change : changes | std::views::reverse) {
    const Tensors& in = change->inputs;
    const ScalarOp* combine = change->attributes.scalar;
    if (change->op == Op::insert) buffer = insert(buffer, in[1], region_of(*change), combine);
    if (change->op == Op::scatter) {
      // Whole rows of the tensor are not whole rows of the buffer.
      if (std::ranges::max(axes_) >= std::ssize(in) - 2) return {};
      buffer = scatter(buffer, in[1], part(in, 2), combine);
    }
    if (change->op != Op::concatenate) continue;
    const int axis = change->get<OneAxis>().axis;
    buffer = with_room(buffer, change->types[0].shape);
    Size end = in[0].shape()[axis];
    for (const Tensor& piece : part(in, 1)) {
      buffer = insert(buffer, piece, Region::along(piece.shape(), axis, end, piece.shape()[axis]));
      end = end + piece.shape()[axis];
    }
  }
  return buffer;
}

Tensors Parcel::wrap(const Tensor& x, const Tensor& spare) const {
  if (axes_.empty()) return {x};
  Tensors sizes;
  for (const int axis : axes_) sizes.push_back(size_value(x.shape()[axis]));
  if (const Tensor buffer = in_place(x); buffer.defined())
    return joined({buffer}, placed_after({x}, sizes));
  const Tensor base = with_room(spare.defined() ? spare : zeros_of(buffer_), x.shape());
  return joined({insert(base, x, Region::whole(x.shape()))}, sizes);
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
  if (a == 0 || b == 0) return true;
  // Beyond any likely constant, and one is a multiple of most divisors.
  const auto differ_at = [&](std::int64_t n) { return estimate(a, n) != estimate(b, n); };
  return symbols_of(a) == symbols_of(b) && differ_at(5040) && differ_at(5041);
}

}  // namespace croton::ir
