#pragma once

// The composites quantize, dequantize and fake_quantize. Each takes x, a scale and a zero point.

#include "quantization/constants.hpp"

namespace croton::quantization {

extern const ir::Primitive kQuantize, kDequantize, kFakeQuantize;

/// Saved files rely on these numbers.
enum class Rounding : std::uint8_t { onnx = 0, tflite = 1 };

/// The reals that integers stand for.
struct Grid {
  /// float32. Like the zero point, it is a scalar or a vector along `axis`.
  Tensor scale;
  /// Of the integers' type.
  Tensor zero;
  /// -1 if both are scalars.
  int axis = -1;
  Rounding rounding = Rounding::onnx;

  /// That of a node of one of the three kinds.
  static Grid of(const ir::Node& node);
  /// With constants, in which equal numbers become one.
  static Grid of(const std::vector<double>& scales, const std::vector<double>& zeros, DType dtype,
                 int axis = -1, Rounding rounding = Rounding::onnx);

  Tensor quantize(const Tensor& reals) const;
  Tensor dequantize(const Tensor& integers) const;
  /// The integers less the zero point, as int32.
  Tensor centred(const Tensor& integers) const;
  /// A scalar or a vector along the axis, over a whole shape.
  Tensor spread(const Tensor& parameter, const Shape& shape) const;
  /// Whether both have the same constants.
  bool equals(const Grid& other) const;
};

/// What a `dequantize` node reads.
struct Dequantized {
  Tensor integers;
  Grid grid;

  static std::optional<Dequantized> of(const Tensor& reals);
  /// Whether the integers have 8 bits.
  bool is_narrow() const { return itemsize(integers.dtype()) == 1; }
};

}  // namespace croton::quantization
