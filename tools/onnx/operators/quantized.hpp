#pragma once

// What the files of quantised operators share.

#include "operators/common.hpp"

namespace croton::onnx {

/// An input that holds integers of any width.
Tensor integers(Call& call, int input);

/// As float32. A scale or a zero point is one number, a vector along `axis`, or broadcasts.
Tensor dequantized(const Tensor& x, const Tensor& scale, const Tensor& zero, std::int64_t axis);
/// The same for three inputs, of which the zero point is optional.
Tensor dequantized(Call& call, int input, int scale, int zero, std::int64_t axis = -1);
/// The input that holds a zero point, or else 0.
Tensor zero_point(Call& call, int input, DType dtype);
/// With one scale and one zero point, whose type the result has.
Tensor quantized(const Tensor& reals, const Tensor& scale, const Tensor& zero);
/// `x` as DynamicQuantizeLinear and then DequantizeLinear leave it.
Tensor rounded_by_range(const Tensor& x);

/// DequantizeLinear of a constant matrix with blocks of rows, which stays packed. Otherwise
/// nothing.
std::optional<Value> dequantized_in_blocks(Call& call);
/// `x @ matrix`, given the matrix's `in_blocks` and its number of rows.
Tensor block_product(const Tensor& x, const Tensor& in_blocks, const Size& depth);

}  // namespace croton::onnx
