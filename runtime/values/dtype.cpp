#include "croton/dtype.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "croton/error.hpp"

namespace croton {
namespace {

struct Row {
  std::string_view name;
  std::size_t bytes;
};

constexpr std::array<Row, 15> kRows = {{{"bool", 1},
                                        {"int8", 1},
                                        {"int16", 2},
                                        {"int32", 4},
                                        {"int64", 8},
                                        {"uint8", 1},
                                        {"uint16", 2},
                                        {"uint32", 4},
                                        {"uint64", 8},
                                        {"float16", 2},
                                        {"bfloat16", 2},
                                        {"float32", 4},
                                        {"float64", 8},
                                        {"complex64", 8},
                                        {"complex128", 16}}};

}  // namespace

std::string_view name_of(DType dtype) { return kRows[static_cast<std::size_t>(dtype)].name; }

std::size_t itemsize(DType dtype) { return kRows[static_cast<std::size_t>(dtype)].bytes; }

DType dtype_named(std::string_view name) {
  std::string known;
  for (std::size_t i = 0; i < kRows.size(); ++i) {
    if (kRows[i].name == name) return static_cast<DType>(i);
    known.append(i > 0 ? ", " : "").append(kRows[i].name);
  }
  throw DTypeError("unsupported type '" + std::string(name) + "': use one of " + known);
}

DType promote_types(DType a, DType b) {
  if (a > b) std::swap(a, b);
  if (a == float16 && b == bfloat16) return float32;
  if (a == float64 && b == complex64) return complex128;
  const bool mixed_signs = is_integer(a) && !is_unsigned(a) && is_unsigned(b);
  if (!mixed_signs) return b;
  if (b == uint64) return float64;
  return std::max(a, b == uint8 ? int16 : b == uint16 ? int32 : int64);
}

bool can_cast(DType from, DType to) {
  if (is_complex(to)) return can_cast(real_type(from), real_type(to));
  if (is_integer(from) && is_floating(to)) return to == float64 || itemsize(from) < itemsize(to);
  return promote_types(from, to) == to;
}

}  // namespace croton
