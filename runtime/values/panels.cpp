#include "values/panels.hpp"

#include <cstring>

namespace croton::runtime {
namespace {

/// Calls `copy(place in the panels, place in the plain array, count)` for each step of each panel.
template <class Copy>
void for_each_step(const Panels& panels, const Copy& copy) {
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
    for (std::int64_t step = 0; step < steps; ++step) {
      copy((at.position() * steps + step) * panels.width, first + step * strides.back(),
           std::min(left, panels.width));
    }
  }
}

template <class Word, bool kPacks>
void copy_words(const Panels& panels, const Array& packed, const Array& plain) {
  const std::int64_t stride = panels.strides[panels.column_axis];
  for_each_step(panels, [&](std::int64_t in_packed, std::int64_t in_plain, std::int64_t count) {
    Word* line = static_cast<Word*>(packed.data()) + in_packed;
    Word* row = static_cast<Word*>(plain.data()) + in_plain;
    for (std::int64_t i = 0; i < count; ++i)
      std::memcpy(kPacks ? line + i : row + i * stride, kPacks ? row + i * stride : line + i,
                  sizeof(Word));
    if (kPacks) std::fill(line + count, line + panels.width, 0);
  });
}

template <bool kPacks>
void copy_elements(const Panels& panels, const Array& packed, const Array& plain) {
  (itemsize(plain.dtype()) == 4 ? copy_words<std::uint32_t, kPacks>
                                : copy_words<std::uint64_t, kPacks>)(panels, packed, plain);
}

}  // namespace

Array Panels::pack(const Array& plain) const {
  Extents extents = shape;
  extents[column_axis] = (shape[column_axis] + width - 1) / width;
  extents.push_back(width);
  Array packed = Array::empty(plain.dtype(), extents);
  copy_elements<true>(*this, packed, plain);
  return packed;
}

void Panels::unpack(const Array& packed, const Array& plain) const {
  copy_elements<false>(*this, packed, plain);
}

}  // namespace croton::runtime
