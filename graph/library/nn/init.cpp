#include <cmath>
#include <random>

#include "croton/elementwise.hpp"
#include "croton/linalg.hpp"
#include "croton/manipulation.hpp"
#include "croton/random.hpp"
#include "nn/parts.hpp"

namespace croton::nn::init {
namespace {

/// One draw from the global stream seeds each array, since the interpreter is too slow to fill it.
/// The standard fixes the engine's bits but not its distributions, so those are written out.
class Generator {
 public:
  Generator() : engine_(evaluate(random::integers(0, INT64_MAX)).values<std::int64_t>()[0]) {}

  /// In [0, 1).
  double uniform() { return static_cast<double>(engine_() >> 11U) * 0x1p-53; }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  std::mt19937_64 engine_;
};

template <class Draw>
Initializer drawn(const char* name, Draw draw) {
  return [=](const Extents& shape) {
    const ir::PublicCall call(name, {});
    Array array = Array::empty(float32, shape);
    Generator generator;
    for (float& value : array.values<float>()) value = static_cast<float>(draw(generator));
    return array;
  };
}

void require_matrix(const Extents& shape) {
  if (shape.size() >= 2) return;
  ir::fail<ShapeError>("needs axes for outputs and inputs, but the shape is {}",
                       runtime::describe(shape));
}

/// The share of the fan-in in the fan that sets the variance; the fan-out has the rest.
Initializer by_fan(const char* name, double gain, double inward, bool is_uniform) {
  const ir::PublicCall call(name, {});
  require_nonnegative("gain", gain);
  return [=](const Extents& shape) {
    const ir::PublicCall drawing(name, {});
    require_matrix(shape);
    const auto taps = static_cast<double>(runtime::element_count(ir::part(shape, 2)));
    const double fan = taps * (inward * static_cast<double>(shape[1]) +
                               (1 - inward) * static_cast<double>(shape[0]));
    const double deviation = gain / std::sqrt(fan > 0 ? fan : 1);
    const double bound = std::numbers::sqrt3 * deviation;
    return (is_uniform ? uniform(-bound, bound) : normal(0, deviation))(shape);
  };
}

Initializer kaiming(const char* name, const KaimingOptions& options, bool is_uniform) {
  const ir::PublicCall call(name, {});
  if (options.mode != "fan_in" && options.mode != "fan_out") {
    ir::fail<Error>("mode must be 'fan_in' or 'fan_out', not '{}'", options.mode);
  }
  return by_fan(name, options.gain, options.mode == "fan_in" ? 1 : 0, is_uniform);
}

}  // namespace

Initializer constant(double value) {
  return [=](const Extents& shape) {
    const ir::PublicCall call("init.constant", {});
    Array array = Array::empty(float32, shape);
    std::ranges::fill(array.values<float>(), static_cast<float>(value));
    return array;
  };
}

Initializer uniform(double low, double high) {
  const ir::PublicCall call("init.uniform", {});
  require_nonnegative("high - low", high - low);
  return drawn("init.uniform",
               [=](Generator& from) { return low + (high - low) * from.uniform(); });
}

Initializer normal(double loc, double scale) {
  const ir::PublicCall call("init.normal", {});
  require_nonnegative("scale", scale);
  return drawn("init.normal", [=](Generator& from) { return loc + scale * from.normal(); });
}

Initializer truncated_normal(double loc, double scale) {
  const ir::PublicCall call("init.truncated_normal", {});
  require_nonnegative("scale", scale);
  return drawn("init.truncated_normal", [=](Generator& from) {
    double value = from.normal();
    while (std::abs(value) > 2) value = from.normal();
    return loc + scale * value;
  });
}

Initializer xavier_uniform(double gain) { return by_fan("init.xavier_uniform", gain, 0.5, true); }
Initializer xavier_normal(double gain) { return by_fan("init.xavier_normal", gain, 0.5, false); }

Initializer kaiming_uniform(const KaimingOptions& options) {
  return kaiming("init.kaiming_uniform", options, true);
}
Initializer kaiming_normal(const KaimingOptions& options) {
  return kaiming("init.kaiming_normal", options, false);
}

Initializer orthogonal(double gain) {
  return [=](const Extents& shape) {
    const ir::PublicCall call("init.orthogonal", {});
    require_matrix(shape);
    const std::int64_t rows = shape[0];
    const std::int64_t columns = runtime::element_count(ir::part(shape, 1));
    const Array tall = normal()({std::max(rows, columns), std::min(rows, columns)});
    const auto [q, r] = linalg::qr(tall.astype(float64));
    // With these signs, every orthogonal matrix is equally likely.
    const Tensor result = q * where(croton::diagonal(r) < 0, -gain, gain);
    return evaluate(rows < columns ? transpose(result) : result).astype(float32).reshape(shape);
  };
}

}  // namespace croton::nn::init
