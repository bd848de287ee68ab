// Sequences and optionals. They exist only during import: as lists or stacks, and as values or
// their absence.

#include "operators/common.hpp"

namespace croton::onnx {
namespace {

/// The input as a position from 0 to `last`.
std::int64_t position(Call& call, int input, std::int64_t last) {
  const std::int64_t length = std::ssize(call.sequence(0));
  const std::int64_t given = call.has(input) ? call.fixed_integer(input) : last;
  if (given < -length || given > last || last < 0)
    ir::fail<IndexError>("position {} is out of range for a sequence of {}", given, length);
  return given < 0 ? given + length : given;
}

Values item(Call& call) {
  const std::optional<Tensors>& items = call.value(0).items;
  const auto is_like_first = [&](const Tensor& x) { return x.shape() == items->front().shape(); };
  if (!items || (!call.is_fixed(call[1]) && std::ranges::all_of(*items, is_like_first)))
    return {take(stacked_items(call, call.value(0)), call.scalar(1), {0})};
  return {call.sequence(0)[position(call, 1, std::ssize(call.sequence(0)) - 1)]};
}

Values inserted(Call& call) {
  if (const Tensor& stacked = call.value(0).stacked; stacked.defined() && !call.has(2))
    return {Value::stacked_sequence(concat({stacked, expand_dims(call[1], 0)}))};
  Tensors items = call.sequence(0);
  items.insert(items.begin() + position(call, 2, std::ssize(items)), call[1]);
  return {Value::sequence(items)};
}

Values erased(Call& call) {
  Tensors items = call.sequence(0);
  items.erase(items.begin() + position(call, 1, std::ssize(items) - 1));
  return {Value::sequence(items)};
}

Tensor join_stacked(const Tensor& stacked, int axis, bool stacks) {
  Tensor moved = ir::move_axis(stacked, 0, axis);
  if (stacks) return moved;
  Shape shape = ir::part(stacked.shape(), 1);
  shape[axis] = shape[axis] * stacked.shape(0);
  return ir::reshape(moved, shape);
}

Values join(Call& call) {
  const bool stacks = call.flag("new_axis");
  const auto axis = [&](int rank) {
    return checked_axis(call.integer("axis"), rank + (stacks ? 1 : 0));
  };
  if (const Tensor& stacked = call.value(0).stacked; stacked.defined())
    return {join_stacked(stacked, axis(stacked.ndim() - 1), stacks)};
  const Tensors& items = call.sequence(0);
  if (items.empty()) ir::fail<ShapeError>("the sequence is empty");
  call.spend(std::ssize(items));
  const int along = axis(items[0].ndim());
  return {stacks ? stack(items, {along}) : concat(items, {along})};
}

Values length_of(Call& call) {
  const Tensor& stacked = call.value(0).stacked;
  return {ir::size_value(stacked.defined() ? stacked.shape(0) : Size(call.sequence(0).size()))};
}

Values split_to_sequence(Call& call) {
  const Tensor x = call[0];
  const int axis = call.axis(0, x.ndim());
  const bool drops_axis = !call.flag("keepdims", true) && !call.has(1);
  if (!x.shape(axis).is_static() &&
      (!call.has(1) || (call[1].ndim() == 0 && call.fixed_integer(1) == 1))) {
    const Tensor rows = ir::move_axis(x, axis, 0);
    return {Value::stacked_sequence(drops_axis ? rows : expand_dims(rows, axis + 1))};
  }
  Shape cuts;
  Tensor fills;
  if (call.has(1) && call[1].ndim() > 0) {
    for (const Tensor& count : call.scalars(1)) {
      const Size size = call.size(count, x.shape(axis));
      cuts.push_back(cuts.empty() ? size : cuts.back() + size);
    }
    call.spend(std::ssize(cuts));
    fills = ir::require(cuts.empty() ? 0 : cuts.back(), ir::Relation::equal, x.shape(axis),
                        "the parts must fill the axis");
  } else {
    const std::int64_t step = call.has(1) ? call.fixed_integer(1) : 1;
    const std::int64_t length = call.fixed(x.shape(axis));
    if (step < 1) ir::fail<ShapeError>("cannot split {} elements into parts of {}", length, step);
    call.spend(length / step);
    for (Size end = 0; end.value() < length; end = cuts.back()) cuts.push_back(end + step);
  }
  if (cuts.empty()) return {Value::sequence({})};
  cuts.pop_back();
  Tensors parts = split(functions::guarded(x, {fills}), cuts, {axis});
  for (Tensor& part : parts) part = drops_axis ? squeeze(part, axis) : part;
  return {Value::sequence(parts)};
}

Values map_body(Call& call) {
  const Values inputs = call.values();
  Values results(call.graph("body").outputs.size(), Value::sequence({}));
  for (std::size_t i = 0; i < call.sequence(0).size(); ++i) {
    Values arguments = inputs;
    for (Value& argument : arguments) {
      if (argument.stacked.defined())
        ir::fail<Error>("the length of each sequence must be known at import");
      if (!argument.items) continue;
      require_length(*argument.items, call.sequence(0).size(), "each sequence");
      argument = Value((*argument.items)[i]);
    }
    const Tensors outputs = tensors_of(call.run("body", arguments));
    for (std::size_t k = 0; k < outputs.size(); ++k) results[k].items->push_back(outputs[k]);
  }
  return results;
}

constexpr std::string_view kKnownPosition = "Known: `position`.";

constexpr Operator kOperators[] = {
    {"ConcatFromSequence", 11, join},
    {"Optional", 15,
     [](Call& call) -> Values {
       call.ignore({"type"});
       return {call.value(0)};
     }},
    {"OptionalGetElement", 15,
     [](Call& call) -> Values {
       if (!call.has(0)) ir::fail<Error>("the optional is empty");
       return {call.value(0)};
     }},
    {"OptionalHasElement", 15,
     [](Call& call) -> Values { return {ir::constant_node(Array::scalar(call.has(0)))}; }},
    {"SequenceAt", 11, item, "Known: `position`, if the tensors differ in shape."},
    {"SequenceConstruct", 11, [](Call& call) -> Values { return {Value::sequence(call.alike())}; }},
    {"SequenceEmpty", 11,
     [](Call& call) -> Values {
       call.ignore({"dtype"});
       return {Value::sequence({})};
     }},
    {"SequenceErase", 11, erased, kKnownPosition},
    {"SequenceInsert", 11, inserted, kKnownPosition},
    {"SequenceLength", 11, length_of},
    {"SequenceMap", 17, map_body},
    {"SplitToSequence", 11, split_to_sequence,
     "Known: the number of parts, unless each has size 1."},
};

}  // namespace

Tensor stacked_items(Call& call, const Value& sequence) {
  if (sequence.stacked.defined()) return sequence.stacked;
  if (!sequence.items) ir::fail<Error>("needs a sequence");
  if (sequence.items->empty()) ir::fail<ShapeError>("the sequence is empty");
  call.spend(std::ssize(*sequence.items));
  return stack(*sequence.items);
}

Operators sequence_operators() { return kOperators; }

}  // namespace croton::onnx
