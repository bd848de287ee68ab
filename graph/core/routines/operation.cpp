#include "routines/operation.hpp"

#include <mutex>

#include "complex/parts.hpp"
#include "control/control.hpp"
#include "host/fork_safe_mutex.hpp"
#include "ir/coerce.hpp"
#include "ir/verify.hpp"
#include "routines/operation_source.hpp"
#include "transforms/batching.hpp"
#include "values/extents.hpp"
#include "values/text.hpp"

namespace croton::ir {
namespace {

struct Known {
  runtime::SharedMutex mutex;
  std::map<std::string, std::weak_ptr<const UsersOperation>> by_name;
};

Known& known() {
  static auto* const operations = new Known;
  return *operations;
}

Typed read_calling(const Fields& fields) {
  Calling calling = Typed::read<Calling>(fields).get<Calling>();
  const std::scoped_lock lock(known().mutex);
  const auto found = known().by_name.find(calling.identity);
  if (found != known().by_name.end()) calling.operation = found->second.lock();
  if (calling.operation) return calling;
  throw UnknownOperation(fmt::format("the operation '{}'", runtime::printable(calling.identity)));
}

const UsersOperation& operation_of(const Node& node) { return *node.get<Calling>().operation; }
int batch_rank_of(const Node& node) { return node.get<Calling>().batch_rank; }

/// Tensors of the results' types, with the checks that those make.
Tensors prototypes(const UsersOperation& operation, const Tensors& inputs) {
  Tensors results = operation.results ? call_user(operation.results, inputs) : Tensors{inputs[0]};
  if (results.empty()) fail<Error>("needs at least one result");
  if (has_complex(joined(inputs, results))) refuse_complex();
  return results;
}

/// Runs `fn` on the tensors' items, whose first `rank` axes are a batch.
Tensors for_items(const TensorFunction& fn, const Tensors& tensors, int rank) {
  if (rank == 0) return fn(tensors);
  std::vector<Type> items = types_of(tensors);
  for (Type& item : items) item.shape = part(item.shape, 1);
  return batch_call([&](const Tensors& item) { return for_items(fn, item, rank - 1); }, tensors,
                    items, tensors[0].shape(0), true);
}

bool operation_fits(const Node& node) {
  const UsersOperation& operation = operation_of(node);
  const int rank = batch_rank_of(node);
  const bool calls_back = node.op == Op::callback;
  if (calls_back != static_cast<bool>(operation.callback) || rank < 0 || (calls_back && rank > 0) ||
      rank > node.inputs[0].ndim())
    return false;
  const Shape batch = part(node.inputs[0].shape(), 0, rank);
  std::vector<Type> items = types_of(node.inputs);
  for (Type& item : items) {
    if (!compatible(part(item.shape, 0, rank), batch)) return false;
    item.shape = part(item.shape, rank);
  }
  std::vector<Type> results = types_of(prototypes(operation, placeholders(items)));
  for (Type& result : results) result.shape = joined(batch, result.shape);
  return alike(results, node.types);
}

Tensors reverse_operation(Reverse& reverse) {
  const UsersOperation& operation = operation_of(reverse.node);
  if (!operation.gradient)
    fail<Error>("the operation '{}' has no gradient: give it one, or use stop_gradient",
                operation.name);
  const std::size_t count = reverse.outputs.size();
  Tensors all = joined(reverse.outputs, reverse.node.inputs);
  for (std::size_t i = count; i-- > 0;)
    all.insert(all.begin(), reverse.cotangent(static_cast<int>(i)));
  return for_items(
      [&](const Tensors& item) { return checked_rule(operation.gradient, item, count); }, all,
      batch_rank_of(reverse.node));
}

Tensors batch_routine(const Batch& batch) {
  Calling calling = batch.node.get<Calling>();
  ++calling.batch_rank;
  std::vector<Type> types = batch.node.types;
  for (Type& type : types) type.shape.insert(type.shape.begin(), batch.size);
  return make_nodes(kUsersRoutine, batch.all_batched(), {calling}, types);
}

Arrays evaluate_routine(const Evaluation& evaluation) {
  const auto [name, text] = routines::source_of_operation(evaluation.node);
  const auto function = operation_of(evaluation.node).compile(name, text);
  return routines::evaluate_with(*function, evaluation);
}

void run_callback(const Node& node, const Arrays& inputs, const Arrays& results) {
  const Arrays given = operation_of(node).callback(inputs);
  const OriginScope scope(node.origin);
  if (given.size() != results.size())
    fail<ShapeError>("the callback must give {} results, but gave {}", results.size(),
                     given.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    const DType from = given[i].dtype();
    const DType to = results[i].dtype();
    if (given[i].shape() != results[i].shape() || given[i].size() != results[i].size()) {
      fail<ShapeError>("result {} of the callback must have shape {}, but has {}", i,
                       runtime::describe(results[i].shape()), runtime::describe(given[i].shape()));
    }
    if (!can_cast(from, to) && (!is_floating(to) || is_complex(from))) {
      fail<DTypeError>("result {} of the callback must be {}, but is {}", i, name_of(to),
                       name_of(from));
    }
    runtime::convert_all(given[i].to("cpu"), results[i]);
  }
}

Arrays evaluate_callback(const Evaluation& evaluation) {
  Arrays results;
  for (const int i : axis_range(static_cast<int>(evaluation.node.types.size())))
    results.push_back(evaluation.result(i));
  run_callback(evaluation.node, evaluation.inputs, results);
  return results;
}

constinit thread_local const HeldByCaller* innermost = nullptr;

}  // namespace

constinit const Primitive kUsersRoutine{
    .name = "users_routine",
    .op = Op::routine,
    .evaluate = evaluate_routine,
    .reverse = reverse_operation,
    .batch = batch_routine,
    .read = read_calling,
    .fits = operation_fits,
    .routine = {.written_for = routines::source_of_operation, .batch_rank = batch_rank_of}};
constinit const Primitive kCallback{.name = "callback",
                                    .op = Op::callback,
                                    .evaluate = evaluate_callback,
                                    .reverse = reverse_operation,
                                    .read = read_calling,
                                    .fits = operation_fits};
const Savable kSavable{&kUsersRoutine, &kCallback};

void make_known(const std::shared_ptr<const UsersOperation>& operation) {
  const std::scoped_lock lock(known().mutex);
  std::erase_if(known().by_name, [](const auto& entry) { return entry.second.expired(); });
  known().by_name[operation->name] = operation;
}

Tensors apply(const std::shared_ptr<const UsersOperation>& operation, const Tensors& inputs) {
  if (inputs.empty()) fail<Error>("needs at least one input");
  Tensors strong = inputs;
  for (Tensor& input : strong) input = with_weakness(input, false);
  const Tensors results = prototypes(*operation, strong);
  return make_nodes(operation->callback ? kCallback : kUsersRoutine, placed_after(results, strong),
                    {Calling{operation->name, 0, operation}}, types_of(results));
}

Calling Identities::operator()(const Node& node) {
  Calling calling = node.get<Calling>();
  const UsersOperation& operation = *calling.operation;
  calling.identity =
      node.op == Op::callback
          ? std::to_string(callbacks_.emplace(&operation, callbacks_.size()).first->second)
          : fmt::format("{} {} {}{}", operation.name, operation.c.size(), operation.c,
                        operation.c_header);
  return calling;
}

void call_back(const Node& node, void* const* buffers, const std::int64_t* sizes) {
  Arrays arrays;
  for (const Type& type : joined(types_of(node.inputs), node.types)) {
    arrays.push_back(Array::borrow(type.dtype, {sizes, sizes + type.shape.size()}, *buffers++));
    sizes += type.shape.size();
  }
  run_callback(node, part(arrays, 0, node.inputs.size()), part(arrays, node.inputs.size()));
}

HeldByCaller::HeldByCaller(Tensors values)
    : values_(std::move(values)), outer_(std::exchange(innermost, this)) {}

HeldByCaller::~HeldByCaller() { innermost = outer_; }

void HeldByCaller::require_free(const SharedState& state) {
  for (const HeldByCaller* held = innermost; held != nullptr; held = held->outer_) {
    for (const Tensor& value : held->values_) {
      if (&state_of(node_of(value)) != &state) continue;
      fail<Error>(
          "a callback cannot use the shared value '{}' of the function that calls it: pass it as "
          "an input",
          value.name());
    }
  }
}

void HeldByCaller::require_free(const Tensors& values) {
  if (innermost == nullptr) return;
  for (const Tensor& value : values) require_free(state_of(node_of(value)));
}

}  // namespace croton::ir
