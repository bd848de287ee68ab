#pragma once

#include <cstdint>

#include "croton/array.hpp"

namespace croton::runtime {

/// One element of any real type: floats use `real`; integers and bools use `integer`, uint64 as its
/// bits.
struct Number {
  double real = 0;
  std::int64_t integer = 0;
};

Number load(const Array& array, std::int64_t position);
/// Rounds or wraps `value` to the array's type.
void store(const Array& array, std::int64_t position, Number value);
/// What `value` becomes when stored as `dtype`.
Number narrow(Number value, DType dtype);
/// A cast, with the rules of Array::astype.
Number convert(Number value, DType from, DType to);

/// The same memory as real numbers, with a last axis for the two parts of each complex one.
Array as_pairs(const Array& array);
Array as_complex(const Array& pairs);

/// Casts every element into an array of the same size.
void convert_all(const Array& from, const Array& to);

constexpr bool is_half(DType dtype) { return dtype == float16 || dtype == bfloat16; }
/// The bits of the float16 or bfloat16 nearest to `value`.
std::uint16_t half_bits(float value, DType dtype);

}  // namespace croton::runtime
