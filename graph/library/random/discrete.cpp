// The distributions over given outcomes: integers in a range, bools and categories.

#include "croton/elementwise.hpp"
#include "croton/ordering.hpp"
#include "croton/reductions.hpp"
#include "ir/coerce.hpp"
#include "random/samplers.hpp"

namespace croton::random {
namespace {

/// The upper half of a 128-bit product.
Tensor multiply_high(const Tensor& a, const Tensor& b) {
  const auto low = [](const Tensor& x) { return x & 0xFFFFFFFFU; };
  const auto high = [](const Tensor& x) { return x >> 32; };
  const Tensor middle = high(a) * low(b) + high(low(a) * low(b));
  return high(a) * high(b) + high(middle) + high(low(a) * high(b) + low(middle));
}

/// An integer of any type: its value modulo 2^64, and its sign.
struct Wide {
  Tensor bits;
  Tensor negative;
};

Wide widen(const Tensor& x) { return {ir::with_weakness(ir::cast(x, uint64), false), x < 0}; }

Tensor fits(const Wide& x, DType dtype) {
  const Wide stored = widen(ir::cast(x.bits, dtype));
  return (stored.bits == x.bits) & (stored.negative == x.negative);
}

}  // namespace

Tensor sample_integers(const Noise& noise, const Tensor& low, const Tensor& high, DType dtype) {
  const Wide first = widen(low);
  const Wide end = widen(high);
  const Wide last{end.bits - 1, high <= 0};
  const Tensor ordered =
      where(first.negative == end.negative, first.bits < end.bits, first.negative);
  const Tensor unused = ir::size_value(ir::product(noise.shape())) == 0;
  const Tensors checks{ir::check(all(ordered) | unused, "low must be less than high"),
                       ir::check(all(fits(first, dtype) & fits(last, dtype)) | unused,
                                 fmt::format("the range does not fit in {}", name_of(dtype)))};
  // The whole part of the count times a 128-bit fraction. A count of 2^64 has wrapped to 0.
  const Tensor count = end.bits - first.bits;
  const Tensor upper = noise.bits();
  const Tensor fraction = upper * count;
  const Tensor carry = fraction + multiply_high(noise.fork(0).bits(), count) < fraction;
  const Tensor offset = where(count == 0, upper, multiply_high(upper, count) + carry);
  return ir::cast(ir::after(first.bits, checks) + offset, dtype);
}

Tensor sample_bernoulli(const Noise& noise, const Tensor& p) {
  // The cast saturates, and makes NaN 0.
  return ir::cast(noise.bits() >> 1, int64) < ir::cast(p * 0x1p63, int64);
}

Tensor sample_categorical(const Noise& noise, const Tensor& logits) {
  const ReduceOptions categories{.axis = -1, .keepdims = true};
  const Tensor top = max(logits, categories);
  const Tensor totals = cumsum(where(logits == top, 1, exp(logits - top)), {.axis = -1});
  const Tensor u = ir::reshape(noise.uniform(float64), ir::joined(noise.shape(), {1}));
  return sum(totals <= u * max(totals, categories), {.axis = -1});
}

}  // namespace croton::random
