#include "values/number.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "croton/error.hpp"

namespace croton::runtime {
namespace {

double half_value(std::uint16_t bits, DType dtype) {
  if (dtype == bfloat16) return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16U);
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  double magnitude = std::ldexp(fraction + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
  if (exponent == 31) magnitude = fraction != 0 ? NAN : INFINITY;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

/// Calls `visit` with a value of the C++ type that stores `dtype`.
template <class Visit>
auto with_storage(DType dtype, Visit visit) {
  switch (dtype) {
    case int8: return visit(std::int8_t{});
    case int16: return visit(std::int16_t{});
    case int32: return visit(std::int32_t{});
    case int64: return visit(std::int64_t{});
    case bool_:
    case uint8: return visit(std::uint8_t{});
    case float16:
    case bfloat16:
    case uint16: return visit(std::uint16_t{});
    case uint32: return visit(std::uint32_t{});
    case uint64: return visit(std::uint64_t{});
    case float32: return visit(float{});
    case float64: break;
    case complex64:
    case complex128: throw DTypeError("expected real numbers, not complex ones");
  }
  return visit(double{});
}

/// Cut to 13 bits, the last of which is set if anything was cut. A float holds that exactly, and it
/// rounds to the same half as the value itself.
float rounded_to_odd(double value) {
  constexpr std::uint64_t kCut = (std::uint64_t{1} << 40U) - 1;
  const auto bits = std::bit_cast<std::uint64_t>(value);
  return static_cast<float>(std::bit_cast<double>((bits | ((bits & kCut) + kCut)) & ~kCut));
}

template <class T>
T encode(Number value, DType dtype) {
  if (is_half(dtype)) return static_cast<T>(half_bits(rounded_to_odd(value.real), dtype));
  if (dtype == bool_) return static_cast<T>(value.integer != 0);
  return std::is_floating_point_v<T> ? static_cast<T>(value.real) : static_cast<T>(value.integer);
}

template <class T>
Number decode(T stored, DType dtype) {
  if (is_half(dtype)) return {.real = half_value(static_cast<std::uint16_t>(stored), dtype)};
  if (dtype == bool_) return {.integer = stored != 0};
  if (std::is_floating_point_v<T>) return {.real = static_cast<double>(stored)};
  return {.integer = static_cast<std::int64_t>(stored)};
}

std::int64_t saturate(double value, DType dtype) {
  return with_storage(dtype, [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    if (std::isnan(value)) return std::int64_t{0};
    if (value <= static_cast<double>(Limits::min()))
      return static_cast<std::int64_t>(Limits::min());
    if (value >= static_cast<double>(Limits::max()))
      return static_cast<std::int64_t>(Limits::max());
    return static_cast<std::int64_t>(static_cast<T>(value));
  });
}

template <class Integer>
double integer_as_real(Integer value, DType to) {
  // Going through double would round twice.
  return to != float32 ? static_cast<double>(value) : static_cast<float>(value);
}

}  // namespace

std::uint16_t half_bits(float value, DType dtype) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  if (dtype == bfloat16) {
    if (std::isnan(value)) return static_cast<std::uint16_t>((bits >> 16U) | 0x40U);
    return static_cast<std::uint16_t>((bits + 0x7fffU + ((bits >> 16U) & 1U)) >> 16U);
  }
  const auto sign = static_cast<int>((bits >> 16U) & 0x8000U);
  const double magnitude = std::fabs(value);
  if (std::isnan(value)) return static_cast<std::uint16_t>(sign | 0x7e00);
  if (magnitude >= 65520) return static_cast<std::uint16_t>(sign | 0x7c00);
  const int exponent = magnitude < 0x1p-14 ? -14 : std::ilogb(magnitude);
  const auto steps = static_cast<int>(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
  return static_cast<std::uint16_t>(sign | ((exponent + 14) * 1024 + steps));
}

Number load(const Array& array, std::int64_t position) {
  return with_storage(array.dtype(), [&]<class T>(T) {
    return decode(static_cast<const T*>(array.data())[position], array.dtype());
  });
}

void store(const Array& array, std::int64_t position, Number value) {
  with_storage(array.dtype(), [&]<class T>(T) {
    static_cast<T*>(array.data())[position] = encode<T>(value, array.dtype());
  });
}

Number narrow(Number value, DType dtype) {
  return with_storage(dtype, [&]<class T>(T) { return decode(encode<T>(value, dtype), dtype); });
}

Number convert(Number value, DType from, DType to) {
  if (is_floating(from) && to == bool_) return {.integer = value.real != 0};
  if (is_floating(from) && !is_floating(to)) return {.integer = saturate(value.real, to)};
  if (!is_floating(from) && is_floating(to)) {
    value.real = from == uint64 ? integer_as_real(static_cast<std::uint64_t>(value.integer), to)
                                : integer_as_real(value.integer, to);
  }
  return narrow(value, to);
}

Array as_pairs(const Array& array) {
  std::vector<std::int64_t> shape = array.shape();
  shape.push_back(2);
  return Array::borrow(real_type(array.dtype()), std::move(shape), array.data(),
                       std::make_shared<Array>(array), array.view().device);
}

Array as_complex(const Array& pairs) {
  return Array::borrow(promote_types(pairs.dtype(), complex64),
                       {pairs.shape().begin(), pairs.shape().end() - 1}, pairs.data(),
                       std::make_shared<Array>(pairs), pairs.view().device);
}

void convert_all(const Array& from, const Array& to) {
  const DType source = from.dtype();
  const DType target = to.dtype();
  if (is_complex(target)) {
    if (is_complex(source)) return convert_all(as_pairs(from), as_pairs(to));
    const Array reals = from.astype(real_type(target));
    const std::size_t part = itemsize(reals.dtype());
    std::memset(to.data(), 0, to.nbytes());
    for (std::size_t at = 0; at < reals.nbytes(); at += part)
      std::memcpy(static_cast<char*>(to.data()) + 2 * at, static_cast<char*>(reals.data()) + at,
                  part);
    return;
  }
  // C++ casts the same way, and far faster.
  const bool is_plain = !is_half(source) && !is_half(target) && source != bool_ &&
                        target != bool_ && (is_floating(target) || !is_floating(source));
  if (!is_plain) {
    for (std::int64_t i = 0; i < to.size(); ++i)
      store(to, i, convert(load(from, i), source, target));
    return;
  }
  with_storage(source, [&]<class Source>(Source) {
    with_storage(target, [&]<class Target>(Target) {
      std::copy_n(static_cast<const Source*>(from.data()), to.size(),
                  static_cast<Target*>(to.data()));
    });
  });
}

}  // namespace croton::runtime
