// Puts what a trace's results need on a tape, each value once.

#include <bit>
#include <tuple>

#include "traced/trace.hpp"

namespace croton::traced {

using namespace ir;

namespace {

using Kind = Tape::Value::Kind;

class Recorder {
 public:
  explicit Recorder(Trace& trace) : trace_(trace) {
    tape.blocks.emplace_back();
    for (const Tensor& argument : trace.arguments()) ids_[argument] = add({});
  }

  int record(const Tensor& x) {
    if (!x.defined()) return Tape::kNone;
    if (const int* known = ids_.find(x)) return *known;
    const int id = record_new(x);
    return ids_[x] = id;
  }

  Tape tape;

 private:
  int add(Tape::Value value) {
    tape.values.push_back(std::move(value));
    return static_cast<int>(tape.values.size()) - 1;
  }

  int add_to(int block, Tape::Value value) {
    return tape.blocks[places_.at(block)].body.emplace_back(add(std::move(value)));
  }

  int constant(double number, bool is_mask = false) {
    const auto [entry, is_new] =
        constants_.try_emplace({std::bit_cast<std::uint64_t>(number), is_mask});
    if (is_new) entry->second = add_to(0, {Kind::constant, is_mask, nullptr, {}, {number}});
    return entry->second;
  }

  int record_new(const Tensor& x) {
    if (const std::optional<runtime::Number> number = uniform_value(x))
      return constant(runtime::convert(*number, x.dtype(), float64).real, x.dtype() == bool_);
    if (op_of(x) == Op::map) return record_map(x);
    const Trace::Leaf& leaf = trace_.leaf(x);
    if (leaf.kind != Kind::given)
      return add_to(leaf.block,
                    {.kind = leaf.kind, .numbers = leaf.table, .block = places_.at(leaf.block)});
    record_block(leaf.block);
    return ids_.at(x);
  }

  int record_map(const Tensor& x) {
    const Node& node = node_of(x);
    const ScalarOp* op = node.attributes.scalar;
    const int block = trace_.block_of(x);
    if (op->expand != nullptr) {
      trace_.enter(block);
      return record(op->expand(node.inputs));
    }
    std::vector<int> operands;
    operands.reserve(node.inputs.size());
    for (const Tensor& input : node.inputs) operands.push_back(record(input));
    if (op == &kCast && tape.values[operands[0]].is_mask) {
      op = &kWhere;
      operands = {operands[0], constant(1), constant(0)};
    }
    if (op == &kCast || op->name == "stop_gradient") return operands[0];
    if (op->commutes) std::ranges::sort(operands);
    if (op == &kMultiply && contains(operands, constant(1)))
      return operands[operands[0] == constant(1) ? 1 : 0];
    for (int outer = block; outer != Tape::kNone; outer = trace_.block(outer).parent) {
      if (const auto found = applied_.find({outer, op, operands}); found != applied_.end())
        return found->second;
    }
    return applied_[{block, op, operands}] =
               add_to(block, {Kind::apply, x.dtype() == bool_, op, operands});
  }

  /// What the block reads from around it is recorded on the way, and so comes before it.
  void record_block(int index) {
    const Trace::Block& block = trace_.block(index);
    const int place = static_cast<int>(tape.blocks.size());
    places_[index] = place;
    tape.blocks.push_back({.most_steps = block.loop.most_steps});
    for (const Tensor& variable : block.variables) ids_[variable] = add({});
    std::vector<Tape::Variable> variables;
    for (const Tensor& variable : block.variables) {
      const Trace::Leaf& leaf = trace_.leaf(variable);
      variables.push_back({record(variable), record(leaf.start), record(leaf.last)});
    }
    const int enters = record(block.loop.enters);
    const int goes_on = record(block.goes_on);
    tape.blocks[place].variables = std::move(variables);
    tape.blocks[place].enters = enters;
    tape.blocks[place].goes_on = goes_on;
    add_to(block.parent, {.kind = Kind::block, .block = place});
  }

  Trace& trace_;
  TensorMap<int> ids_;
  /// From a block of the trace to that of the tape.
  std::map<int, int> places_{{0, 0}};
  std::map<std::pair<std::uint64_t, bool>, int> constants_;
  std::map<std::tuple<int, const ScalarOp*, std::vector<int>>, int> applied_;
};

}  // namespace

Tape tape_of(const Node& node) {
  Trace trace(static_cast<const Routine&>(*node.primitive));
  Tensors results;
  for (const Orders orders : node.get<Derivatives>().orders)
    results.push_back(trace.result(orders));
  Recorder recorder(trace);
  for (const Tensor& result : results) recorder.tape.results.push_back(recorder.record(result));
  return std::move(recorder.tape);
}

}  // namespace croton::traced
