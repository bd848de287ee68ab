// The integer arithmetic of TFLite's reference kernels. A step of difference in an early layer can
// grow to many in the last, so each rounding is made as it is there.

#include <cmath>

#include "croton/elementwise.hpp"
#include "croton/operators.hpp"
#include "quantization/in_integers.hpp"
#include "spatial/sliding.hpp"

namespace croton::quantization {
namespace {

using ir::Op;

/// Multiplies by positive reals, each as a fraction of 31 bits and a power of two.
Tensor rescaled(Tensor x, const std::vector<double>& factors, const Grid& along = {}) {
  std::vector<double> fractions;
  std::vector<double> raises;
  std::vector<double> shifts;
  for (const double factor : factors) {
    int exponent = 0;
    double fraction = std::round(std::frexp(factor, &exponent) * 0x1p31);
    if (fraction == 0x1p31) fraction /= 2, ++exponent;
    if (exponent < -31) fraction = exponent = 0;
    fractions.push_back(fraction);
    raises.push_back(std::ldexp(1, std::clamp(exponent, 0, 30)));
    shifts.push_back(std::max(-exponent, 0));
  }
  const auto each = [&](const std::vector<double>& numbers) {
    return along.spread(constant_of(numbers, int32), x.shape());
  };
  if (std::ranges::max(raises) > 1) x = x * each(raises);
  return ir::map(ir::scalar_op("rescale"), {x, each(fractions), each(shifts)});
}

/// Integers with constant, positive scales.
struct Source : Dequantized {
  std::vector<double> scales;

  static std::optional<Source> of(const Tensor& reals) {
    const std::optional<Dequantized> x = Dequantized::of(reals);
    const std::vector<double> scales = x ? numbers_in(x->grid.scale) : std::vector<double>();
    const auto is_plain = [](double scale) { return std::isnormal(scale) && scale > 0; };
    if (scales.empty() || !std::ranges::all_of(scales, is_plain)) return std::nullopt;
    return Source{*x, scales};
  }

  bool is_activation() const { return is_narrow() && scales.size() == 1; }
  Tensor steps() const { return grid.centred(integers); }
  Tensor divided_by(double divisor) const {
    std::vector<double> factors = scales;
    for (double& factor : factors) factor /= divisor;
    // Fixed point would overflow before it saturates.
    const double limit = integers.dtype() == int32 ? 1 : 0x1p14;
    return std::ranges::max(factors) < limit ? rescaled(steps(), factors, grid) : Tensor();
  }
};

/// Both operands are first brought to one fine scale.
Tensor sum_of(const ir::ScalarOp& op, const Source& a, const Source& b, double scale) {
  constexpr std::int64_t kFineness = 1 << 20;
  const double common = 2 * std::max(a.scales[0], b.scales[0]);
  if (common / (kFineness * scale) >= 1) return {};
  const auto fine = [&](const Source& x) {
    return rescaled(x.steps() * kFineness, {x.scales[0] / common});
  };
  return rescaled(ir::map(op, {fine(a), fine(b)}), {common / (kFineness * scale)});
}

/// The stored integers are averaged, and halves go away from their 0.
Tensor window_means(const ir::Node& pool, const Source& x, const Grid& result) {
  const auto [slides, counts_padding] = spatial::pooling_of(pool);
  const Tensor count = ir::cast(spatial::window_counts(slides, counts_padding), int32);
  const Tensor zero = ir::cast(result.zero, int32);
  const Tensor sums = centred_window_sums(pool, x) + zero * count;
  const Tensor size = floor_divide(abs(sums) + floor_divide(count, 2), count);
  return where(sums < 0, -size, size) - zero;
}

}  // namespace

Tensor steps_in_fixed_point(const Tensor& reals, const Grid& result) {
  const double scale = numbers_in(result.scale)[0];
  if (const std::optional<Source> x = Source::of(reals)) return x->divided_by(scale);
  const ir::Node& node = ir::node_of(reals);
  const std::optional<Source> a = node.inputs.empty() ? std::nullopt : Source::of(node.inputs[0]);
  if (!a) return {};
  if (node.primitive == &spatial::kAvgPool)
    return a->is_activation() && a->scales[0] == scale ? window_means(node, *a, result) : Tensor();
  if (node.op != Op::map || node.inputs.size() != 2) return {};

  const ir::ScalarOp& op = *node.attributes.scalar;
  const std::vector<double> count = numbers_in(node.inputs[1]);
  if (op.name == "divide" && count.size() == 1 && count[0] >= 1) return a->divided_by(scale * count[0]);
  const std::optional<Source> b = Source::of(node.inputs[1]);
  if (!b || !a->is_activation() || !b->is_activation()) return {};
  if (&op == &ir::kAdd || &op == &ir::kSubtract) return sum_of(op, *a, *b, scale);
  const float factor = static_cast<float>(a->scales[0] * b->scales[0]) / static_cast<float>(scale);
  if (&op != &ir::kMultiply || !std::isnormal(factor) || factor >= 0x1p14F) return {};
  return rescaled(a->steps() * b->steps(), {factor});
}

}  // namespace croton::quantization
