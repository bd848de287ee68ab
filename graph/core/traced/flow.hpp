#pragma once

// Branches and loops for the definition of a traced routine, in which every tensor is a float64
// scalar or a mask. Each element takes its own way: a vector skips a branch that none of its lanes
// wants, and leaves a loop with its last lane. What a callback computes must leave it as a result.

#include <array>
#include <functional>

#include "croton/operators.hpp"
#include "ir/coerce.hpp"

namespace croton::traced {

template <std::size_t N>
using Values = std::array<Tensor, N>;

struct Loop {
  /// Every loop has a bound, so none can hang.
  int most_steps = 1;
  /// Where there is a first step. Undefined is everywhere.
  Tensor enters;
  /// Whether a sum that has not converged by the last step is NaN.
  bool must_converge = false;
};

/// A loop goes on while a term, or a derivative of one, still changes its sum, or `goes_on` holds.
/// With neither it takes all its steps.
struct Step {
  /// What to add to the first variables.
  Tensors terms;
  /// The new values of the others.
  Tensors next;
  Tensor goes_on;
};

/// The variables after a loop. `body` gets the step's number, from 1, and their present values.
Tensors run_loop(const Tensors& starts, const Loop& loop,
                 const std::function<Step(const Tensor&, const Tensors&)>& body);

/// The element of `table` for the innermost loop's present step.
Tensor entry_of(std::vector<double> table);

/// Tells a trace, if one is being made, that `value` is a function of `x` alone with this slope.
/// All derivatives then share that, instead of each going through every operation.
void note_slope(const Tensor& value, const Tensor& x, std::function<Tensor()> slope);

/// Gives the derivative of `value` for `x`, which counts if that is an argument of the routine.
void note_partial(const Tensor& value, const Tensor& x, const Tensor& partial);

template <std::size_t N>
Values<N> iterate(const std::array<Operand, N>& starts, const Loop& loop, const auto& body) {
  const auto as_array = [](const Tensors& list) {
    Values<N> values;
    std::ranges::copy(list, values.begin());
    return values;
  };
  return as_array(run_loop(
      {starts.begin(), starts.end()}, loop,
      [&](const Tensor& step, const Tensors& now) -> Step { return body(step, as_array(now)); }));
}

/// What `compute` gives where the mask holds, and `otherwise` elsewhere.
template <std::size_t N>
Values<N> when(const Tensor& mask, const auto& compute, const Values<N>& otherwise) {
  const auto starts = std::apply([](auto&... x) { return std::array{Operand(x)...}; }, otherwise);
  return iterate<N>(starts, {.enters = mask}, [&](const Tensor&, const Values<N>&) {
    const Values<N> results = compute();
    return Step{.next = {results.begin(), results.end()}};
  });
}

Tensor when(const Tensor& mask, const auto& compute, const Operand& otherwise) {
  return when(mask, [&] { return Values<1>{compute()}; }, Values<1>{otherwise})[0];
}

/// The same, with zeros elsewhere.
auto when(const Tensor& mask, const auto& compute) {
  decltype(compute()) zeros;
  if constexpr (std::is_same_v<decltype(zeros), Tensor>) {
    zeros = Operand(0.0);
  } else {
    zeros.fill(Operand(0.0));
  }
  return when(mask, compute, zeros);
}

/// Like `where`, but computes only the side that is chosen.
auto either(const Tensor& mask, const auto& if_true, const auto& if_false) {
  return when(mask, if_true, when(~mask, if_false));
}

}  // namespace croton::traced
