// Core nodes as ONNX's operators.

#include <cmath>

#include "control/control.hpp"
#include "croton/croton.hpp"
#include "export/writer.hpp"
#include "functions/arguments.hpp"

namespace croton::onnx {
namespace {

using ir::Op;

const ir::Type kCounter{int64, {}};
const ir::Type kTruth{bool_, {}};

std::string reshaped(Writer& writer, const std::string& name, const Shape& shape) {
  return writer.add("Reshape", {name, writer.sizes(shape)}, {{"allowzero", std::int64_t{1}}});
}

std::string flipped(Writer& writer, const std::string& name, const std::vector<int>& axes) {
  const auto all = [&](std::int64_t value) { return writer.sizes(Shape(axes.size(), value)); };
  return writer.add("Slice", {name, all(-1), all(INT64_MIN), writer.list(axes), all(-1)});
}

std::string write_reduce(Writer& writer, const ir::Node& node) {
  const ir::ScalarOp* op = node.attributes.scalar;
  const Tensor& x = node.inputs[0];
  const std::vector<int>& axes = ir::axes_of(node);
  const auto reduced = [&](const char* name) {
    return writer.add(name, {writer(x), writer.list(axes)}, {{"keepdims", std::int64_t{0}}});
  };
  if (op == &ir::kAdd || op == &ir::kMultiply)
    return reduced(op == &ir::kAdd ? "ReduceSum" : "ReduceProd");
  std::string extreme = reduced(op == &ir::kMaximum ? "ReduceMax" : "ReduceMin");
  if (!is_floating(x.dtype())) return extreme;
  // Runtimes may skip NaN here, and Croton keeps it.
  const Tensor witness = ir::reduce(ir::kAdd, abs(x), axes);
  return writer(where(isnan(witness), witness, writer.adopt(extreme, node.types[0])));
}

std::string write_contract(Writer& writer, const ir::Node& node) {
  const ir::Labels labels = ir::labels_of(node);
  std::vector<int> batch;
  std::vector<int> rows;
  std::vector<int> columns;
  for (const int label : labels.result) {
    (!ir::contains(labels.b, label)  ? rows
     : ir::contains(labels.a, label) ? batch
                                     : columns)
        .push_back(label);
  }
  std::vector<int> summed = labels.a;
  std::erase_if(summed, [&](int label) { return ir::contains(labels.result, label); });
  // Against one matrix, the rows can keep their own axes.
  const std::vector<int> leading =
      batch.empty() && !rows.empty() ? ir::part(rows, 0, rows.size() - 1) : batch;
  if (batch.empty()) rows = ir::part(rows, leading.size());

  const auto as_matrices = [](const Tensor& x, const std::vector<int>& own,
                              const std::vector<int>& outer, const std::vector<int>& first,
                              const std::vector<int>& second) {
    const auto sizes = [&](const std::vector<int>& some) {
      return ir::picked(x.shape(), ir::positions_in(own, some));
    };
    return ir::reshape(
        ir::permute(x, ir::positions_in(own, ir::joined(ir::joined(outer, first), second))),
        ir::joined(sizes(outer), {ir::product(sizes(first)), ir::product(sizes(second))}));
  };
  const Tensor a = as_matrices(node.inputs[0], labels.a, leading, rows, summed);
  const Tensor b = as_matrices(node.inputs[1], labels.b, batch, summed, columns);
  ir::Type type = ir::type_of(a);
  type.shape.back() = b.shape(-1);
  // ONNX Runtime fuses MatMul with its neighbours into an operator that it lacks for float64.
  const Attribute equation{"equation",
                           std::string(b.ndim() > 2 ? "...ij,...jk->...ik" : "...ij,jk->...ik")};
  const Tensor product =
      writer.adopt(a.dtype() == float64 ? writer.add("Einsum", writer({a, b}), {equation})
                                        : writer.add("MatMul", writer({a, b})),
                   type);
  const std::vector<int> order = ir::joined(ir::joined(leading, rows), columns);
  const Shape shape = ir::picked(node.types[0].shape, ir::positions_in(labels.result, order));
  return writer(ir::permute(ir::reshape(product, shape), ir::positions_in(order, labels.result)));
}

/// Backward steps become forward ones on the flipped axis, so that no end is ever negative.
std::string write_slice(Writer& writer, const ir::Node& node) {
  const Tensor& x = node.inputs[0];
  const ir::Region region = ir::region_of(node);
  std::vector<int> backward;
  std::vector<int> axes;
  Shape starts;
  Shape stops;
  Shape steps;
  for (const int axis : ir::axis_range(x.ndim())) {
    const std::int64_t step = region.steps[axis];
    const Size start = step < 0 ? x.shape(axis) - 1 - region.starts[axis] : region.starts[axis];
    if (step < 0) backward.push_back(axis);
    if (start == 0 && std::abs(step) == 1 && region.shape[axis] == x.shape(axis)) continue;
    axes.push_back(axis);
    starts.push_back(start);
    stops.push_back(start + region.shape[axis] * std::abs(step));
    steps.emplace_back(std::abs(step));
  }
  std::string source = backward.empty() ? writer(x) : flipped(writer, writer(x), backward);
  if (axes.empty()) return source;
  return writer.add("Slice", {source, writer.sizes(starts), writer.sizes(stops), writer.list(axes),
                              writer.sizes(steps)});
}

std::string write_padding(Writer& writer, const ir::Node& node) {
  const Tensor& base = node.inputs[0];
  const ir::Region region = ir::region_of(node);
  Shape before;
  Shape after;
  for (const int axis : ir::axis_range(base.ndim())) {
    // An empty region may start anywhere.
    const Size room = base.shape(axis) - region.shape[axis];
    before.push_back(minimum(maximum(region.starts[axis], Size(0)), room));
    after.push_back(room - before.back());
  }
  return writer.add("Pad", {writer(node.inputs[1]), writer.sizes(ir::joined(before, after)),
                            writer(ir::literal(*ir::uniform_value(base), base.dtype()))});
}

/// Unlike ScatterND, ScatterElements takes repeated indices in order in ONNX Runtime.
std::string write_scatter(Writer& writer, const ir::Node& node) {
  const Tensor& base = node.inputs[0];
  const Tensor index = ravel(node.inputs[2]);
  const Shape shape = ir::joined(index.shape(), ir::part(base.shape(), 1));
  const ir::ScalarOp* op = node.attributes.scalar;
  const char* reduction = op == nullptr         ? "none"
                          : op == &ir::kAdd     ? "add"
                          : op == &ir::kMaximum ? "max"
                                                : "min";
  return writer.add(
      "ScatterElements",
      writer({base, ir::broadcast(index, shape, {0}), ir::reshape(node.inputs[1], shape)}),
      {{"reduction", std::string(reduction)}});
}

/// An index that is out of range stays so, for the operator that uses it to refuse.
std::string write_index(Writer& writer, const ir::Node& node) {
  const Tensor index = ir::cast(node.inputs[0], int64);
  const Size& length = node.get<ir::OneSize>().size;
  return writer(where((index < 0) & (index >= -length), index + length, index));
}

/// As the length of a slice, the size keeps its bound, which importing it again needs.
void write_measure(Writer& writer, const ir::Node& node) {
  const ir::Symbol& symbol = *ir::as_symbol(node.get<ir::OneSize>().size);
  const std::string count = reshaped(writer, writer(node.inputs[0]), {1});
  if (ir::needs_room(*symbol.bound)) return writer.bind(symbol, count);
  const std::string room = writer(ir::zeros_of({bool_, {*symbol.bound}}));
  writer.bind(symbol, writer.add("Shape", {writer.add("Slice", {room, writer.sizes({0}), count})}));
}

Names write_cond(Writer& writer, const ir::Node& node) {
  const Names captured = writer(ir::part(node.inputs, 1));
  // ONNX Runtime corrupts a branch's constants when it inlines the branch itself.
  const Known* test = writer.knowledge().find(node.inputs[0]);
  if (test != nullptr && test->is_numeric())
    return writer.inlined(node.attributes.bodies[test->array.values<bool>()[0] ? 0 : 1], captured);
  const auto branch = [&](const char* name, int which) {
    return writer.nested(name, {}, node.types, [&](const Names&) {
      return writer.inlined(node.attributes.bodies[which], captured);
    });
  };
  return writer.add_many("If", {writer(node.inputs[0])},
                         {branch("then_branch", 0), branch("else_branch", 1)}, node.types.size());
}

/// As a Loop, since Scan needs a sequence and runtimes refuse an empty one.
Names write_scan(Writer& writer, const ir::Node& node) {
  const ir::Loop loop = ir::loop_of(node);
  const ir::Graph& body = node.attributes.bodies[0];
  const Names inputs = writer(node.inputs);
  const auto step = [&](const Names& own) {
    const std::string row =
        loop.reverse ? writer.add("Sub", {writer(ir::size_value(loop.length - 1)), own[0]})
                     : own[0];
    Names arguments = inputs;
    std::copy(own.begin() + 2, own.end(), arguments.begin());
    for (int i = loop.carries; i < loop.first_captured(); ++i)
      arguments[i] = writer.add("Gather", {inputs[i], row});
    return ir::joined({own[1]}, writer.inlined(body, arguments));
  };
  Names results = writer.add_many(
      "Loop",
      ir::joined(writer({ir::size_value(loop.length), ones({}, bool_)}),
                 ir::part(inputs, 0, loop.carries)),
      {writer.nested("body", ir::joined({kCounter, kTruth}, ir::part(node.types, 0, loop.carries)),
                     ir::joined({kTruth}, ir::types_of(body.outputs)), step)},
      node.types.size());
  for (std::size_t i = loop.carries; i < results.size(); ++i) {
    // After no steps, the runtime knows nothing of the rows' shape.
    if (!ir::provably_nonnegative(loop.length - 1))
      results[i] = reshaped(writer, results[i], node.types[i].shape);
    if (loop.reverse) results[i] = flipped(writer, results[i], {0});
  }
  return results;
}

Names write_while(Writer& writer, const ir::Node& node) {
  const Names initial = writer(ir::part(node.inputs, 0, node.types.size()));
  const Names captured = writer(ir::part(node.inputs, node.types.size()));
  const auto tested = [&](const Names& carries) {
    return ir::joined(writer.inlined(node.attributes.bodies[0], ir::joined(carries, captured)),
                      carries);
  };
  const auto step = [&](const Names& own) {
    return tested(
        writer.inlined(node.attributes.bodies[1], ir::joined(ir::part(own, 2), captured)));
  };
  const Names inputs = ir::joined({""}, tested(initial));
  return writer.add_many("Loop", inputs,
                         {writer.nested("body", ir::joined({kCounter, kTruth}, node.types),
                                        ir::joined({kTruth}, node.types), step)},
                         node.types.size());
}

Names write_other(Writer& writer, const ir::Node& node) {
  if (node.op == Op::composite || node.op == Op::routine) {
    if (Names names = write_composite(writer, node); !names.empty()) return names;
  }
  if (node.primitive->decompose == nullptr)
    ir::fail<Error>("ONNX has no operator for '{}'", node.primitive->name);
  return writer(node.primitive->decompose(node.inputs, node.attributes));
}

}  // namespace

Names write_node(Writer& writer, const ir::Node& node) {
  const Tensors& in = node.inputs;
  const Shape& shape = node.types[0].shape;
  // Runtimes' optimisers misjudge operators with empty results.
  if (node.types.size() == 1 && ir::contains(shape, Size(0))) {
    const std::string empty = writer.add("ConstantOfShape", {writer.sizes(shape)});
    return {writer.add("Cast", {empty}, {{"to", std::int64_t{code_of(node.types[0].dtype)}}})};
  }
  switch (node.op) {
    case Op::constant: return {writer.constant(ir::array_of(node))};
    case Op::size: return {writer.add("Squeeze", {writer.sizes(ir::sizes_of(node))})};
    case Op::iota:
      return {writer.add("Range",
                         writer({ir::size_value(0), ir::size_value(shape[0]), ir::size_value(1)}))};
    case Op::map: return {write_map(writer, node)};
    case Op::reduce: return {write_reduce(writer, node)};
    case Op::contract: return {write_contract(writer, node)};
    case Op::reshape: return {reshaped(writer, writer(in[0]), shape)};
    case Op::permute:
      return {writer.add("Transpose", writer(in),
                         {{"perm", Integers(ir::axes_of(node).begin(), ir::axes_of(node).end())}})};
    case Op::broadcast:
      return {
          writer.add("Expand", {writer.unexpanded(ir::broadcast(in[0], shape, ir::axes_of(node))),
                                writer.sizes(shape)})};
    case Op::slice: return {write_slice(writer, node)};
    case Op::insert: return {write_padding(writer, node)};
    case Op::concatenate:
      return {
          writer.add("Concat", writer(in), {{"axis", std::int64_t{node.get<ir::OneAxis>().axis}}})};
    case Op::checked_index: return {write_index(writer, node)};
    case Op::gather: return {writer.add("Gather", writer(in))};
    case Op::scatter: return {write_scatter(writer, node)};
    case Op::scan: return write_scan(writer, node);
    case Op::while_loop: return write_while(writer, node);
    case Op::cond: return write_cond(writer, node);
    case Op::measure: write_measure(writer, node); return {""};
    case Op::require:
    case Op::check:
    case Op::print: return {""};
    default: return write_other(writer, node);
  }
}

}  // namespace croton::onnx
