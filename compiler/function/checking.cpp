#include "function/checking.hpp"

#include <cmath>

#include "values/number.hpp"

namespace croton::compiler {

void require_agreement(const Tensor& output, const Array& expected, void* compiled) {
  const DType dtype = expected.dtype();
  const Array found = Array::borrow(dtype, expected.shape(), compiled);
  double scale = 0;
  for (std::int64_t i = 0; i < expected.size(); ++i) {
    const double value = runtime::load(expected, i).real;
    if (std::isfinite(value)) scale = std::max(scale, std::fabs(value));
  }
  const double tolerance =
      (dtype == float64 ? 1e-8 : (dtype == float32 ? 1e-3 : 3e-2)) * std::max(scale, 1e-2);
  for (std::int64_t i = 0; i < expected.size(); ++i) {
    const runtime::Number a = runtime::load(expected, i);
    const runtime::Number b = runtime::load(found, i);
    const bool close = a.real == b.real || std::fabs(a.real - b.real) <= tolerance ||
                       (std::isnan(a.real) && std::isnan(b.real));
    if (close && a.integer == b.integer) continue;
    ir::fail_at<Error>(ir::node_of(output).origin,
                       fmt::format("element {} is {} when compiled, but {} when interpreted", i,
                                   runtime::convert(b, dtype, float64).real,
                                   runtime::convert(a, dtype, float64).real));
  }
}

}  // namespace croton::compiler
