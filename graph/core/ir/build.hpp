#pragma once

// Builders of core nodes. They trust their caller: types and shapes must already agree, and axes
// be in range and not negative. ir/coerce.hpp gets users' arguments into that state.

#include "scalar/scalar_op.hpp"

namespace croton::ir {

// Leaves.

Tensor placeholder(Type type, std::string name = "");
/// Shares the array's elements, which must never change.
Tensor constant_node(Array value);
Tensor literal(runtime::Number value, DType dtype);
Tensor filled(const Type& type, double value);
inline Tensor zeros_of(const Type& type) { return filled(type, 0); }
/// The value, if the tensor is a one-element constant or a view of one.
std::optional<runtime::Number> uniform_value(const Tensor& x);
/// Whether uniform_value gives `value`.
bool is_filled_with(const Tensor& x, double value);
/// An int64 scalar.
Tensor size_value(const Size& size);
/// int64 values of this shape that count from 0 along `axis`.
Tensor iota(const Shape& shape, int axis = 0);
/// A uint64 scalar that differs between the steps of every loop, and the items of every vmap, whose
/// callable made it. Random draws depend on it.
Tensor salt();

// Arithmetic.

Tensor map(const ScalarOp& op, Tensors operands);
Tensor cast(const Tensor& x, DType dtype);
/// Drops `axes`, which are sorted. `op` is kAdd, kMultiply, kMaximum or kMinimum.
Tensor reduce(const ScalarOp& op, const Tensor& x, std::vector<int> axes);
/// The reverse of a reduction's change of shape: repeats `x` along `axes` of `shape`.
Tensor spread(const Tensor& x, const Shape& shape, const std::vector<int>& axes);

/// One label per axis, as in einsum. Each stands in two or three of the lists, once in each.
struct Labels {
  std::vector<int> a;
  std::vector<int> b;
  std::vector<int> result;
};
Tensor contract(const Tensor& a, const Tensor& b, const Labels& labels,
                const ScalarOp& product = kMultiply);
Labels labels_of(const Node& contraction);
/// The number of products that it sums, over all of its result.
Size terms_of(const Node& contraction);
/// The same sum as a product of broadcasts, and a reduction.
Tensor contract_by_reduction(const Node& contraction);
/// The product that keeps a cotangent's hard zeros: kChain or kMaskedChain.
const ScalarOp& chain_product(Zeros zeros);

// Views, which cost no copy.

Tensor reshape(const Tensor& x, Shape shape);
/// Result axis i is axis `axes[i]` of `x`.
Tensor permute(const Tensor& x, std::vector<int> axes);
Tensor move_axis(const Tensor& x, int from, int to);
/// Axis i of `x` becomes axis `axes[i]` of the result, which are sorted. The others repeat.
Tensor broadcast(const Tensor& x, Shape shape, std::vector<int> axes = {});

/// The elements at `starts + steps * index`, for every index of `shape`. Steps may be negative.
struct Region {
  std::vector<Size> starts;
  std::vector<std::int64_t> steps;
  Shape shape;

  /// The same for every item of a batch.
  Region batched(const Size& size) const;

