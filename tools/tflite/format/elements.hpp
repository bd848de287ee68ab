#pragma once

#include "tflite/format/model.hpp"

namespace croton::tflite {

struct Element {
  std::string_view name;
  /// Empty if Croton has no such type.
  std::optional<DType> dtype;
};

/// By TFLite's number. 4-bit integers are widened, and complex numbers are kept as pairs.
inline constexpr Element kElements[] = {
    {"float32", float32},   {"float16", float16}, {"int32", int32},       {"uint8", uint8},
    {"int64", int64},       {"string", {}},       {"bool", bool_},        {"int16", int16},
    {"complex64", float32}, {"int8", int8},       {"float64", float64},   {"complex128", {}},
    {"uint64", uint64},     {"resource", {}},     {"variant", {}},        {"uint32", uint32},
    {"uint16", uint16},     {"int4", int8},       {"bfloat16", bfloat16},
};

inline constexpr int kComplexCode = 8;

/// TFLite's number for the type.
inline int code_of(DType dtype) {
  return static_cast<int>(std::ranges::find(kElements, dtype, &Element::dtype) - kElements);
}

}  // namespace croton::tflite
