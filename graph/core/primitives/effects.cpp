// Requirements, assertions, measured sizes and default updates, and the node that keeps them alive.

#include "ir/build.hpp"
#include "ir/shared_state.hpp"
#include "primitives/core.hpp"

namespace croton::ir {
namespace {

const Type kDummy{bool_, {}};

Arrays done() { return {Array::scalar(true)}; }

Arrays evaluate_require(const Evaluation& evaluation) {
  const auto& required = evaluation.node.get<Requirement>();
  const std::int64_t a = value_of(required.left, evaluation.sizes);
  const std::int64_t b = value_of(required.right, evaluation.sizes);
  if (required.relation == Relation::equal ? a != b : a > b) raise_failure(evaluation.node, a, b);
  return done();
}

Arrays evaluate_check(const Evaluation& evaluation) {
  if (!evaluation.inputs[0].values<bool>()[0]) raise_failure(evaluation.node, 0, 0);
  return done();
}

Arrays evaluate_measure(const Evaluation& evaluation) {
  SizeMap& sizes = evaluation.sizes;
  const std::int64_t count = evaluation.inputs[0].values<std::int64_t>()[0];
  const Symbol* room = room_of(evaluation.node);
  if (count < 0 || (room != nullptr && sizes.contains(*room) && count > sizes.at(*room).value()))
    raise_failure(evaluation.node, count, 0);
  sizes.insert_or_assign(*as_symbol(evaluation.node.get<OneSize>().size), count);
  return done();
}

Size measured(const Tensor& count, const Size& bound, bool is_unbounded) {
  Symbol symbol = fresh_symbol();
  symbol.bound = bound;
  symbol.is_unbounded = is_unbounded;
  symbol.measure = new_node(kMeasure, {count}, {OneSize{size_of(symbol)}}, {kDummy});
  return size_of(symbol);
}

Tensors reverse_after(Reverse& reverse) {
  const Shape& shape = reverse.input().shape();
  if (shape == reverse.output().shape()) return {reverse.cotangent()};
  return {after(reverse.cotangent(), part(reverse.node.inputs, 1), shape)};
}

Tensors batch_after(const Batch& batch) {
  return {after(batch.inputs[0], part(batch.inputs, 1),
                batch.is_batched(0) ? batch.shape() : batch.node.types[0].shape)};
}

Tensors batch_check(const Batch& batch) {
  return {check(reduce(kMinimum, batch.batched(), {0}), batch.node.get<Assertion>().message)};
}

Tensors batch_update(const Batch& /*batch*/) {
  fail<Error>("a shared value cannot be updated from inside vmap: return the new value instead");
}

Tensor read_at(const Tensor& shared, std::uint64_t turn) {
  return make_node(kRead, {shared}, {Turn{static_cast<std::int64_t>(turn)}}, type_of(shared));
}

std::string broken(const std::string& message, Relation relation, const Size& a, const Size& b) {
  return fmt::format("{}: {} {} {}", message, a.text(),
                     relation == Relation::equal ? "differs from" : "is more than", b.text());
}

}  // namespace

const Primitive kAfter{"after", Op::after, nullptr, reverse_after, batch_after};
const Primitive kVariable{"variable", Op::after, nullptr, reverse_after, batch_after};
const Primitive kSwallowed{"swallowed", Op::after, nullptr, nullptr, batch_after};
const Primitive kRequire{.name = "require",
                         .op = Op::require,
                         .evaluate = evaluate_require,
                         .read = Typed::read<Requirement>};
const Primitive kCheck{.name = "check",
                       .op = Op::check,
                       .evaluate = evaluate_check,
                       .batch = batch_check,
                       .read = Typed::read<Assertion>};
const Primitive kMeasure{.name = "measure",
                         .op = Op::measure,
                         .evaluate = evaluate_measure,
                         .read = Typed::read<OneSize>};
const Primitive kUpdate{"update", Op::update, nullptr, nullptr, batch_update};
const Primitive kRead{.name = "read",
                      .op = Op::read,
                      .reverse = [](Reverse& reverse) { return reverse.cotangents; },
                      .decompose = [](const Tensors& inputs, const Attributes&) { return inputs; }};
const Savable kSavable{&kAfter, &kRequire, &kCheck, &kMeasure, &kUpdate};

Tensor after(const Tensor& x, const Tensors& effects, Shape shape) {
  Tensors inputs{x};
  std::ranges::copy_if(effects, std::back_inserter(inputs), &Tensor::defined);
  return make_node(kAfter, std::move(inputs), {}, {x.dtype(), std::move(shape)});
}

Tensor after(const Tensor& x, const Tensors& effects) { return after(x, effects, x.shape()); }

Tensor variable(const Tensor& x) { return make_node(kVariable, {x}, {}, type_of(x)); }

Tensors placed_after(const Tensors& sources, Tensors results) {
  const Tensor all = after(filled(kDummy, 1), sources);
  for (Tensor& result : results) result = after(result, {all});
  return results;
}

Tensor require(const Size& a, Relation relation, const Size& b, const std::string& message) {
  const bool equality = relation == Relation::equal;
  if (equality ? a == b : provably_nonnegative(b - a)) return {};
  if (equality ? provably_differ(a, b) : provably_nonnegative(a - b - 1)) {
    fail<ShapeError>("{}", broken(message, relation, a, b));
  }
  return make_node(kRequire, {}, {Requirement{a, relation, b, message}}, kDummy);
}

Tensor check(const Tensor& condition, std::string message) {
  return make_node(kCheck, {condition}, {Assertion{std::move(message)}}, kDummy);
}

Size measure(const Tensor& count, const Size& bound) {
  return measured(count, upper_bound(bound), false);
}

Size measure_in(const Tensor& count, const Size& room) { return measured(count, room, true); }

Tensor count_behind(const Size& size) {
  const Symbol* symbol = as_symbol(size);
  return symbol != nullptr && symbol->is_unbounded && symbol->measure ? symbol->measure->inputs[0]
                                                                      : Tensor();
}

const Symbol* room_of(const Node& measure) {
  const std::optional<Size>& bound = as_symbol(measure.get<OneSize>().size)->bound;
  const Symbol* room = bound ? as_symbol(*bound) : nullptr;
  return room != nullptr && room->is_room ? room : nullptr;
}

Tensor default_update(const Tensor& target, const Tensor& value) {
  Origin origin = current_origin();
  origin.turn = next_serial();
  if (!is_random_state(target)) state_of(node_of(target)).latest_turn = origin.turn;
  const OriginScope scope(origin);
  return make_node(kUpdate, {target, value}, {}, kDummy);
}

Tensor as_updated(const Tensor& x) {
  const std::uint64_t turn = op_of(x) == Op::shared ? state_of(node_of(x)).latest_turn.load() : 0;
  return turn == 0 ? x : read_at(x, turn);
}

Tensor as_at_start(const Tensor& shared) { return read_at(shared, 0); }

bool is_random_state(const Tensor& shared) {
  return shared.dtype() == uint64 && shared.name() == "random_state";
}

void raise_failure(const Node& node, std::int64_t first, std::int64_t second) {
  const OriginScope scope(node.origin);
  if (node.op == Op::checked_index) {
    fail<IndexError>("index {} is out of range for an axis of size {}", first, second);
  }
  if (node.op == Op::measure) {
    if (first < 0) fail<ShapeError>("a size cannot be negative, but is {}", first);
    if (first > std::int64_t{1} << 48) fail<ShapeError>("no memory could hold a size of {}", first);
    throw Shortage(*room_of(node), first);
  }
  if (node.op == Op::require) {
    const auto& required = node.get<Requirement>();
    fail<ShapeError>("{}", broken(required.message, required.relation, first, second));
  }
  fail<Error>("{}", node.get<Assertion>().message);
}

}  // namespace croton::ir
