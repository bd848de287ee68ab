#include "function/callable.hpp"

#include <array>

#include "complex/parts.hpp"
#include "function/checking.hpp"
#include "function/delivery.hpp"
#include "function/gpu_executable.hpp"
#include "function/memory_limit.hpp"
#include "function/pairing.hpp"
#include "function/pipeline.hpp"
#include "function/resizing.hpp"
#include "host/interrupt.hpp"
#include "ir/shared_state.hpp"
#include "quantization/in_integers.hpp"
#include "routines/operation.hpp"
#include "values/placement.hpp"

namespace croton::compiler {

using namespace ir;

namespace {

void store(void* to, const Array& values) {
  runtime::copy_into({values.dtype(), values.shape(), to}, values.data(), kHostMemory);
}

Arrays borrowed_inputs(const Program& program, void* const* buffers, const Binding& binding) {
  Arrays arrays;
  for (const Tensor& input : program.graph.inputs)
    arrays.push_back(
        Array::borrow(input.dtype(), value_of(input.shape(), binding.sizes), *buffers++));
  return arrays;
}

FunctionOptions without_graph_parts(FunctionOptions options) {
  options.updates.clear();
  options.givens.clear();
  return options;
}

}  // namespace

Program program_for(const Definition& definition, std::optional<std::int64_t> memory_limit,
                    Rooms rooms) {
  Program program = close_program(quantization::in_integers(in_pairs(definition)), rooms);
  program.memory_limit = memory_limit;
  return program;
}

void require_valid(const FunctionOptions& options) {
  try {
    runtime::parse_device(options.device);
  } catch (const DeviceError& error) {
    fail<DeviceError>("{}", error.what());
  }
  if (options.workspace_limit.value_or(0) < 0)
    fail<Error>("workspace_limit is a number of bytes, so it cannot be {}",
                *options.workspace_limit);
  if (options.memory_limit.value_or(0) < 0)
    fail<Error>("memory_limit is a number of bytes, so it cannot be {}", *options.memory_limit);
}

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

/// Holds the locks, and remembers the values that a call will update.
class Callable::Undo {
 public:
  Undo(const std::vector<Slot>& slots, int place) : locks_(slots) {
    for (const auto& [state, updated] : slots) {
      if (updated) saved_.emplace_back(state, state->read(place).copy());
    }
  }

  void restore() const {
    for (const auto& [state, value] : saved_) state->assign(value);
  }

