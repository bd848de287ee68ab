#include "function/callable.hpp"

#include <array>
#include <cstring>

#include "function/checking.hpp"
#include "function/executable.hpp"
#include "ir/shared_state.hpp"

namespace croton::compiler {

using namespace ir;

namespace {

class BusyPeriod {
 public:
  explicit BusyPeriod(ResultSink& sink) : sink_(sink) { sink_.busy(true); }
  ~BusyPeriod() { sink_.busy(false); }
  BusyPeriod(const BusyPeriod&) = delete;
  BusyPeriod& operator=(const BusyPeriod&) = delete;

 private:
  ResultSink& sink_;
};

void copy_bytes(void* to, const void* from, std::size_t bytes) {
  if (bytes > 0) std::memmove(to, from, bytes);
}

FunctionOptions without_graph_parts(FunctionOptions options) {
  options.updates.clear();
  options.givens.clear();
  return options;
}

}  // namespace

struct Callable::Plain : Interpreter {
  explicit Plain(const Program& program) : Interpreter(to_core(program.graph)) {}
};

class Callable::SharedLocks {
 public:
  explicit SharedLocks(const std::vector<Slot>& slots) : slots_(slots) {
    for (const auto& [state, updated] : slots_)
      updated ? state->mutex.lock() : state->mutex.lock_shared();
  }
  ~SharedLocks() {
    for (const auto& [state, updated] : slots_)
      updated ? state->mutex.unlock() : state->mutex.unlock_shared();
  }
  SharedLocks(const SharedLocks&) = delete;
  SharedLocks& operator=(const SharedLocks&) = delete;

 private:
  const std::vector<Slot>& slots_;
};

Callable::Callable(Definition definition, FunctionOptions options)
    : definition(std::move(definition)),
      program(close_program(this->definition)),
      options(without_graph_parts(std::move(options))),
      binder_(program, current_origin()) {
  for (const Tensor& shared : program.shared) {
    slots_.push_back({node_of(shared).attributes.state.get(), slots_.size() < program.updated});
  }
  std::ranges::sort(slots_, std::less<>(), &Slot::state);
}

Callable::~Callable() = default;

const Executable& Callable::executable() const { return executable_.get(program); }

void Callable::call(std::span<const ArrayView> arguments, ResultSink& results) const {
  const std::shared_ptr<const Binding> binding = binder_.bind(arguments);
  const Tensors& outputs = program.graph.outputs;
  const std::size_t count = program.graph.inputs.size() + program.result_count();
  std::array<void*, 32> few;
  std::vector<void*> many(count > few.size() ? count : 0);
  void** const buffers = many.empty() ? few.data() : many.data();
  void** next = buffers;

  Arrays temporaries;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    *next = const_cast<void*>(arguments[i].data);
    if (const DType wanted = type_of(program.declared[i]).dtype; wanted != arguments[i].dtype) {
      *next = temporaries.emplace_back(Array::copy_of(arguments[i]).astype(wanted)).data();
    }
    ++next;
  }
  for (const Tensor& shared : program.shared)
    *next++ = node_of(shared).attributes.state->value.data();
  for (const Array& constant : program.constants) *next++ = constant.data();
  const bool any_measured = program.result_count() > program.outputs;
  const auto is_measured = [&](std::size_t i) {
    return any_measured && depends_on_data(outputs[i].shape());
  };
  for (std::size_t i = 0; i < program.result_count(); ++i) {
    const DType dtype = type_of(outputs[i]).dtype;
    const runtime::Extents& shape = binding->result_shapes[i];
    next[i] = i >= program.outputs || is_measured(i)
                  ? temporaries.emplace_back(Array::empty(dtype, shape)).data()
                  : results.allocate(i, dtype, shape);
  }
  {
    const BusyPeriod busy(results);
    run(buffers, *binding);
  }
  for (std::size_t i = 0, shapes = program.outputs; any_measured && i < program.outputs; ++i) {
    if (!is_measured(i)) continue;
    const std::span shape(static_cast<const std::int64_t*>(next[shapes++]),
                          outputs[i].shape().size());
    copy_bytes(results.allocate(i, outputs[i].dtype(), shape), next[i],
               runtime::element_count(shape) * itemsize(outputs[i].dtype()));
  }
}

void Callable::run(void* const* buffers, const Binding& binding) const {
  const Mode mode = options.mode;
  const Executable* code = mode == Mode::interpret ? nullptr : &executable();
  const SharedLocks locks(slots_);
  if (mode == Mode::compile) return code->run(buffers, binding.size_values);
  if (mode == Mode::check) return run_checked(buffers, binding);
  Arrays values = interpret(buffers, binding);
  // A new value may be the old value of another update.
  for (std::size_t i = program.result_count(); i < values.size(); ++i) values[i] = values[i].copy();
  for (std::size_t i = 0; i < values.size(); ++i)
    copy_bytes(destination(buffers, i), values[i].data(), values[i].nbytes());
}

Arrays Callable::interpret(void* const* buffers, const Binding& binding,
                           const Interpreter::Observer& observe) const {
  Arrays arguments;
  for (const Tensor& input : program.graph.inputs) {
    arguments.push_back(
        Array::borrow(input.dtype(), value_of(input.shape(), binding.sizes), *buffers++));
  }
  SizeMap sizes = binding.sizes;
  return plain_.get(program).run(arguments, sizes, observe);
}

void Callable::run_checked(void* const* buffers, const Binding& binding) const {
  Checker checker;
  const Arrays expected = interpret(buffers, binding, std::ref(checker));
  checker.refuse_new_nan(expected);
  // The compiled code updates copies, so that a mismatch changes nothing.
  std::vector<void*> trial(buffers, buffers + program.graph.inputs.size() + program.result_count());
  Arrays copies;
  for (std::size_t i = 0; i < program.updated; ++i) {
    copies.push_back(node_of(program.shared[i]).attributes.state->value.copy());
    trial[program.declared.size() + i] = copies.back().data();
  }
  executable().run(trial.data(), binding.size_values);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    Checker::compare(program.graph.outputs[i], expected[i], destination(trial.data(), i));
  }
  for (std::size_t i = 0; i < copies.size(); ++i) {
    copy_bytes(destination(buffers, program.result_count() + i), copies[i].data(),
               copies[i].nbytes());
  }
}

void* Callable::destination(void* const* buffers, std::size_t index) const {
  if (index < program.result_count()) return buffers[program.graph.inputs.size() + index];
  return buffers[program.declared.size() + index - program.result_count()];
}

}  // namespace croton::compiler
