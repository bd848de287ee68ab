#include "traced/trace.hpp"

#include <cmath>
#include <utility>

#include "croton/elementwise.hpp"

namespace croton::traced {

using namespace ir;

namespace {

using Kind = Tape::Value::Kind;

/// A term this much smaller than its sum cannot change it.
constexpr double kNegligible = 0x1p-54;

thread_local Trace* current_trace = nullptr;

Tensor as_double(const Operand& x) { return convert(x, float64); }
Tensor or_zero(const Tensor& x) { return x.defined() ? x : as_double(0); }

bool has_derivative(const Tensor& x) {
  const Node& node = node_of(x);
  if (!is_floating(x.dtype())) return false;
  return node.op == Op::input ||
         (node.op == Op::map && node.attributes.scalar->partials != nullptr);
}

/// The tangent of an operation's result, from those of its operands.
Tensor chain_rule(const Tensor& x, const Tensors& tangents) {
  const Node& node = node_of(x);
  const ScalarOp* op = node.attributes.scalar;
  const Tensors& in = node.inputs;
  if (op == &kWhere) return where(in[0], or_zero(tangents[1]), or_zero(tangents[2]));
  if (op->name == "divide") {  // All derivatives share one reciprocal.
    const Tensor inverse = 1 / in[1];
    if (!tangents[1].defined()) return tangents[0] * inverse;
    const Tensor change = x * tangents[1];
    return (tangents[0].defined() ? tangents[0] - change : -change) * inverse;
  }
  const Tensors partials = op->partials(in, x);
  Tensor total;
  for (std::size_t i = 0; i < in.size(); ++i) {
    if (!tangents[i].defined() || !partials[i].defined()) continue;
    const Tensor part =
        map(op == &kMaskedChain ? kMaskedChain : kMultiply, {as_double(partials[i]), tangents[i]});
    total = total.defined() ? total + part : part;
  }
  return total;
}

}  // namespace

Tensors run_loop(const Tensors& starts, const Loop& loop,
                 const std::function<Step(const Tensor&, const Tensors&)>& body) {
  return current_trace->run_loop(starts, loop, body);
}

Tensor entry_of(std::vector<double> table) { return current_trace->entry_of(std::move(table)); }

void note_slope(const Tensor& value, const Tensor& x, std::function<Tensor()> slope) {
  if (current_trace != nullptr) current_trace->note_slope(value, x, std::move(slope));
}

void note_partial(const Tensor& value, const Tensor& x, const Tensor& partial) {
  current_trace->note_partial(value, x, partial);
}

Trace::Trace(const Routine& routine) : define_(routine.define) {
  for (int i = 0; i < routine.arity; ++i) arguments_.push_back(add_leaf({}));
  current_trace = this;
}

Trace::~Trace() { current_trace = nullptr; }

void Trace::note_slope(const Tensor& value, const Tensor& x, std::function<Tensor()> slope) {
  slopes_[value] = {x, std::move(slope)};
}

void Trace::note_partial(const Tensor& value, const Tensor& x, const Tensor& partial) {
  for (std::size_t i = 0; i < arguments_.size(); ++i) {
    if (x.is(arguments_[i])) tangents_[i][value] = partial;
  }
}

Tensor Trace::result(Orders orders) {
  if (!value_.defined()) value_ = as_double(define_(arguments_));
  Tensor result = derivative(value_, orders);
  define_all_below(result);
  return result;
}

int Trace::block_of(const Tensor& x) const {
  const auto later = std::ranges::upper_bound(entered_, node_of(x).serial, {},
                                              &std::pair<std::uint64_t, int>::first);
  return std::prev(later)->second;
}

Tensor Trace::add_leaf(Leaf leaf) {
  Tensor tensor = placeholder({float64, {}});
  leaves_[tensor] = std::move(leaf);
  return tensor;
}

Tensors Trace::run_loop(const Tensors& starts, const Loop& loop,
                        const std::function<Step(const Tensor&, const Tensors&)>& body) {
  const int outer = entered_.back().second;
  const int block = static_cast<int>(blocks_.size());
  blocks_.push_back({loop, outer});
  Tensors variables;
  for (const Tensor& start : starts)
    variables.push_back(add_leaf({.block = block, .start = as_double(start)}));
  enter(block);
  const Step step = body(add_leaf({.kind = Kind::step, .block = block}), variables);
  for (std::size_t i = 0; i < variables.size(); ++i) {
    Leaf& leaf = leaves_.at(variables[i]);
    leaf.original = variables[i];
    if (i < step.terms.size()) leaf.term = as_double(step.terms[i]);
    leaf.next = leaf.term.defined() ? variables[i] + leaf.term
                                    : as_double(step.next.at(i - step.terms.size()));
  }
  blocks_[block].goes_on = step.goes_on;
  enter(outer);
  return variables;
}

Tensor Trace::entry_of(std::vector<double> table) {
  return add_leaf({Kind::entry, entered_.back().second, std::move(table)});
}

bool Trace::depends_on(const Tensor& x, int argument, TensorSet& seen) const {
  if (x.is(arguments_[argument])) return true;
  if (!has_derivative(x) || !seen.insert(x)) return false;
  const auto depends = [&](const Tensor& y) {
    return y.defined() && depends_on(y, argument, seen);
  };
  if (op_of(x) == Op::map) return std::ranges::any_of(node_of(x).inputs, depends);
  return depends(leaf(x).start) || depends(leaf(x).next);
}

Tensor Trace::derived_variable(const Tensor& original, Orders orders) {
  if (orders == 0) return original;
  Tensor& variable = derived_[original][orders];
  if (!variable.defined())
    variable = add_leaf({.block = leaf(original).block, .original = original, .orders = orders});
  return variable;
}

Tensor Trace::tangent_of_leaf(const Tensor& x, int argument) {
  if (x.is(arguments_[argument])) return as_double(1);
  const Leaf& variable = leaf(x);
  TensorSet seen;
  if (!variable.original.defined() || !depends_on(variable.original, argument, seen)) return {};
  return derived_variable(variable.original, variable.orders + once_for(argument));
}

Tensor Trace::tangent_by_slope(const Tensor& value, int argument) {
  Slope& slope = slopes_.at(value);
  const Tensor inner = tangent(slope.x, argument);
  if (!inner.defined()) return {};
  enter(block_of(value));
  if (!slope.made.defined()) slope.made = slope.make();
  return slope.made * inner;
}

Tensor Trace::tangent(const Tensor& x, int argument) {
  if (!x.defined() || !has_derivative(x)) return {};
  if (const Tensor* known = tangents_[argument].find(x)) return *known;
  if (slopes_.contains(x)) return tangents_[argument][x] = tangent_by_slope(x, argument);
  Tensor result = op_of(x) == Op::input ? tangent_of_leaf(x, argument) : Tensor();
  Tensors tangents;
  for (const Tensor& input : node_of(x).inputs) tangents.push_back(tangent(input, argument));
  if (std::ranges::any_of(tangents, &Tensor::defined)) {
    enter(block_of(x));
    result = chain_rule(x, tangents);
  }
  return tangents_[argument][x] = result;
}

Tensor Trace::derivative(Tensor x, Orders orders) {
  for (const int argument : axis_range(kMostArguments)) {
    for (int i = 0; i < order_in(orders, argument); ++i) x = tangent(x, argument);
  }
  return or_zero(x);
}

void Trace::define_all_below(const Tensor& x) {
  if (!x.defined() || !visited_.insert(x)) return;
  for (const Tensor& input : node_of(x).inputs) define_all_below(input);
  if (op_of(x) == Op::input && leaf(x).original.defined()) define(x);
}

void Trace::define(const Tensor& variable) {
  Leaf& own = leaves_.at(variable);
  const Leaf& original = leaf(own.original);
  Block& block = blocks_[own.block];
  block.variables.push_back(variable);
  own.start = derivative(original.start, own.orders);
  own.last = derivative(original.next, own.orders);
  if (original.term.defined()) {
    const Tensor term = derivative(original.term, own.orders);
    enter(own.block);
    const Tensor counts = abs(term) > kNegligible * abs(variable);
    block.goes_on = block.goes_on.defined() ? block.goes_on | counts : counts;
    if (block.loop.must_converge) {
      const Tensor step = add_leaf({.kind = Kind::step, .block = own.block});
      own.last = where(counts & (step == block.loop.most_steps), NAN, own.last);
    }
    // A derivative's first terms may be 0 while a lower one's are not.
    for (const int argument : axis_range(kMostArguments)) {
      if (order_in(own.orders, argument) > 0)
        define_all_below(derived_variable(own.original, own.orders - once_for(argument)));
    }
  }
  for (const Tensor& used : {own.start, own.last, block.loop.enters, block.goes_on})
    define_all_below(used);
}

}  // namespace croton::traced
