#include "ir/shared_state.hpp"

#include "values/placement.hpp"

namespace croton::ir {

SharedState::Copy& SharedState::copy_on(int device) {
  if (copies_.empty()) copies_[kHostMemory] = {value, true};
  if (!copies_.contains(device)) {
    const Array array = runtime::empty_on(device, value.dtype(), value.shape());
    copies_[device] = {array};
    on_gpus_ = true;
  }
  return copies_[device];
}

const Array& SharedState::fetch(int device) {
  const std::scoped_lock lock(moving_);
  Copy& wanted = copy_on(device);
  for (const auto& [place, copy] : copies_) {
    if (wanted.is_current || !copy.is_current) continue;
    runtime::copy_into(wanted.array.view(), copy.array.data(), place);
    wanted.is_current = true;
  }
  return wanted.array;
}

const Array& SharedState::keep_only(int device) {
  const Array& array = device == kHostMemory ? value : copy_on(device).array;
  for (auto& [place, copy] : copies_) copy.is_current = place == device;
  return array;
}

void SharedState::assign(const Array& elements) {
  ++changes;
  const int device = elements.view().device;
  const Array& array = device == kHostMemory ? value : copy_on(device).array;
  runtime::copy_into(array.view(), elements.data(), device);
  keep_only(device);
}

}  // namespace croton::ir