 private:
  SharedLocks locks_;
  std::vector<std::pair<SharedState*, Array>> saved_;
};

Callable::Callable(Definition definition, FunctionOptions options, Rooms rooms)
    : definition(std::move(definition)),
      program(program_for(this->definition, options.memory_limit,
                          options.memory_limit ? Rooms::for_unbounded : rooms)),
      options(without_graph_parts(std::move(options))),
      device(runtime::parse_device(this->options.device)),
      binder_(program, current_origin()),
      has_pairs_(has_complex(joined(this->definition.inputs, this->definition.outputs))),
      calls_back_(has_any(program.graph, {Op::callback})) {
  for (const Tensor& shared : program.shared) {
    slots_.push_back({&state_of(node_of(shared)), slots_.size() < program.updated});
  }
  std::ranges::sort(slots_, std::less<>(), &Slot::state);
  if (!program.memory_limit || size_symbols(program).empty() ||
      this->options.mode == Mode::interpret)
    return;
  FunctionOptions roomy = this->options;
  roomy.memory_limit.reset();
  auto unlimited = std::make_unique<Callable>(this->definition, roomy, Rooms::for_unbounded);
  unlimited->may_prepare_ = false;
  unlimited_ = std::move(unlimited);
}

Callable::~Callable() = default;

const Executable& Callable::executable() const { return executable_.get(program, may_prepare_); }

const GpuExecutable& Callable::gpu_executable() const {
  return gpu_executable_.get(program, options, device);
}

const Compiled& Callable::compile() const {
  if (unlimited_) unlimited_->compile();
  if (device == kHostMemory) return executable();
  return gpu_executable();
}

std::shared_ptr<const GpuCode> Callable::compile(const std::string& arch) const {
  auto code = std::make_shared<const GpuCode>(program, options, arch);
  const std::scoped_lock lock(ahead_mutex_);
  return ahead_of_time_ = code;
}

std::shared_ptr<const Compiled> Callable::reported() const {
  if (!executable_.is_made() && !gpu_executable_.is_made()) {
    const std::scoped_lock lock(ahead_mutex_);
    if (ahead_of_time_) return ahead_of_time_;
  }
  return {std::shared_ptr<void>(), &compile()};
}

GpuCounts Callable::gpu_counts() const {
  GpuCounts counts = gpu_executable_.is_made() ? gpu_executable().counts() : GpuCounts{};
  return unlimited_ ? counts += unlimited_->gpu_counts() : counts;
}

const Callable& Callable::for_sizes(std::span<const std::int64_t> sizes) const {
  const bool fits =
      unlimited_ && unlimited_->compile().workspace_bytes(sizes, 1) <= *program.memory_limit;
  return fits ? *unlimited_ : *this;
}

void Callable::call(std::span<const ArrayView> arguments, ResultSink& results) const {
  HeldByCaller::require_free(program.shared);
  HeldByCaller::require_free(program.resizable);
  if (!has_pairs_) return call_on_reals(arguments, results);
  Arrays given;
  for (const auto& [dtype, shape, data, place] : arguments)
    given.push_back(Array::borrow(dtype, {shape.begin(), shape.end()}, const_cast<void*>(data),
                                  nullptr, place));
  given = paired(definition.inputs, std::move(given));
  std::vector<ArrayView> views(given.size());
  std::ranges::transform(given, views.begin(), &Array::view);
  PairedResults in_pairs(definition.outputs, results);
  call_on_reals(views, in_pairs);
}

void Callable::call_on_reals(std::span<const ArrayView> arguments, ResultSink& results) const {
  if (program.resizable.empty()) return call_on_all(arguments, results);
  Resizing resizing(program, results, place());
  call_on_all(resizing.with_values(arguments), resizing);
  resizing.replace();
}

void Callable::call_on_all(std::span<const ArrayView> arguments, ResultSink& results) const {
  if (program.rooms.empty()) return attempt(arguments, *binder_.bind(arguments), results);
  binder_.with_enough_room(arguments,
                           [&](const Binding& binding) { attempt(arguments, binding, results); });
}

void Callable::attempt(std::span<const ArrayView> arguments, const Binding& binding,
                       ResultSink& results) const {
  const Callable* chosen = this;
  if (unlimited_) {
    const BusyPeriod compiling(results);
    chosen = &for_sizes(binding.size_values);
    require_memory(chosen->compile().workspace_bytes(binding.size_values, 1),
                   *program.memory_limit);
  }
  try {
    chosen->deliver(arguments, binding, results);
  } catch (const MemoryError& error) {
    fail_at<MemoryError>(binder_.origin(), error.what());
  }
}

void Callable::deliver(std::span<const ArrayView> arguments, const Binding& binding,
                       ResultSink& results) const {
  const std::size_t count = program.graph.inputs.size() + program.result_count();
  std::array<void*, 32> few;
  std::vector<void*> many(count > few.size() ? count : 0);
  void** const buffers = many.empty() ? few.data() : many.data();
  Delivery delivery(program, results, device, place());
  delivery.make_room(binding, buffers + program.graph.inputs.size());

  Arrays converted;
  std::optional<Undo> undo;
  {
    const BusyPeriod busy(results);
    if (options.mode != Mode::interpret) compile();
    if (is_compiled_for_host()) executable().preparation().free_replaced();
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const DType wanted = type_of(program.declared[i]).dtype;
      buffers[i] =
          wanted == arguments[i].dtype && runtime::is_usable_on(place(), arguments[i])
              ? const_cast<void*>(arguments[i].data)
              : converted.emplace_back(runtime::copy_to(place(), wanted, arguments[i])).data();
    }
    if (program.updated > 0 && delivery.may_be_refused()) {
      undo.emplace(slots_, place());
      run(buffers, binding);
    } else {
      const SharedLocks locks(slots_);
      run(buffers, binding);
    }
    delivery.copy_staged();
  }
  try {
    delivery.copy_measured();
  } catch (...) {
    if (undo) undo->restore();
    throw;
  }
}

void Callable::run(void** buffers, const Binding& binding) const {
  std::optional<HeldByCaller> held;
  if (calls_back_) held.emplace(joined(program.shared, program.resizable));
  void** next = buffers + program.declared.size();
  const Preparation* preparation = is_compiled_for_host() ? &executable().preparation() : nullptr;
  for (std::size_t i = 0; i < program.shared.size(); ++i) {
    SharedState& state = state_of(node_of(program.shared[i]));
    if (preparation != nullptr && preparation->replaces(i)) {
      *next++ = nullptr;
      continue;
    }
    *next++ = (i < program.updated ? state.modify(place()) : state.read(place())).data();
  }
  for (const Array& constant :
       place() == kHostMemory ? program.constants : gpu_executable().constants())
    *next++ = constant.data();

  if (options.mode == Mode::compile) return run_compiled(buffers, binding, true);
  const Arrays inputs = borrowed_inputs(program, buffers, binding);
  Arrays values = options.mode == Mode::check ? run_checked(*this, inputs, binding)
                                              : interpret(inputs, binding);
  // A new value may be the old value of another update.
  for (std::size_t i = program.result_count(); i < values.size(); ++i) values[i] = values[i].copy();
  for (std::size_t i = 0; i < values.size(); ++i) store(buffers[destination(i)], values[i]);
}

void Callable::run_compiled(void* const* buffers, const Binding& binding, bool prints) const {
  runtime::Extents needs;
  const Audience audience{.sees_prints = prints, .needs = &needs};
  if (device != kHostMemory) {
    gpu_executable().run(buffers, binding.size_values, audience);
  } else {
    executable().run(buffers, binding.size_values, Weights::locked, audience);
  }
  if (!needs.empty()) binder_.rooms().note_needs(needs);
}

Arrays Callable::interpret(const Arrays& inputs, const Binding& binding,
                           const Interpreter::Observer& observe) const {
  runtime::watch_for_interrupt();
  SizeMap sizes = binding.sizes;
  return plain_.get(program).run(inputs, sizes, observe);
}

std::size_t Callable::destination(std::size_t index) const {
  if (index < program.result_count()) return program.graph.inputs.size() + index;
  return program.declared.size() + index - program.result_count();
}

}  // namespace croton::compiler
