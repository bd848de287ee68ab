#include "croton/reductions.hpp"

#include "croton/activations.hpp"
#include "croton/derivatives.hpp"
#include "croton/elementwise.hpp"
#include "croton/manipulation.hpp"
#include "functions/arguments.hpp"
#include "functions/moments.hpp"
#include "primitives/core.hpp"

namespace croton {

using namespace functions;

namespace {

/// The axes that a call reduces, and whether it keeps them.
struct Reduction {
  std::vector<int> axes;
  bool keepdims;

  template <class Options>
  Reduction(const Tensor& x, const Options& options)
      : axes(sorted_axes(options.axis, x.ndim())), keepdims(options.keepdims) {}

  Tensor shaped(const Tensor& reduced) const {
    return keepdims ? expand_dims(reduced, axes) : reduced;
  }
  Tensor operator()(const ir::ScalarOp& op, const Tensor& x) const {
    return shaped(ir::reduce(op, x, axes));
  }
  Size count(const Tensor& x) const { return ir::product(ir::picked(x.shape(), axes)); }
};

DType total_type(DType dtype) {
  if (is_inexact(dtype)) return dtype;
  return is_unsigned(dtype) ? uint64 : int64;
}

Tensor total(const char* name, const ir::ScalarOp& op, const Operand& x,
             const SumOptions& options) {
  const ir::PublicCall call(name, x.site());
  return Reduction(x, options)(op, ir::convert(x, options.dtype.value_or(total_type(x.dtype()))));
}

Tensor nonempty_along(const Tensor& x, const std::vector<int>& axes) {
  Tensors effects;
  for (const int axis : axes) {
    effects.push_back(require_at_most(
        1, x.shape(axis), fmt::format("axis {} of {} must not be empty", axis, ir::describe(x))));
  }
  return guarded(x, effects);
}

Tensor extreme(const char* name, const ir::ScalarOp& op, const Operand& x,
               const ReduceOptions& options) {
  const ir::PublicCall call(name, x.site());
  const Reduction reduction(x, options);
  return reduction(op, nonempty_along(x, reduction.axes));
}

Tensor first_extreme(const ir::ScalarOp& op, const Tensor& x, int axis) {
  Tensor wins =
      x == expand_dims(ir::reduce(op, nonempty_along(x, {axis}), {axis}), std::vector{axis});
  if (is_floating(x.dtype())) wins = wins | isnan(x);
  return ir::reduce(ir::kMinimum, where(wins, ir::iota(x.shape(), axis), x.shape(axis) - 1),
                    {axis});
}

/// A long vector has left the cache before its extreme is known, so only the block that holds the
/// extreme is read again. The last block overlaps the one before.
Tensor first_extreme_by_blocks(const ir::ScalarOp& op, const Tensor& x) {
  constexpr std::int64_t kBlock = 1024;
  const auto extremes = [&](const Size& start, const Size& blocks, const Size& length) {
    const Tensor part = ir::slice(x, ir::Region::along(x.shape(), 0, start, blocks * length));
    return ir::reduce(op, ir::reshape(part, {blocks, length}), {1});
  };
  const Size length = minimum(x.size(), kBlock);
  const Size last = x.size() - length;
  const Tensor of_blocks =
      ir::concatenate({extremes(0, x.size() / kBlock, kBlock), extremes(last, 1, length)}, 0);
  const Tensor start = minimum(first_extreme(op, of_blocks, 0) * kBlock, Operand(last));
  return start + first_extreme(op, ir::gather(x, {start + ir::iota({length})}), 0);
}

Tensor position_of_extreme(const char* name, const ir::ScalarOp& op, const Operand& x,
                           ArgExtremeOptions options) {
  constexpr std::int64_t kLong = 1 << 17;
  const ir::PublicCall call(name, x.site());
  const Tensor values = options.axis ? Tensor(x) : ravel(x);
  const int axis = ir::normal_axis(options.axis.value_or(0), values.ndim());
  // Both passes over bools stop at the first that decides.
  const bool goes_by_blocks = values.ndim() == 1 && x.dtype() != bool_ &&
                              !ir::provably_nonnegative(kLong - 1 - values.size());
  Tensor first = goes_by_blocks ? first_extreme_by_blocks(op, nonempty_along(values, {0}))
                                : first_extreme(op, values, axis);
  if (!options.keepdims) return first;
  return expand_dims(first, options.axis ? std::vector{axis} : ir::axis_range(x.ndim()));
}

Tensor without_nan(const Tensor& x) { return is_inexact(x.dtype()) ? where(isnan(x), 0, x) : x; }

/// `x` in a type in which its sum does not overflow before it is divided.
Tensor for_averaging(const Tensor& x) {
  return ir::convert(x, ir::working_type(ir::quotient_type(x.dtype())));
}

/// Of `x * factor`, if that is defined.
Tensor variance(const Tensor& x, const VarianceOptions& options, const Tensor& factor = {}) {
  const Reduction reduction(x, options);
  const Tensor values = for_averaging(x);
  const ReduceOptions over{.axis = reduction.axes, .keepdims = true};
  // The second mean is the rounding error of the first, without which a constant would vary.
  Tensor distance = values - stop_gradient(mean(values, over));
  if (factor.defined()) distance = distance * factor;
  const Tensor centred = distance - mean(distance, over);
  const Tensor squares = reduction(ir::kAdd, centred * centred);
  if (options.correction == 0) return squares / reduction.count(x);
  const Tensor count = ir::convert(ir::size_value(reduction.count(x)), values.dtype());
  return squares / maximum(count - options.correction, 0);
}

/// The weights under x's shape.
Tensor spread_weights(const Tensor& weights, const Tensor& x, const Axes& axis) {
  const std::string message =
      fmt::format("cannot weight {} with {}", ir::describe(x), ir::describe(weights));
  if (weights.ndim() == x.ndim()) return ir::conform(weights, x.shape(), message);
  const std::vector<int> axes = listed_axes(axis, x.ndim());
  const Tensor along = ir::conform(weights, ir::picked(x.shape(), axes), message);
  const Tensor leading = expand_dims(along, ir::axis_range(along.ndim(), x.ndim()));
  return ir::stretch(moveaxis(leading, ir::axis_range(along.ndim()), axes), x.shape());
}

}  // namespace

Tensor sum(const Operand& x, const SumOptions& options) {
  return total("sum", ir::kAdd, x, options);
}
Tensor prod(const Operand& x, const SumOptions& options) {
  return total("prod", ir::kMultiply, x, options);
}

Tensor nansum(const Operand& x, const SumOptions& options) {
  const ir::PublicCall call("nansum", x.site());
  return sum(without_nan(x), options);
}

Tensor trace(const Operand& x, DiagonalOptions options) {
  const ir::PublicCall call("trace", x.site());
  return sum(diagonal(x, options), {.axis = -1});
}

Tensor max(const Operand& x, const ReduceOptions& options) {
  return extreme("max", ir::kMaximum, x, options);
}
Tensor min(const Operand& x, const ReduceOptions& options) {
  return extreme("min", ir::kMinimum, x, options);
}
Tensor argmax(const Operand& x, ArgExtremeOptions options) {
  return position_of_extreme("argmax", ir::kMaximum, x, options);
}
Tensor argmin(const Operand& x, ArgExtremeOptions options) {
  return position_of_extreme("argmin", ir::kMinimum, x, options);
}

Tensor all(const Operand& x, const ReduceOptions& options) {
  const ir::PublicCall call("all", x.site());
  return Reduction(x, options)(ir::kMinimum, ir::cast(x, bool_));
}

Tensor any(const Operand& x, const ReduceOptions& options) {
  const ir::PublicCall call("any", x.site());
  return Reduction(x, options)(ir::kMaximum, ir::cast(x, bool_));
}

Tensor count_nonzero(const Operand& x, const ReduceOptions& options) {
  const ir::PublicCall call("count_nonzero", x.site());
  return Reduction(x, options)(ir::kAdd, ir::cast(ir::cast(x, bool_), int64));
}

Tensor mean(const Operand& x, const ReduceOptions& options) {
  const ir::PublicCall call("mean", x.site());
  const Reduction reduction(x, options);
  return ir::cast(reduction(ir::kAdd, for_averaging(x)) / reduction.count(x),
                  ir::quotient_type(x.dtype()));
}

Tensor nanmean(const Operand& x, const ReduceOptions& options) {
  const ir::PublicCall call("nanmean", x.site());
  const Tensor sums = Reduction(x, options)(ir::kAdd, for_averaging(without_nan(x)));
  return ir::cast(sums / count_nonzero(~isnan(x), options), ir::quotient_type(x.dtype()));
}

Tensor average(const Operand& x, const AverageOptions& options) {
  const ir::PublicCall call("average", x.site());
  if (!options.weights) return mean(x, {.axis = options.axis, .keepdims = options.keepdims});
  const Reduction reduction(x, options);
  const DType dtype = ir::quotient_type(ir::common_type({x, *options.weights}));
  const Tensor weights =
      spread_weights(ir::convert(*options.weights, ir::working_type(dtype)), x, options.axis);
  return ir::cast(reduction(ir::kAdd, weights * x) / reduction(ir::kAdd, weights), dtype);
}

Tensor var(const Operand& x, const VarianceOptions& options) {
  const ir::PublicCall call("var", x.site());
  if (is_complex(x.dtype())) return var(real(x), options) + var(imag(x), options);
  return ir::cast(variance(x, options), ir::quotient_type(x.dtype()));
}

Tensor std(const Operand& x, const VarianceOptions& options) {
  const ir::PublicCall call("std", x.site());
  if (is_complex(x.dtype())) return hypot(std(real(x), options), std(imag(x), options));
  const Tensor factor = shrinking(for_averaging(x), Reduction(x, options).axes);
  const Tensor shrunk = sqrt(variance(x, options, factor));
  return ir::cast(shrunk / ir::reshape(factor, shrunk.shape()), ir::quotient_type(x.dtype()));
}

Tensor logsumexp(const Operand& x, const ReduceOptions& options) {
  const ir::PublicCall call("logsumexp", x.site());
  const Reduction reduction(x, options);
  const DType dtype = ir::quotient_type(x.dtype());
  const Tensor values = ir::convert(x, ir::working_type(dtype));
  const Tensor result =
      ir::make_composite(ir::kLogSumExp, {values}, {ir::AxisList{reduction.axes}})[0];
  return reduction.shaped(ir::cast(result, dtype));
}

}  // namespace croton
