#include "routines/operation_source.hpp"

#include <regex>

#include "routines/operation.hpp"

namespace croton::routines {
namespace {

/// The compiler in the process has no headers, so this stands in for those of the prelude.
constexpr std::string_view kLibrary = R"(#ifndef CT_USERS_LIBRARY
#define CT_USERS_LIBRARY
#ifdef CT_FREESTANDING
#define CT_OF_1(name) double name(double); float name##f(float);
CT_OF_1(acos) CT_OF_1(acosh) CT_OF_1(asin) CT_OF_1(asinh) CT_OF_1(atan) CT_OF_1(atanh) CT_OF_1(cbrt)
CT_OF_1(ceil) CT_OF_1(cos) CT_OF_1(cosh) CT_OF_1(erf) CT_OF_1(erfc) CT_OF_1(exp) CT_OF_1(exp2)
CT_OF_1(expm1) CT_OF_1(fabs) CT_OF_1(floor) CT_OF_1(lgamma) CT_OF_1(log) CT_OF_1(log10) CT_OF_1(log1p)
CT_OF_1(log2) CT_OF_1(nearbyint) CT_OF_1(rint) CT_OF_1(round) CT_OF_1(sin) CT_OF_1(sinh) CT_OF_1(sqrt)
CT_OF_1(tan) CT_OF_1(tanh) CT_OF_1(tgamma) CT_OF_1(trunc)
#define CT_OF_2(name) double name(double, double); float name##f(float, float);
CT_OF_2(atan2) CT_OF_2(copysign) CT_OF_2(fdim) CT_OF_2(fmax) CT_OF_2(fmin) CT_OF_2(fmod) CT_OF_2(hypot)
CT_OF_2(nextafter) CT_OF_2(pow) CT_OF_2(remainder)
double fma(double, double, double), frexp(double, int *), ldexp(double, int), modf(double, double *);
float fmaf(float, float, float), frexpf(float, int *), ldexpf(float, int), modff(float, float *);
void *memcpy(void *, const void *, size_t), *memmove(void *, const void *, size_t);
void *memset(void *, int, size_t);
int memcmp(const void *, const void *, size_t);
#define isfinite(x) __builtin_isfinite(x)
#define isinf(x) __builtin_isinf(x)
#define isnan(x) __builtin_isnan(x)
#define signbit(x) __builtin_signbit(x)
#define INFINITY CT_INF
#define HUGE_VAL ((double)CT_INF)
#define NAN CT_NAN
#define NULL ((void *)0)
#endif
#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif
#endif
)";

std::string without_known_headers(const std::string& c) {
  static const std::regex known(R"(#[ \t]*include[ \t]*<(math|stddef|stdint|string)\.h>)");
  return std::regex_replace(c, known, "");
}

std::string element_type(DType dtype) {
  return c_type(dtype == bool_ ? uint8 : runtime::is_half(dtype) ? uint16 : dtype);
}

/// Declares `in0`, `in0_shape` and `in0_size`, or the like for results.
std::string declarations(const std::string& list, const std::vector<ir::Type>& types,
                         std::size_t batch_rank, std::size_t& first_size) {
  std::string text;
  for (std::size_t i = 0; i < types.size(); ++i) {
    std::string count = "1";
    for (std::size_t axis = 0; axis < types[i].shape.size() - batch_rank; ++axis)
      count += fmt::format(" * {}{}_shape[{}]", list, i, axis);
    text += fmt::format(
        "  {2}{3} *const {0}{1} = ({2}{3} *)ct_{0}[{1}];\n"
        "  const int64_t *const {0}{1}_shape = ct_n + {4}, {0}{1}_size = {5};\n"
        "  (void){0}{1}, (void){0}{1}_shape, (void){0}{1}_size;\n",
        list, i, list == "in" ? "const " : "", element_type(types[i].dtype), first_size, count);
    first_size += types[i].shape.size() - batch_rank;
  }
  return text;
}

}  // namespace

std::pair<std::string, std::string> source_of_operation(const ir::Node& node) {
  const auto& [identity, batch_rank, operation] = node.get<ir::Calling>();
  const std::string first = element_type(node.inputs[0].dtype());
  std::size_t sizes = 0;
  std::string body = fmt::format("  typedef {} T;\n  (void)sizeof(T), (void)ct_scratch;\n", first);
  body += declarations("in", ir::types_of(node.inputs), batch_rank, sizes);
  sizes += options_of(node).size();
  body += declarations("out", node.types, batch_rank, sizes);
  body += fmt::format("  {{\n{}\n  }}\n", without_known_headers(operation->c));

  const std::string& header = operation->c_header;
  const std::hash<std::string> hash;
  const std::string name = fmt::format("ct_{}_{:x}", operation->name, hash(body + header));
  std::string text(kLibrary);
  if (!header.empty()) {
    text += fmt::format("#ifndef CT_HEADER_{0:x}\n#define CT_HEADER_{0:x}\n{1}\n#endif\n",
                        hash(header), without_known_headers(header));
  }
  return {name, text + fmt::format("static void {}(const void *const *ct_in, void *const *ct_out, "
                                   "const int64_t *ct_n, void *ct_scratch) {{\n{}}}\n",
                                   name, body)};
}

}  // namespace croton::routines
