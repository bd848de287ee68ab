// The integer arithmetic of TFLite's reference kernels. A step of difference in an early layer can
// grow to many in the last, so each rounding is made as it is there.

#include <cmath>

#include "croton/elementwise.hpp"
#include "croton/operators.hpp"
#include "croton/type_info.hpp"
#include "primitives/core.hpp"
#include "quantization/activations.hpp"
#include "quantization/in_integers.hpp"
#include "spatial/sliding.hpp"

namespace croton::quantization {
namespace {

using ir::Op;

/// A real as `fraction * 2^(exponent - 31)`.
struct Factor {
  Factor(double real) {
    fraction = std::round(std::frexp(real, &exponent) * 0x1p31);
    if (fraction == 0x1p31) fraction /= 2, ++exponent;
    if (exponent < -31) fraction = exponent = 0;
  }

  /// As the kernel of a mean does it, which cuts the fraction off.
  Factor over(double count) const {
    Factor quotient = *this;
    const int shift = std::min({std::ilogb(count), 32, 31 + exponent});
    quotient.fraction = std::floor(std::ldexp(fraction, shift) / count);
    quotient.exponent -= shift;
    return quotient;
  }

  double fraction = 0;
  int exponent = 0;
};

/// Most kernels round twice: after the product with the fraction, and after the shift.
Tensor rescaled(Tensor x, const std::vector<Factor>& factors, const Grid& along = {}) {
  std::vector<double> fractions;
  std::vector<double> raises;
  std::vector<double> shifts;
  for (Factor factor : factors) {
    // Half of so long a shift could overflow the product, whose last bit hardly counts there.
    if (factor.exponent < -20) factor.fraction = std::floor(factor.fraction / 2), ++factor.exponent;
    fractions.push_back(factor.fraction);
    raises.push_back(std::ldexp(1, std::clamp(factor.exponent, 0, 30)));
    shifts.push_back(std::max(-factor.exponent, 0));
  }
  const auto each = [&](const std::vector<double>& numbers) {
    return along.spread(constant_of(numbers, int32), x.shape());
  };
  if (std::ranges::max(raises) > 1) x = x * each(raises);
  return ir::map(ir::scalar_op("rescale"), {x, each(fractions), each(shifts)});
}

/// FULLY_CONNECTED multiplies in float64, and rounds once. For factors below 1.
Tensor rescaled_once(const Tensor& x, const std::vector<double>& factors, const Grid& along) {
  std::vector<double> fractions;
  std::vector<double> shifts;
  for (const double factor : factors) {
    int exponent = 0;
    // A fraction that is just too large sends halves away from 0.
    const double fraction = std::floor(std::frexp(factor, &exponent) * 0x1p31) + 1;
    fractions.push_back(exponent < -31 ? 0 : std::min<double>(fraction, INT32_MAX));
    shifts.push_back(30 - std::max(exponent, -31));
  }
  // Usually only the product's high word counts, which one instruction gives.
  const int dropped = std::ranges::min(shifts) >= 32 ? 32 : 0;
  const DType dtype = dropped > 0 ? int32 : int64;
  for (double& shift : shifts) shift -= dropped;
  const Tensor product =
      ir::cast(x, int64) * ir::cast(along.spread(constant_of(fractions, int32), x.shape()), int64);
  const Tensor halves =
      ir::cast(product >> dropped, dtype) >> along.spread(constant_of(shifts, dtype), x.shape());
  return ir::cast((halves + 1) >> 1, int32);
}

bool shows_windows(const Tensor& factor) {
  const ir::Node* node = &ir::node_of(factor);
  while (node->op != Op::window && (ir::is_view(node->op) || node->attributes.scalar == &ir::kCast))
    node = &ir::node_of(node->inputs[0]);
  return node->op == Op::window;
}

/// Whether the sums are of a product with no axis for a batch, and no part of a convolution.
bool is_fully_connected(const Tensor& sums, int depth = 12) {
  const ir::Node& node = ir::node_of(sums);
  if (node.op == Op::contract) {
    const ir::Labels labels = ir::labels_of(node);
    return std::ranges::none_of(node.inputs, shows_windows) &&
           std::ranges::none_of(labels.result, [&](int label) {
             return ir::contains(labels.a, label) && ir::contains(labels.b, label);
           });
  }
  const bool adds = node.op == Op::map && (node.attributes.scalar == &ir::kAdd ||
                                           node.attributes.scalar == &ir::kSubtract);
  return depth > 0 && (adds || ir::is_view(node.op) || node.op == Op::after) &&
         is_fully_connected(node.inputs[0], depth - 1);
}

/// Fixed point would overflow before it saturates, beyond this factor for a byte.
constexpr double kLargestFactor = 0x1p14;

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
  /// Only bytes with one scale.
  static std::optional<Source> activation(const Tensor& reals) {
    const std::optional<Source> x = reals.defined() ? of(reals) : std::nullopt;
    return x && x->is_narrow() && x->scales.size() == 1 ? x : std::nullopt;
  }

