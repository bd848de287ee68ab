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
  if (is_packed_) hold_plain(unpacked());
  if (!on_gpus_ && device == kHostMemory) return value;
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
  if (is_packed_) hold_plain(Array::empty(value.dtype(), value.shape()));
  ++changes;
  const int device = elements.view().device;
  const Array& array = device == kHostMemory ? value : copy_on(device).array;
  runtime::copy_into(array.view(), elements.data(), device);
  keep_only(device);
}

void SharedState::replace(const Array& elements) {
  const std::unique_lock lock(mutex);
  ++changes;
  const int device = elements.view().device;
  on_gpus_ = device != kHostMemory;
  value = on_gpus_ ? Array::empty(elements.dtype(), elements.shape()) : elements;
  copies_.clear();
  if (on_gpus_) copies_ = {{kHostMemory, {value}}, {device, {elements, true}}};
}

Array SharedState::unpacked() const {
  Array plain = Array::empty(value.dtype(), value.shape());
  held_layout_.unpack(*held_, plain);
  return plain;
}

void SharedState::hold_plain(Array plain) {
  value = std::move(plain);
  held_ = nullptr;
  was_unpacked_ = true;
  is_packed_ = false;
}

Array SharedState::copy() {
  if (const std::scoped_lock lock(moving_); is_packed_) return unpacked();
  return read().copy();
}

std::shared_ptr<const Array> SharedState::in_panels(const runtime::Panels& layout) {
  std::unique_lock lock(moving_);
  Packed& known = panels_[layout];
  if (auto array = known.array.lock(); array && known.changes == changes) return array;
  lock.unlock();
  auto array = std::make_shared<const Array>(layout.pack(is_packed_ ? copy() : read()));
  lock.lock();
  known = {array, changes};
  return array;
}

bool SharedState::hold_only(const runtime::Panels& layout) {
  const auto is_settled = [&] { return is_packed_ || was_unpacked_ || on_gpus_; };
  if (is_settled()) return false;
  const std::unique_lock lock(mutex, std::try_to_lock);
  if (!lock || is_settled()) return false;
  held_ = in_panels(layout);
  held_layout_ = layout;
  value = Array::borrow(value.dtype(), value.shape(), nullptr);
  is_packed_ = true;
  return true;
}

}  // namespace croton::ir
