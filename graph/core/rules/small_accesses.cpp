#include "rules/small_accesses.hpp"

#include "control/buffers.hpp"
#include "control/parcel.hpp"
#include "croton/operators.hpp"
#include "ir/build.hpp"
#include "primitives/core.hpp"

namespace croton::ir {
namespace {

/// Bounds the work for each choice.
constexpr std::size_t kMostWrites = 8;

/// `x` and the versions before it, from the last on.
Tensors versions_of(const Tensor& x) {
  Tensors versions{x};
  while (versions.size() <= kMostWrites && is_small_write(node_of(versions.back())))
    versions.push_back(node_of(versions.back()).inputs[0]);
  return versions;
}

/// The write on `buffer`, where the condition picks that side of a `where`.
Tensor written_if(const Tensor& condition, int side, const Node& write, const Tensor& buffer) {
  const auto part_of = [&](const Tensor& x) {
    return write.op == Op::insert ? slice(x, region_of(write)) : gather(x, part(write.inputs, 2));
  };
  Tensors operands{part_of(condition), write.inputs[1], write.inputs[1]};
  operands[3 - side] =
      write.attributes.scalar == &kAdd ? filled(type_of(write.inputs[1]), -0.0) : part_of(buffer);
  const Tensors inputs = joined({buffer, map(kWhere, operands)}, part(write.inputs, 2));
  return output_of(new_node(*write.primitive, inputs, write.attributes, write.types));
}

/// For a choice between two later versions of one buffer.
Tensor chosen_in_place(const Tensors& choice) {
  std::array sides{versions_of(choice[1]), versions_of(choice[2])};
  const auto common = std::ranges::find_first_of(sides[0], sides[1], &Tensor::is);
  if (common == sides[0].end() || choice[1].is(choice[2])) return {};
  Tensor buffer = *common;
  for (const int side : {1, 2}) {
    const Tensors& versions = sides[side - 1];
    auto version = std::ranges::find_if(versions, [&](const Tensor& x) { return x.is(*common); });
    while (version != versions.begin())
      buffer = written_if(choice[0], side, node_of(*--version), buffer);
  }
  return buffer;
}

/// Where the elements at `places` of the node's result lie in its first input. None if that is not
/// worth knowing.
Tensors places_in_source(const Node& node, const Tensors& places) {
  const Shape& source = node.inputs[0].shape();
  if (node.op == Op::permute) return picked(places, inverse_order(axes_of(node)));
  Tensors found;
  if (node.op == Op::slice) {
    const auto& [starts, steps] = node.get<Spacing>();
    for (std::size_t i = 0; i < places.size(); ++i)
      found.push_back(places[i] * steps[i] + starts[i]);
  } else if (node.op == Op::gather) {
    const std::size_t rank = node.inputs[1].ndim();
    for (const Tensor& index : part(node.inputs, 1))
      found.push_back(rank > 0 ? gather(index, part(places, 0, rank))
                               : broadcast(index, places[0].shape()));
    found = joined(found, part(places, rank));
  } else if (node.op == Op::reshape) {
    // Only one that adds or drops axes of size 1.
    const Shape& shape = node.types[0].shape;
    std::size_t axis = 0;
    for (const Size& size : source) {
      while (size != 1 && axis < shape.size() && shape[axis] == 1) ++axis;
      if (size != 1 && (axis == shape.size() || shape[axis] != size)) return {};
      found.push_back(size == 1 ? zeros_of(type_of(places[0])) : places[axis++]);
    }
  }
  return found;
}

/// A few elements of a large view or row, from the buffer itself.
Tensor read_through(const Node& read) {
  constexpr std::int64_t kMostElements = 16;
  const Shape& shape = read.types[0].shape;
  if (!is_static(shape) || product(shape).value() > kMostElements || product(shape) == 0) return {};
  // A scalar has no axis to count along.
  const Shape counted = joined({1}, shape);
  Tensors places;
  for (const int axis : axis_range(1, static_cast<int>(counted.size())))
    places.push_back(iota(counted, axis));
  if (read.op == Op::gather && read.inputs[1].ndim() == 0) {
    Tensors leading;
    for (const Tensor& index : part(read.inputs, 1)) leading.push_back(broadcast(index, counted));
    places = joined(leading, places);
  } else {
    places = places_in_source(read, places);
  }
  Tensor source = read.inputs[0];
  Tensors effects;
  bool has_gained = false;
  for (;; source = Tensor(node_of(source).inputs[0])) {
    const Node& node = node_of(source);
    if (node.primitive == &kAfter) {
      effects = joined(std::move(effects), part(node.inputs, 1));
      continue;
    }
    const Tensors earlier = node.inputs.empty() || depends_on_data(source.shape())
                                ? Tensors()
                                : places_in_source(node, places);
    if (earlier.empty()) break;
    places = earlier;
    has_gained = has_gained || node.op != Op::reshape;
  }
  const bool is_buffer = op_of(Versions().first(source)) == Op::input;
  return has_gained && is_buffer ? reshape(gather(after(source, effects), places), shape)
                                 : Tensor();
}

/// A carry whose size varies is the corner of a buffer. Its indices are the buffer's too.
Tensor read_from_buffer(const Node& read) {
  Tensor source = read.inputs[0];
  Tensors effects;
  for (; node_of(source).primitive == &kAfter; source = Tensor(node_of(source).inputs[0]))
    effects = joined(std::move(effects), part(node_of(source).inputs, 1));
  const Node& corner = node_of(source);
  if (!is_corner(corner) || !needs_room(corner.inputs[0].size())) return {};
  const Tensor buffer = after(corner.inputs[0], effects);
  if (read.op == Op::slice) return slice(buffer, region_of(read));
  const Tensor picked = gather(buffer, part(read.inputs, 1));
  return slice(picked, Region::whole(read.types[0].shape));
}

}  // namespace

Tensor with_small_access(const Node& node) {
  if (node.op == Op::map && node.attributes.scalar == &kWhere) return chosen_in_place(node.inputs);
  if (!is_small_read(node)) return {};
  const Tensor from_buffer = read_from_buffer(node);
  return from_buffer.defined() ? from_buffer : read_through(node);
}

}  // namespace croton::ir