  Tensor steps() const { return grid.centred(integers); }
};

Tensor plain_steps(const Source& x, const Grid& result) {
  const bool is_dense = is_fully_connected(x.integers);
  std::vector<double> factors = x.scales;
  // The old kernels multiply their two scales in float32.
  if (!is_dense && result.zero.dtype() == uint8 && factors.size() == 1)
    factors[0] = static_cast<float>(factors[0]);
  const double scale = numbers_in(result.scale)[0];
  for (double& factor : factors) factor /= scale;
  if (std::ranges::max(factors) >= (x.is_narrow() ? kLargestFactor : 1)) return {};
  return is_dense ? rescaled_once(x.steps(), factors, x.grid)
                  : rescaled(x.steps(), {factors.begin(), factors.end()}, x.grid);
}

/// Both operands are first brought to one scale, which is so many bits finer.
struct FineSum {
  static std::optional<FineSum> of(const Tensor& reals, int bits) {
    const ir::Node& node = ir::node_of(reals);
    const ir::ScalarOp* op = node.op == Op::map ? node.attributes.scalar : nullptr;
    if (op != &ir::kAdd && op != &ir::kSubtract) return std::nullopt;
    const std::optional<Source> a = Source::activation(node.inputs[0]);
    const std::optional<Source> b = Source::activation(node.inputs[1]);
    if (!a || !b) return std::nullopt;
    const double common = 2 * std::max(a->scales[0], b->scales[0]);
    const auto fine = [&](const Source& x) {
      // The larger scale is half the common one, which needs no rounding.
      if (2 * x.scales[0] == common) return x.steps() * (1 << (bits - 1));
      return rescaled(x.steps() * (1 << bits), {x.scales[0] / common});
    };
    return FineSum{ir::map(*op, {fine(*a), fine(*b)}), std::ldexp(common, -bits)};
  }