  static Region whole(const Shape& shape);
  /// `count` elements of one axis, and all of the others.
  static Region along(const Shape& shape, int axis, Size start, Size count, std::int64_t step = 1);
};
Tensor slice(const Tensor& x, Region region);
/// The region of a slice or an insert.
Region region_of(const Node& node);

struct Window {
  int axis = 0;
  Size count;
  Size length;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
};
/// `count` windows take the place of the axis, and a new last axis runs within each.
Tensor window(const Tensor& x, const Window& window);
Window window_of(const Node& node);

// Assembling and indexing. `combine` is null to overwrite, or kAdd, kMaximum or kMinimum.

/// `base` with `values` combined into a region of their shape. Only null and kAdd combine here.
Tensor insert(const Tensor& base, const Tensor& values, Region region,
              const ScalarOp* combine = nullptr);
Tensor concatenate(const Tensors& parts, int axis);
/// Users' indices of any integer type, as int64 from 0. Raises IndexError at run time.
Tensor checked_index(const Tensor& index, const Size& length);
/// `indices` are int64, in range and of one shape S. They pick along the leading axes of `x`, so
/// the result has shape S followed by the remaining axes. An iota among them costs nothing.
Tensor gather(const Tensor& x, const Tensors& indices);
/// `base` with `values`, shaped as gather would give, combined in at `indices` in row-major order.
Tensor scatter(const Tensor& base, const Tensor& values, const Tensors& indices,
               const ScalarOp* combine = nullptr);
/// For each of the indices, the number of the last one that picks the same place in `shape`. Its
/// cost does not depend on that shape.
Tensor last_at_same_place(const Shape& shape, const Tensors& indices);
/// `gather(scatter(zeros, values, indices, &kAdd), indices)`, likewise if the values are few.
Tensor totals_by_place(const Shape& shape, const Tensor& values, const Tensors& indices);

// Effects. One counts only once a result has been placed `after` it.

/// `x`, as a node of its own that depends on `effects`. Undefined effects are left out.
Tensor after(const Tensor& x, const Tensors& effects);
/// The same, under a shape that the effects make equal to x's.
Tensor after(const Tensor& x, const Tensors& effects, Shape shape);

/// `x`, as a node of its own to differentiate for. No rule looks at what lies below it.
Tensor variable(const Tensor& x);

/// `results`, made to depend on `sources` without needing their values. So a derivative keeps the
/// effects of its function, and is connected to the same variables even where it is constant.
Tensors placed_after(const Tensors& sources, Tensors results);

/// Undefined if the relation provably holds, and a ShapeError now if it provably does not.
/// Otherwise it is checked at run time. The error adds both values to `message`.
Tensor require(const Size& a, Relation relation, const Size& b, const std::string& message);
/// Raises Error at run time unless the bool scalar is true.
Tensor check(const Tensor& condition, std::string message);
/// Writes the label and the values to the standard error, at run time.
Tensor print(const Tensor& x, std::string label);
/// A size that depends on data: the value of an int64 scalar, which must lie in [0, bound].
Size measure(const Tensor& count, const Size& bound);
/// The same with no bound. A negative value raises ShapeError at run time.
Size measure_in(const Tensor& count, const Size& room = fresh_room());
/// The int64 scalar, of any sign, if the size is one that `measure_in` gave. Else undefined.
Tensor count_behind(const Size& size);
/// A measured size has outgrown its room, so the call must be made again.
struct Shortage : Error {
  Shortage(Symbol room, std::int64_t needed)
      : Error("a size has outgrown its room"), room(std::move(room)), needed(needed) {}

  /// What to try after a room of `tried`. A size that creeps up makes few calls fail.
  std::int64_t enough_after(std::int64_t tried) const {
    return std::max(needed, tried + tried / 2);
  }

  Symbol room;
  std::int64_t needed;
};
/// Null if the measure's bound is no room.
const Symbol* room_of(const Node& measure);
/// The error of a node that failed at run time, from the two values that it reported.
[[noreturn]] void raise_failure(const Node& node, std::int64_t first, std::int64_t second);
constexpr bool can_fail(Op op) {
  return op == Op::checked_index || op == Op::require || op == Op::check || op == Op::measure ||
         op == Op::callback;
}
/// Makes any function that depends on the effect update `target`, unless the user lists it.
/// control/updates.hpp says how several combine.
Tensor default_update(const Tensor& target, const Tensor& value);
/// A shared value as the updates written so far leave it. Any other tensor is itself.
Tensor as_updated(const Tensor& x);
/// A shared value as it is when the function is called, even for a node that is made later.
Tensor as_at_start(const Tensor& shared);
/// A random stream is no ordered state: it advances once in a call, however many draws there are.
bool is_random_state(const Tensor& shared);

/// 0, 1, ..., end - 1, or from `begin`.
std::vector<int> axis_range(int end);
std::vector<int> axis_range(int begin, int end);
/// The axes below `rank` that are not among `axes`.
std::vector<int> other_axes(const std::vector<int>& axes, int rank);
/// The order that undoes `order`.
std::vector<int> inverse_order(const std::vector<int>& order);
/// Where each of `labels` stands in `all`.
std::vector<int> positions_in(const std::vector<int>& all, const std::vector<int>& labels);
/// Axis 0, then each of `axes` plus 1.
std::vector<int> with_batch_axis(std::vector<int> axes);

}  // namespace croton::ir
