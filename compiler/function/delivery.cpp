#include "function/delivery.hpp"

#include "ir/sizes.hpp"
#include "values/placement.hpp"

namespace croton::compiler {

void Delivery::make_room(const Binding& binding, void** addresses) {
  const bool any_measured = program_.result_count() > program_.outputs;
  for (std::size_t i = 0; i < program_.outputs; ++i) {
    const auto& type = ir::type_of(program_.graph.outputs[i]);
    const runtime::Extents& shape = binding.result_shapes[i];
    if (any_measured && ir::depends_on_data(type.shape)) {
      const std::size_t shape_index = program_.outputs + measured_.size();
      measured_.push_back({i, runtime::empty_on(place_, type.dtype, shape),
                           Array::empty(int64, {std::ssize(shape)})});
      addresses[i] = measured_.back().elements.data();
      addresses[shape_index] = route_to(measured_.back().shape);
    } else {
      addresses[i] = device_ == kHostMemory ? sink_.allocate(i, type.dtype, shape)
                                            : route_to(room_for(i, type.dtype, shape));
    }
  }
}

void Delivery::copy_staged() const {
  for (const auto& [target, source] : staged_)
    runtime::copy_into(target.view(), source.data(), place_);
}

void Delivery::copy_measured() const {
  for (const auto& [index, elements, shape] : measured_) {
    const Array target = room_for(index, elements.dtype(), shape.values<const std::int64_t>());
    runtime::copy_into(target.view(), elements.data(), place_);
  }
}

Array Delivery::room_for(std::size_t index, DType dtype,
                         std::span<const std::int64_t> shape) const {
  if (device_ != kHostMemory) return sink_.allocate_for(device_, index, dtype, shape);
  return sink_.ResultSink::allocate_for(device_, index, dtype, shape);
}

void* Delivery::route_to(const Array& target) {
  if (runtime::is_usable_on(place_, target.view())) return target.data();
  return staged_.emplace_back(target, runtime::empty_on(place_, target.dtype(), target.shape()))
      .second.data();
}

}  // namespace croton::compiler
