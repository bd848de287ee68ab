#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace croton {

enum class DType : std::uint8_t {
  bool_,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128,
};
using enum DType;

/// NumPy's name for the type.
std::string_view name_of(DType dtype);
/// The inverse of name_of. Throws DTypeError for any other text.
DType dtype_named(std::string_view name);
/// Bytes per element.
std::size_t itemsize(DType dtype);

/// Whether it is a real float.
constexpr bool is_floating(DType dtype) { return dtype >= float16 && dtype <= float64; }
constexpr bool is_complex(DType dtype) { return dtype >= complex64; }
constexpr bool is_inexact(DType dtype) { return dtype >= float16; }
constexpr bool is_integer(DType dtype) { return dtype >= int8 && dtype <= uint64; }
constexpr bool is_unsigned(DType dtype) { return dtype >= uint8 && dtype <= uint64; }

/// The type of a complex number's parts. Any other type is its own.
constexpr DType real_type(DType dtype) {
  return dtype == complex64 ? float32 : dtype == complex128 ? float64 : dtype;
}

/// The type of an operation on two tensors: NumPy's, but an integer with a float takes the float's.
DType promote_types(DType a, DType b);
/// NumPy's "safe" casting.
bool can_cast(DType from, DType to);

/// std::complex, which need not be declared.
template <class T>
concept ComplexNumber =
    std::is_floating_point_v<typename T::value_type> && requires(T z) { z.imag(); };

template <ComplexNumber T>
  requires(sizeof(T) <= 16)
constexpr DType dtype_of() {
  return sizeof(T) == 8 ? complex64 : complex128;
}

template <class T>
  requires std::is_arithmetic_v<T> && (sizeof(T) <= 8)
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return bool_;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? float32 : float64;
  } else {
    constexpr int kDoublings = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
    return static_cast<DType>(static_cast<int>(std::is_signed_v<T> ? int8 : uint8) + kDoublings);
  }
}

}  // namespace croton
