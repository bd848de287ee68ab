#pragma once

// The descriptors of the stand-in for libcudnn.so.9, and the arithmetic that they describe.

#include <map>

#include "stand_in.hpp"
#include "values/extents.hpp"

namespace croton::stand_in {

using runtime::Extents;

enum Status : int { kSuccess = 0, kBadParameter = 2000, kNotSupported = 3000, kFailed = 5000 };

struct Handle {
  void* stream = nullptr;
};

inline DType dtype_numbered(int type) {
  return std::map<int, DType>{{0, float32}, {1, float64}, {2, float16}, {9, bfloat16}}.at(type);
}

/// Also a filter. It is dense.
struct TensorDescriptor {
  DType dtype = float32;
  Extents shape;
  bool channels_last = false;

  std::int64_t elements() const { return runtime::element_count(shape); }
  /// By the axes of `shape`.
  Extents strides() const;
};

/// A convolution or a pooling.
struct WindowDescriptor {
  Extents padding;
  Extents stride;
  Extents dilation;
  DType precision = float32;
  int groups = 1;
  int math = 0;
  /// For pooling.
  Extents window;
  int mode = 0;

  /// The shape after sliding windows of `lengths` over `input`.
  Extents slid(Extents input, const Extents& lengths) const;
};

enum class Direction : std::uint8_t { forward, filter, data };

struct Convolution {
  Direction direction;
  TensorDescriptor x;
  TensorDescriptor w;
  TensorDescriptor y;
  WindowDescriptor windows;

  Extents lengths() const { return {w.shape.begin() + 2, w.shape.end()}; }
  /// Writes the one of the three that the direction gives. With `spreads`, as for an FFT, one
  /// element that is not finite makes all of them NaN.
  void compute(const void* x_data, const void* w_data, const void* y_data, bool spreads) const;
};

void pool(const WindowDescriptor& windows, const TensorDescriptor& x, const void* x_data,
          const TensorDescriptor& y, void* y_data);

}  // namespace croton::stand_in
