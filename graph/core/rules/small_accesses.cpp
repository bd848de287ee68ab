#include "rules/small_accesses.hpp"

#include "control/buffers.hpp"
#include "ir/build.hpp"
#include "primitives/core.hpp"

namespace croton::ir {
namespace {

/// `side` has the write.
Tensor chosen_in_place(const Tensors& choice, int side) {
  const Node& write = node_of(choice[side]);
  if (!is_small_write(write) || !write.inputs[0].is(choice[3 - side])) return {};
  const ScalarOp* combine = write.attributes.scalar;
  const auto part_of = [&](const Tensor& x) {
    return write.op == Op::insert ? slice(x, region_of(write)) : gather(x, part(write.inputs, 2));
  };
  Tensors operands{part_of(choice[0]), write.inputs[1], write.inputs[1]};
  operands[3 - side] =
      combine == &kAdd ? filled(type_of(write.inputs[1]), -0.0) : part_of(write.inputs[0]);
  Tensors inputs = write.inputs;
  inputs[1] = map(kWhere, operands);
  return output_of(new_node(*write.primitive, inputs, write.attributes, write.types));
}

/// A carry whose size varies is the corner of a buffer. Its indices are the buffer's too.
Tensor read_from_buffer(const Node& read) {
  Tensor source = read.inputs[0];
  Tensors effects;
  for (; node_of(source).primitive == &kAfter; source = Tensor(node_of(source).inputs[0]))
    effects = joined(std::move(effects), part(node_of(source).inputs, 1));
  const Node& corner = node_of(source);
  if (corner.op != Op::slice || !needs_room(corner.inputs[0].size()) ||
      corner.get<Spacing>().starts != Shape(source.ndim(), 0) ||
      corner.get<Spacing>().steps != std::vector<std::int64_t>(source.ndim(), 1))
    return {};
  const Tensor buffer = after(corner.inputs[0], effects);
  if (read.op == Op::slice) return slice(buffer, region_of(read));
  const Tensor picked = gather(buffer, part(read.inputs, 1));
  return slice(picked, Region::whole(read.types[0].shape));
}

}  // namespace

Tensor with_small_access(const Node& node) {
  if (is_small_read(node)) return read_from_buffer(node);
  for (int side = 1; node.op == Op::map && node.attributes.scalar == &kWhere && side <= 2; ++side) {
    if (Tensor write = chosen_in_place(node.inputs, side); write.defined()) return write;
  }
  return {};
}

}  // namespace croton::ir