  Tensor steps;
  double scale = 1;
};

Tensor product_steps(const ir::Node& product, const Grid& result) {
  const double scale = numbers_in(result.scale)[0];
  // Seven bits more are enough only for a byte.
  if (product.inputs[0].is(product.inputs[1]) && itemsize(result.zero.dtype()) == 1) {
    if (const std::optional<FineSum> sum = FineSum::of(product.inputs[0], 7)) {
      const double factor = sum->scale * sum->scale / scale;
      return factor < 1 ? rescaled(sum->steps * sum->steps, {factor}) : Tensor();
    }
  }
  const std::optional<Source> a = Source::activation(product.inputs[0]);
  const std::optional<Source> b = Source::activation(product.inputs[1]);
  if (!a || !b) return {};
  const float factor = static_cast<float>(a->scales[0] * b->scales[0]) / static_cast<float>(scale);
  return factor < kLargestFactor ? rescaled(a->steps() * b->steps(), {factor}) : Tensor();
}

Tensor mean_steps(const ir::Node& quotient, double scale) {
  const std::optional<Source> sums = Source::of(quotient.inputs[0]);
  const std::vector<double> count = numbers_in(quotient.inputs[1]);
  if (!sums || sums->integers.dtype() != int32 || sums->scales.size() != 1 || count.size() != 1 ||
      !(count[0] >= 1) || sums->scales[0] / scale >= kLargestFactor)
    return {};
  return rescaled(sums->steps(), {Factor(sums->scales[0] / scale).over(count[0])});
}

Tensor leaky_steps(const Scaled& leaky, double scale) {
  const std::optional<Source> x = Source::activation(leaky.x);
  if (!x) return {};
  const float above = static_cast<float>(x->scales[0]) / static_cast<float>(scale);
  const float below = static_cast<float>(x->scales[0] * leaky.factor) / static_cast<float>(scale);
  if (!(std::max(above, std::abs(below)) < kLargestFactor)) return {};
  const Tensor steps = x->steps();
  return where(steps < 0, rescaled(steps, {below}), rescaled(steps, {above}));
}

/// For where(x > 0, x, x * slopes).
Tensor prelu_steps(const ir::Node& choice, const Grid& result) {
  const ir::Node& test = ir::node_of(choice.inputs[0]);
  const ir::Node& product = ir::node_of(choice.inputs[2]);
  const std::optional<Source> x = Source::activation(choice.inputs[1]);
  if (!x || test.op != Op::map || test.attributes.scalar->name != "less" ||
      filling_of(test.inputs[0]) != 0 || !test.inputs[1].is(choice.inputs[1]) ||
      product.op != Op::map || product.attributes.scalar != &ir::kMultiply)
    return {};
  const Tensor above = plain_steps(*x, result);
  const Tensor below = product_steps(product, result);
  return above.defined() && below.defined() ? where(x->steps() > 0, above, below) : Tensor();
}

/// A byte has few values, so a function of one is looked up.
Tensor tabulated_steps(const Tensor& reals, const Grid& result) {
  const Tensor operand = sole_operand(reals);
  const std::optional<Source> x = Source::activation(operand);
  if (!x || numbers_in(x->grid.zero).size() != 1) return {};
  const Tensor table = ir::constant_node(table_of(reals, operand, x->grid, result));
  const Tensor place = ir::cast(x->integers, int64) - iinfo(x->integers.dtype()).min;
  return result.centred(ir::gather(table, {place}));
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

/// For the operations that TFLite has a kernel in fixed point for.
Tensor kernel_steps(const Tensor& reals, const Grid& result) {
  const double scale = numbers_in(result.scale)[0];
  const ir::Node& node = ir::node_of(reals);
  if (node.primitive == &spatial::kAvgPool) {
    const std::optional<Source> x = Source::activation(node.inputs[0]);
    return x && x->scales[0] == scale ? window_means(node, *x, result) : Tensor();
  }
  if (node.primitive == &ir::kSoftmax) return softmax_steps(node, result);
  if (node.op != Op::map) return {};
  if (const std::optional<Scaled> leaky = as_leaky_relu(reals)) return leaky_steps(*leaky, scale);
  if (const std::optional<FineSum> sum = FineSum::of(reals, 20))
    return sum->scale < scale ? rescaled(sum->steps, {sum->scale / scale}) : Tensor();
  const ir::ScalarOp* op = node.attributes.scalar;
  if (op == &ir::kMultiply) return product_steps(node, result);
  if (op == &ir::kWhere) return prelu_steps(node, result);
  return op->name == "divide" ? mean_steps(node, scale) : Tensor();
}

}  // namespace

Tensor steps_in_fixed_point(const Tensor& reals, const Grid& result) {
  if (const std::optional<Source> x = Source::of(reals)) return plain_steps(*x, result);
  const Tensor steps = kernel_steps(reals, result);
  return steps.defined() ? steps : tabulated_steps(reals, result);
}

}  // namespace croton::quantization
