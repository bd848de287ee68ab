// Loops and branches as WHILE and IF. Their bodies see nothing outside, so they take all that they
// capture, and every run-time size, as inputs.

#include "control/control.hpp"
#include "tflite/export/writer.hpp"

namespace croton::tflite {
namespace {

using Build = std::function<Tensors(Writer&, const Tensors& operands)>;

/// What one operator hands to its bodies.
class Operands {
 public:
  /// The first `carries` change, so they are inputs even if they begin as constants.
  Operands(Writer& outer, Tensors operands, std::size_t carries)
      : outer_(outer), operands_(std::move(operands)), carries_(carries) {
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (is_passed(i)) slots_.push_back(outer_.plain(operands_[i]));
    }
    for (const auto& [symbol, value] : outer_.symbols()) slots_.push_back(outer_.plain(value));
  }

  const std::vector<int>& slots() const { return slots_; }

  /// The number of a new graph. A loop's step also gives back the inputs that it does not change.
  double graph(const Build& build, bool is_step = false) const {
    Writer inner(outer_.draft());
    Tensors operands = operands_;
    std::vector<int> unchanged;
    const auto input = [&](const Tensor& x, bool is_carry) {
      Tensor own = inner.input(ir::type_of(x));
      if (is_step && !is_carry) unchanged.push_back(inner(own).slot);
      return own;
    };
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (is_passed(i)) operands[i] = input(operands[i], i < carries_);
    }
    for (const auto& [symbol, value] : outer_.symbols())
      inner.symbols()[symbol] = input(value, false);
    std::vector<int> outputs;
    for (const Tensor& x : build(inner, operands)) outputs.push_back(inner.output(x));
    Subgraph body = inner.finish(ir::joined(outputs, unchanged));
    std::vector<Subgraph>& graphs = outer_.draft().model.graphs;
    graphs.push_back(std::move(body));
    return static_cast<double>(graphs.size() - 1);
  }

 private:
  bool is_passed(std::size_t i) const { return i < carries_ || !outer_.is_constant(operands_[i]); }

  Writer& outer_;
  Tensors operands_;
  std::size_t carries_;
  std::vector<int> slots_;
};

Build inlining(const ir::Graph& body) {
  return [&body](Writer&, const Tensors& operands) {
    return ir::instantiate(body, operands, {}, ir::Measures::listed).outputs;
  };
}

std::vector<int> write_cond(Writer& writer, const ir::Node& node) {
  const Operands operands(writer, ir::part(node.inputs, 1), 0);
  std::vector<Slot> results;
  results.reserve(node.types.size());
  for (const ir::Type& type : node.types) results.push_back(slot_for(type));
  return writer.add_many("IF", ir::joined({writer.plain(node.inputs[0])}, operands.slots()),
                         results,
                         {"If",
                          {{"then_graph", operands.graph(inlining(node.attributes.bodies[0]))},
                           {"else_graph", operands.graph(inlining(node.attributes.bodies[1]))}}});
}

std::vector<int> write_loop(Writer& writer, const Tensors& inputs, std::size_t carries,
                            const Build& test, const Build& step) {
  const Operands operands(writer, inputs, carries);
  std::vector<Slot> results;
  for (const int slot : operands.slots())
    results.push_back(writer.like(slot, writer.slot(slot).shape));
  return writer.add_many(
      "WHILE", operands.slots(), results,
      {"While",
       {{"test_graph", operands.graph(test)}, {"step_graph", operands.graph(step, true)}}});
}

Tensor with_row(Writer& writer, const Tensor& rows, const Tensor& row, const Tensor& index) {
  const Tensor starts = ir::concatenate({ir::reshape(index, {1}), zeros({row.ndim()}, int32)}, 0);
  const std::vector inputs{writer.plain(rows), writer.plain(expand_dims(row)),
                           writer.plain(row.ndim() > 0 ? starts : ravel(index))};
  const int slot = writer.add("DYNAMIC_UPDATE_SLICE", inputs, slot_for(ir::type_of(rows)));
  return writer.adopt({slot, ir::axis_range(rows.ndim())}, ir::type_of(rows));
}

/// It carries its own carries, then the stacks of rows, then a counter.
std::vector<int> write_scan(Writer& writer, const ir::Node& node) {
  const ir::Loop loop = ir::loop_of(node);
  const std::size_t counter = node.types.size();
  Tensors inputs = ir::part(node.inputs, 0, loop.carries);
  for (const ir::Type& type : ir::part(node.types, loop.carries))
    inputs.push_back(ir::zeros_of(type));
  inputs.push_back(ir::zeros_of({int32, {}}));
  const auto test = [&](Writer& inner, const Tensors& own) {
    return Tensors{own[counter] < inner.size(loop.length)};
  };
  const auto step = [&](Writer& inner, const Tensors& own) {
    const Tensor row = loop.reverse ? inner.size(loop.length - 1) - own[counter] : own[counter];
    Tensors arguments = ir::joined(ir::part(own, 0, loop.carries), ir::part(own, counter + 1));
    for (int i = loop.carries; i < loop.first_captured(); ++i)
      arguments[i] = ir::gather(arguments[i], {ir::cast(row, int64)});
    Tensors results = inlining(node.attributes.bodies[0])(inner, arguments);
    for (std::size_t i = loop.carries; i < counter; ++i)
      results[i] = with_row(inner, own[i], results[i], row);
    return ir::joined(results, {own[counter] + 1});
  };
  return write_loop(writer, ir::joined(inputs, ir::part(node.inputs, loop.carries)), counter + 1,
                    test, step);
}

}  // namespace

std::vector<Written> write_control_flow(Writer& writer, const ir::Node& node) {
  const std::vector<ir::Graph>& bodies = node.attributes.bodies;
  const std::vector<int> slots = node.op == ir::Op::cond ? write_cond(writer, node)
                                 : node.op == ir::Op::scan
                                     ? write_scan(writer, node)
                                     : write_loop(writer, node.inputs, node.types.size(),
                                                  inlining(bodies[0]), inlining(bodies[1]));
  std::vector<Written> results;
  results.reserve(node.types.size());
  for (const ir::Type& type : node.types)
    results.push_back({slots[results.size()], ir::axis_range(std::ssize(type.shape))});
  return results;
}

}  // namespace croton::tflite
