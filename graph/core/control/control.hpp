#pragma once

// Builders of loops and branches. A callable runs once; the nodes that it makes become the body,
// and the older ones that it uses become inputs.

#include "croton/derivatives.hpp"
#include "ir/primitive.hpp"

namespace croton::ir {

/// A larger constant is data that is handed to the code, not a part of it.
constexpr std::int64_t kLargestInlineConstant = 512;

struct Closure {
  /// Each takes the parameters, then the captured values.
  std::vector<Graph> bodies;
  Tensors captured;
};

/// Closes each list of outputs over the nodes made before `first_serial`. In a branch, size
/// requirements stay inside, to be checked only if it is taken. Elsewhere, the sizes of results are
/// measured outside, and must not vary with the parameters.
Closure close_bodies(const Tensors& parameters, const std::vector<Tensors>& outputs,
                     std::uint64_t first_serial, bool is_branch);

/// `outputs`, with every salt made since `first_serial` mixed with the int64 scalar `step`.
Tensors salted(const Tensors& outputs, std::uint64_t first_serial, const Tensor& step);

/// Whether the size is measured on something that depends on a body's parameters.
bool varies_with(const Size& size, const Tensors& parameters);

Tensors placeholders(const std::vector<Type>& types);

/// The decomposition of a node that only gives its first inputs another derivative.
inline Tensors passed_on(const Tensors& inputs, const Attributes& attributes) {
  return part(inputs, 0, attributes.typed.get<Passing>().count);
}

/// Runs the user's code, whose operations and errors have lines of their own.
template <class Callable, class... Arguments>
auto call_user(const Callable& callable, const Arguments&... arguments) {
  const OriginScope outside_any_call;
  return callable(arguments...);
}

/// Runs a user's rule on `count` cotangents, as many outputs, and then the inputs.
Tensors checked_rule(const GradientRule& backward, const Tensors& parameters, std::size_t count);

inline const Loop& loop_of(const Node& scan) { return scan.get<Loop>(); }
Tensors scan_node(const Loop& loop, Graph body, Tensors inputs);

/// `step` maps carries and rows to carries of the same types, followed by outputs.
Tensors scan_nodes(const TensorFunction& step, const Tensors& init, const Tensors& xs,
                   const Size& length, bool reverse = false);

/// Extends `flags`, one per input of a loop's body, to the carries that flagged inputs reach.
std::vector<bool> spread_to_carries(const Graph& body, int carries, std::vector<bool> flags);

Tensors reverse_scan(Reverse& reverse);
Tensors reverse_while(Reverse& reverse);

/// `results`, made to depend on the body's own assertions and requirements.
Tensors placed_after_checks(const Graph& body, const Tensors& results);

/// Both callables take, before the carries, the number of steps done. So do the results.
Tensors while_nodes(const TensorFunction& test, const TensorFunction& step, const Tensors& init);

/// The branches must give the same types.
Tensors cond_nodes(const Tensor& test, const std::function<std::vector<Tensors>()>& branches);

}  // namespace croton::ir
