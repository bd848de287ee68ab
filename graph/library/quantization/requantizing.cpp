// Quantises what was dequantised, without the reals between.
//
//   before:  quantize(relu(dequantize(sums, s)), t, zero)
//   after:   uint8(clip(rint(float32(sums) * (s / t)) + zero, zero, 255))

#include <cmath>

#include "croton/elementwise.hpp"
#include "croton/operators.hpp"
#include "croton/type_info.hpp"
#include "quantization/in_integers.hpp"
#include "spatial/sliding.hpp"

namespace croton::quantization {
namespace {

using ir::Op;

/// The integers that a result may have.
struct Range {
  double low = 0;
  double high = 0;
};

class Requantizer {
 public:
  explicit Requantizer(Grid grid)
      : grid_(std::move(grid)),
        scale_(numbers_in(grid_.scale)[0]),
        zero_(numbers_in(grid_.zero)[0]),
        shift_(grid_.zero.dtype() == int8 ? 128 : 0),
        dtype_(shift_ != 0 ? uint8 : grid_.zero.dtype()),
        whole_{static_cast<double>(iinfo(grid_.zero.dtype()).min),
               static_cast<double>(iinfo(grid_.zero.dtype()).max)} {}

  Tensor operator()(const Tensor& reals) const {
    const Tensor made = quantized(reals, whole_, 16);
    return shift_ != 0 ? with_other_sign(made) : made;
  }

 private:
  /// Clips become bounds, and views wait until there are integers.
  Tensor quantized(const Tensor& reals, Range range, int depth) const {
    const ir::Node& node = ir::node_of(reals);
    const ir::ScalarOp* op = node.op == Op::map ? node.attributes.scalar : nullptr;
    if (depth-- == 0) return computed(reals, range);
    if (node.op == Op::reshape || node.op == Op::permute || node.op == Op::after)
      return applied_to(node, quantized(node.inputs[0], range, depth));
    if (node.op == Op::concatenate) {
      Tensors parts;
      for (const Tensor& part : node.inputs) parts.push_back(quantized(part, range, depth / 4));
      return ir::concatenate(parts, node.get<ir::OneAxis>().axis);
    }
    if (op != nullptr && op->name == "relu")
      return quantized(node.inputs[0], {step_within(0, range), range.high}, depth);
    for (int i = 0; (op == &ir::kMaximum || op == &ir::kMinimum) && i < 2; ++i) {
      const std::vector<double> limit = numbers_in(node.inputs[i]);
      if (limit.size() != 1 || std::isnan(limit[0])) continue;
      (op == &ir::kMaximum ? range.low : range.high) = step_within(limit[0], range);
      return quantized(node.inputs[1 - i], range, depth);
    }
    return computed(reals, range);
  }

  double step_within(double real, const Range& range) const {
    const float steps = static_cast<float>(real) / static_cast<float>(scale_);
    const double whole = grid_.rounding == Rounding::onnx ? std::rint(steps) : std::round(steps);
    return std::clamp(whole + zero_, range.low, range.high);
  }

  Tensor computed(const Tensor& reals, const Range& range) const {
    const Grid made = Grid::of({scale_}, {zero_ + shift_}, dtype_, -1, grid_.rounding);
    const std::optional<Dequantized> x = Dequantized::of(reals);
    if (x && x->grid.equals(made)) return clipped(x->integers, range);
    if (x && x->grid.equals(grid_)) return clipped(with_other_sign(x->integers), range);
    const Tensor steps = grid_.rounding == Rounding::tflite ? steps_in_fixed_point(reals, grid_)
                                                            : steps_of_sums(reals);
    if (!steps.defined()) return clipped(made.quantize(with_integer_means(reals)), range);
    if (steps.dtype() == float32) return ir::cast(clipped(steps + (zero_ + shift_), range), dtype_);
    const auto bound = [](double value) { return static_cast<std::int64_t>(value); };
    return ir::cast(
        clip(steps + bound(zero_ + shift_), bound(range.low + shift_), bound(range.high + shift_)),
        dtype_);
  }

  /// For values that go no further than the type does.
  Tensor clipped(Tensor x, const Range& range) const {
    if (range.low > whole_.low) x = maximum(x, ir::filled(ir::type_of(x), range.low + shift_));
    if (range.high < whole_.high) x = minimum(x, ir::filled(ir::type_of(x), range.high + shift_));
    return x;
  }

  /// A product's sums, or a sum of two dequantised terms. Each takes one multiplication, as in the
  /// integer operators of ONNX's runtimes.
  Tensor steps_of_sums(const Tensor& reals) const {
    const ir::Node& node = ir::node_of(reals);
    if (node.op == Op::map && node.attributes.scalar == &ir::kAdd) {
      const Tensor first = in_steps(node.inputs[0]);
      const Tensor second = in_steps(node.inputs[1]);
      return first.defined() && second.defined() ? rint(first + second) : Tensor();
    }
    const std::optional<Dequantized> sums = Dequantized::of(reals);
    const Tensor steps = sums && sums->integers.dtype() == int32 ? in_steps(reals) : Tensor();
    return steps.defined() ? rint(steps) : Tensor();
  }

  Tensor in_steps(const Tensor& reals) const {
    const std::optional<Dequantized> x = Dequantized::of(reals);
    std::vector<double> factors = x ? numbers_in(x->grid.scale) : std::vector<double>();
    for (double& factor : factors) factor = static_cast<float>(factor) / static_cast<float>(scale_);
    if (factors.empty() ||
        !std::ranges::all_of(factors, [](double each) { return std::abs(each) < 1e20; }))
      return {};
    return ir::cast(x->grid.centred(x->integers), float32) *
           x->grid.spread(constant_of(factors, float32), reals.shape());
  }

  static Tensor with_integer_means(const Tensor& reals) {
    const ir::Node& node = ir::node_of(reals);
    const auto x =
        node.primitive == &spatial::kAvgPool ? Dequantized::of(node.inputs[0]) : std::nullopt;
    if (!x || !x->is_narrow() || x->grid.axis >= 0) return reals;
    const auto [slides, counts_padding] = spatial::pooling_of(node);
    return ir::cast(centred_window_sums(node, *x), float32) * x->grid.scale /
           ir::cast(spatial::window_counts(slides, counts_padding), float32);
  }

  Grid grid_;
  double scale_;
  double zero_;
  /// What is added to the integers, so that they are made as `dtype_`.
  double shift_;
  DType dtype_;
  Range whole_;
};

}  // namespace

Tensor centred_window_sums(const ir::Node& pool, const Dequantized& x) {
  const spatial::Slides slides = spatial::pooling_of(pool).slides;
  return spatial::window_sums(x.integers, slides, int32) -
         ir::cast(x.grid.zero, int32) * ir::cast(spatial::window_counts(slides, false), int32);
}

Tensor requantized(const ir::Node& node) {
  const Grid grid = Grid::of(node);
  const std::vector<double> scale = numbers_in(grid.scale);
  const std::vector<double> zero = numbers_in(grid.zero);
  if (scale.size() != 1 || zero.size() != 1 || !std::isnormal(scale[0]) || scale[0] < 0 ||
      grid.zero.dtype() == int32)
    return {};
  return Requantizer(Grid::of(scale, zero, grid.zero.dtype(), -1, grid.rounding))(node.inputs[0]);
}

}  // namespace croton::quantization
