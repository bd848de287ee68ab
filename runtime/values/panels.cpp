#include "values/panels.hpp"

#include <cstring>
#include <numeric>

namespace croton::runtime {
namespace {

std::int64_t depth_of(const Panels& panels) {
  return std::reduce(panels.shape.begin() + panels.column_axis + 1, panels.shape.end(),
                     std::int64_t{1}, std::multiplies<>());
}

/// Calls `copy(place in the panels, place in the plain array, count)` for each step of each panel.
template <std::int64_t kGroup, class Copy>
void for_each_step(const Panels& panels, const Copy& copy) {
  const std::int64_t depth = depth_of(panels);
  if (depth == 0) return;
  const std::int64_t padded = (depth + kGroup - 1) / kGroup * kGroup;
  const std::int64_t columns = panels.shape[panels.column_axis];
  Extents shape = panels.shape;
  Extents strides = panels.strides;
  shape[panels.column_axis] = (columns + panels.width - 1) / panels.width;
  strides[panels.column_axis] *= panels.width;
  const bool has_depth = panels.column_axis + 1 < std::ssize(shape);
  const std::int64_t steps = has_depth ? shape.back() : 1;
  if (has_depth) shape.back() = 1;
  for (Odometer at(shape); !at.done(); at.advance()) {
    const std::int64_t left = columns - at.index()[panels.column_axis] * panels.width;
    const std::int64_t first = at.offset(strides);
    const std::int64_t done =
        at.position() * steps / depth * padded + at.position() * steps % depth;
    for (std::int64_t step = done; step < done + steps; ++step) {
      copy(step / kGroup * kGroup * panels.width + step % kGroup,
           first + (step - done) * strides.back(), std::min(left, panels.width));
    }
  }
}

template <class Element, bool kPacks>
void copy_typed(const Panels& panels, const Array& packed, const Array& plain) {
  constexpr std::int64_t kGroup = sizeof(Element) < 4 ? 4 / sizeof(Element) : 1;
  const std::int64_t stride = panels.strides[panels.column_axis];
  const auto copy = [&](std::int64_t in_packed, std::int64_t in_plain, std::int64_t count) {
    Element* line = static_cast<Element*>(packed.data()) + in_packed;
    Element* row = static_cast<Element*>(plain.data()) + in_plain;
    for (std::int64_t i = 0; i < count; ++i)
      std::memcpy(kPacks ? line + i * kGroup : row + i * stride,
                  kPacks ? row + i * stride : line + i * kGroup, sizeof(Element));
  };
  for_each_step<kGroup>(panels, copy);
}

template <bool kPacks>
void copy_elements(const Panels& panels, const Array& packed, const Array& plain) {
  switch (itemsize(plain.dtype())) {
    case 1: return copy_typed<std::uint8_t, kPacks>(panels, packed, plain);
    case 2: return copy_typed<std::uint16_t, kPacks>(panels, packed, plain);
    case 4: return copy_typed<std::uint32_t, kPacks>(panels, packed, plain);
    default: return copy_typed<std::uint64_t, kPacks>(panels, packed, plain);
  }
}

}  // namespace

Array Panels::pack(const Array& plain) const {
  const auto group =
      static_cast<std::int64_t>(std::max<std::size_t>(4 / itemsize(plain.dtype()), 1));
  Extents extents(shape.begin(), shape.begin() + column_axis);
  extents.insert(extents.end(), {(shape[column_axis] + width - 1) / width,
                                 (depth_of(*this) + group - 1) / group * group, width});
  const bool is_full = shape[column_axis] % width == 0 && depth_of(*this) % group == 0;
  Array packed =
      is_full ? Array::empty(plain.dtype(), extents) : Array::zeros(plain.dtype(), extents);
  copy_elements<true>(*this, packed, plain);
  return packed;
}

void Panels::unpack(const Array& packed, const Array& plain) const {
  copy_elements<false>(*this, packed, plain);
}

}  // namespace croton::runtime
