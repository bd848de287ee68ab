#include "function/resizing.hpp"

#include <set>

#include "ir/shared_state.hpp"
#include "values/placement.hpp"

namespace croton::compiler {

using namespace ir;

Resizing::Resizing(const Program& program, ResultSink& results, int place)
    : program_(program),
      results_(results),
      first_replaced_(program.outputs - program.replaced),
      next_(program.replaced) {
  const BusyPeriod waiting(results);
  std::set<SharedState*> replaced;
  for (const Tensor& value : part(program.resizable, 0, program.replaced))
    replaced.insert(&state_of(node_of(value)));
  for (SharedState* state : replaced) turns_.emplace_back(state->replacing);
  for (const Tensor& value : program.resizable) {
    SharedState& state = state_of(node_of(value));
    const std::shared_lock lock(state.mutex);
    present_.push_back(state.read(place));
  }
}

std::vector<ArrayView> Resizing::with_values(std::span<const ArrayView> arguments) const {
  std::vector<ArrayView> views(arguments.begin(), arguments.end());
  for (const Array& value : present_) views.push_back(value.view());
  return views;
}

void Resizing::replace() const {
  for (std::size_t i = 0; i < next_.size(); ++i)
    state_of(node_of(program_.resizable[i])).replace(next_[i]);
}

void* Resizing::allocate(std::size_t index, DType dtype, std::span<const std::int64_t> shape) {
  return index < first_replaced_ ? results_.allocate(index, dtype, shape)
                                 : allocate_for(kHostMemory, index, dtype, shape).data();
}

Array Resizing::allocate_for(int device, std::size_t index, DType dtype,
                             std::span<const std::int64_t> shape) {
  if (index < first_replaced_) return results_.allocate_for(device, index, dtype, shape);
  return next_[index - first_replaced_] = runtime::empty_on(device, dtype, shape);
}

Arrays with_resizable(const Program& program, Arrays arguments) {
  for (const Tensor& value : program.resizable) arguments.push_back(Shared(value).get_value());
  return arguments;
}

}  // namespace croton::compiler
