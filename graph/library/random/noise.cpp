#include "random/noise.hpp"

#include <cmath>
#include <numbers>

#include "croton/elementwise.hpp"
#include "croton/special.hpp"
#include "ir/coerce.hpp"

namespace croton::random {
namespace {

// The upper half of Philox's counter keeps these two uses of a key apart.
constexpr int kElements = 0;
constexpr int kForks = 1;

int significand_bits(DType dtype) {
  switch (dtype) {
    case bfloat16: return 8;
    case float16: return 11;
    case float32: return 24;
    default: return 53;
  }
}

}  // namespace

Noise::Noise(Tensor key, Shape shape) : key_(std::move(key)), shape_(std::move(shape)) {}

Noise Noise::fork(const Operand& label) const {
  Noise forked = *this;
  forked.key_ = ir::elementwise("philox", {key_, Operand(kForks), label});
  return forked;
}

Noise Noise::at(const Tensor& positions) const {
  Noise part(key_, positions.shape());
  part.positions_ = positions_.defined() ? ir::gather(positions_, {positions}) : positions;
  return part;
}

Tensor Noise::bits() const {
  const Tensor positions =
      positions_.defined() ? positions_ : ir::reshape(ir::iota({ir::product(shape_)}), shape_);
  return ir::elementwise("philox", {key_, Operand(kElements), ir::cast(positions, uint64)});
}

Tensor Noise::leading_bits(int count, DType dtype) const {
  // Processors convert signed integers fastest, and narrow ones faster still.
  return ir::cast(ir::cast(bits() >> (64 - count), count < 32 ? int32 : int64), dtype);
}

Tensor Noise::uniform(DType dtype) const {
  const int count = significand_bits(dtype);
  return leading_bits(count, dtype) * std::ldexp(1.0, -count);
}

Tensor Noise::positive_uniform(DType dtype) const {
  const int count = dtype == float64 ? 63 : 31;
  return (leading_bits(count, dtype) + 0.5) * std::ldexp(1.0, -count);
}

Tensor Noise::normal(DType dtype) const {
  // The sign has a bit of its own, so both tails are as fine as the uniform is near 0.
  return with_sign(std::numbers::sqrt2 * erfcinv(positive_uniform(dtype)));
}

Tensor Noise::with_sign(const Tensor& magnitude) const {
  return where((ir::cast(bits(), int32) & 1) == 0, magnitude, -magnitude);
}

Tensor Noise::exponential(DType dtype) const { return abs(log(positive_uniform(dtype))); }

}  // namespace croton::random
