// Choosing among given items.

#include "croton/derivatives.hpp"
#include "croton/elementwise.hpp"
#include "croton/manipulation.hpp"
#include "croton/ordering.hpp"
#include "croton/reductions.hpp"
#include "functions/arguments.hpp"
#include "ordering/swaps.hpp"
#include "random/state.hpp"

namespace croton::random {
namespace {

Tensor checked_weights(const Tensor& p, const Size& items, const Size& fewest_positive) {
  const Tensor weights = ir::conform(ir::convert(stop_gradient(p), float64), {items},
                                     "p must have one weight for each item");
  return ir::after(weights, {ir::check(all(weights >= 0) & isfinite(sum(weights)),
                                       "the weights in p must be finite and not negative"),
                             ir::check(count_nonzero(weights) >= fewest_positive,
                                       "too few weights in p are positive")});
}

Tensor with_replacement(const Noise& noise, const Size& items, const std::optional<Operand>& p) {
  const Size fewest = minimum(ir::product(noise.shape()), 1);
  if (!p) {
    const Tensor enough =
        functions::require_at_most(fewest, items, "there is nothing to choose from");
    return sample_integers(noise, constant(0, int64),
                           functions::guarded(ir::size_value(items), {enough}), int64);
  }
  const Tensor totals = cumsum(checked_weights(*p, items, fewest));
  const Tensor whole = ir::reduce(ir::kMaximum, totals, {0});
  return searchsorted(totals, whole * noise.uniform(float64), {.side = "right"});
}

/// The first steps of Fisher and Yates's shuffle.
Tensor shuffled_prefix(const Noise& noise, const Tensor& items) {
  return routines::swapped_order(sample_integers(noise, ir::iota(noise.shape()), items, int64));
}

/// The items race, and each takes an exponential time at the rate of its weight. The order in which
/// they finish is that of choosing one at a time.
Tensor first_to_finish(const Noise& noise, const Tensor& weights, const Size& count) {
  return top_k(log(weights) - log(maximum(noise.exponential(float64), 0x1p-54)), count).indices;
}

}  // namespace

Tensor Stream::choice(const Operand& a, const ChoiceOptions& options) const {
  const ir::PublicCall call("choice", a.site());
  const std::optional<Size> given = functions::as_size(a);
  const Size items = given ? *given : a.shape(ir::normal_axis(options.axis, a.ndim()));
  const Shape shape = options.shape.value_or(Shape());
  const Size count = ir::product(shape);
  Tensor indices;
  if (options.replace) {
    indices = with_replacement(current()->draw(shape, {}), items, options.p);
  } else {
    const Tensors enough{
        functions::require_at_most(count, items, "cannot choose more items than there are")};
    const Noise noise = current()->draw(Shape{options.p ? items : count}, {});
    indices = reshape(
        options.p
            ? first_to_finish(noise,
                              checked_weights(functions::guarded(*options.p, enough), items, count),
                              count)
            : shuffled_prefix(noise, functions::guarded(ir::size_value(items), enough)),
        shape);
  }
  return given ? indices : take(a, indices, {.axis = options.axis});
}

}  // namespace croton::random
