#include "croton/type_info.hpp"

#include <cmath>

#include "ir/coerce.hpp"

namespace croton {

namespace {

int bits_of(DType dtype) { return static_cast<int>(8 * itemsize(dtype)); }

int fraction_bits(DType dtype) {
  switch (dtype) {
    case float16: return 10;
    case bfloat16: return 7;
    case float32: return 23;
    default: return 52;
  }
}

}  // namespace

Tensor astype(const Operand& x, DType dtype) { return x.astype(dtype, x.site()); }

DType result_type(const Tensors& tensors, const std::vector<DType>& dtypes, Site site) {
  const ir::PublicCall call("result_type", site);
  Tensors operands = tensors;
  for (const DType dtype : dtypes) operands.push_back(ir::placeholder({dtype, {}}));
  if (operands.empty()) ir::fail<DTypeError>("needs at least one tensor or type");
  return ir::common_type(operands);
}

bool isdtype(DType dtype, std::string_view kind, Site site) {
  const ir::PublicCall call("isdtype", site);
  if (kind == "bool") return dtype == bool_;
  if (kind == "signed integer") return is_integer(dtype) && !is_unsigned(dtype);
  if (kind == "unsigned integer") return is_unsigned(dtype);
  if (kind == "integral") return is_integer(dtype);
  if (kind == "real floating") return is_floating(dtype);
  if (kind == "complex floating") return is_complex(dtype);
  if (kind == "numeric") return dtype != bool_;
  ir::fail<DTypeError>(
      "the kind must be 'bool', 'signed integer', 'unsigned integer', 'integral', 'real floating', "
      "'complex floating' or 'numeric', not '{}'",
      kind);
}

FloatInfo finfo(DType dtype, Site site) {
  const ir::PublicCall call("finfo", site);
  dtype = real_type(dtype);
  if (!is_floating(dtype)) ir::fail<DTypeError>("needs a float type, not {}", name_of(dtype));
  const int exponent_bits = bits_of(dtype) - 1 - fraction_bits(dtype);
  const int largest_exponent = (1 << (exponent_bits - 1)) - 1;
  const double eps = std::ldexp(1.0, -fraction_bits(dtype));
  const double max = std::ldexp(2 - eps, largest_exponent);
  return {.dtype = dtype,
          .bits = bits_of(dtype),
          .eps = eps,
          .max = max,
          .min = -max,
          .smallest_normal = std::ldexp(1.0, 1 - largest_exponent)};
}

IntegerInfo iinfo(DType dtype, Site site) {
  const ir::PublicCall call("iinfo", site);
  if (!is_integer(dtype)) ir::fail<DTypeError>("needs an integer type, not {}", name_of(dtype));
  const int bits = bits_of(dtype);
  const std::uint64_t max = UINT64_MAX >> (64 - bits + (is_unsigned(dtype) ? 0 : 1));
  return {.dtype = dtype,
          .bits = bits,
          .max = max,
          .min = is_unsigned(dtype) ? 0 : -static_cast<std::int64_t>(max) - 1};
}

}  // namespace croton
