#pragma once

#include <string_view>

#include "croton/tensor.hpp"

namespace croton {

Tensor astype(const Operand& x, DType dtype);

/// The type of an operation on all of these. Numbers and sizes among `tensors` are weak.
DType result_type(const Tensors& tensors, const std::vector<DType>& dtypes = {},
                  Site site = Site::here());

/// `kind` is "bool", "signed integer", "unsigned integer", "integral", "real floating",
/// "complex floating" or "numeric".
bool isdtype(DType dtype, std::string_view kind, Site site = Site::here());

struct FloatInfo {
  DType dtype = float64;
  int bits = 0;
  /// The gap between 1 and the next value.
  double eps = 0;
  double max = 0;
  double min = 0;
  double smallest_normal = 0;
};
FloatInfo finfo(DType dtype, Site site = Site::here());

struct IntegerInfo {
  DType dtype = int64;
  int bits = 0;
  std::uint64_t max = 0;
  std::int64_t min = 0;
};
IntegerInfo iinfo(DType dtype, Site site = Site::here());

}  // namespace croton
