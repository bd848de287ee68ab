#pragma once

// Integers that stand for reals: the real is (integer - zero_point) * scale. A scale or a zero
// point is one number, or has one for each index of `axis`.

#include "croton/tensor.hpp"

namespace croton {

struct QuantizeOptions {
  std::optional<int> axis;
  DType dtype = int8;
  /// "onnx" rounds halves to even. "tflite" follows TFLite's reference kernels, which scale
  /// integers in fixed point and round halves away from zero.
  std::string rounding = "onnx";
};

struct DequantizeOptions {
  std::optional<int> axis;
};

/// The nearest integers of the type, with those beyond its range at its ends.
Tensor quantize(const Operand& x, const Operand& scale, const Operand& zero_point = 0,
                const QuantizeOptions& options = {});
/// As float32. Products, pooling and sums of such results are computed on the integers.
Tensor dequantize(const Operand& x, const Operand& scale, const Operand& zero_point = 0,
                  const DequantizeOptions& options = {});
/// Quantises and dequantises, for training. The gradient passes straight through where `x` is
/// within the range.
Tensor fake_quantize(const Operand& x, const Operand& scale, const Operand& zero_point = 0,
                     const QuantizeOptions& options = {});

}  // namespace croton
