#include "functions/arguments.hpp"

namespace croton::functions {

Tensor guarded(const Tensor& x, const Tensors& effects) {
  return std::ranges::any_of(effects, &Tensor::defined) ? ir::after(x, effects) : x;
}

Tensor with_size(const Tensor& x, int axis, const Size& size, const std::string& message) {
  Shape shape = x.shape();
  shape[axis] = size;
  return ir::conform(x, shape, message);
}

void require_integers(const Tensor& x, const char* what) {
  if (!is_integer(x.dtype())) {
    ir::fail<DTypeError>("{} must have an integer type, not {}", what, ir::describe(x));
  }
}

void require_rank_at_least(const Tensor& x, int rank) {
  if (x.ndim() < rank) {
    ir::fail<ShapeError>("needs at least {} {}, but got {}", rank, rank == 1 ? "axis" : "axes",
                         ir::describe(x));
  }
}

std::vector<int> listed_axes(const Axes& axes, int rank) {
  const auto& list = axes.list();
  return list ? ir::normal_axes(*list, rank) : ir::axis_range(rank);
}

std::vector<int> sorted_axes(const Axes& axes, int rank) {
  std::vector<int> list = listed_axes(axes, rank);
  std::ranges::sort(list);
  return list;
}

Tensor as_elements_of(const Tensor& x, const Tensor& values) {
  if (is_floating(values.dtype()) && !is_inexact(x.dtype())) {
    ir::fail<DTypeError>("cannot write {} into {}: convert one of them with astype",
                         ir::describe(values), ir::describe(x));
  }
  return ir::convert(values, x.dtype());
}

Tensor fit(const Tensor& values, const Shape& shape) {
  Shape own = values.shape();
  while (own.size() > shape.size() && own[0] == 1) own.erase(own.begin());
  return ir::stretch(ir::reshape(values, own), shape);
}

std::optional<Size> as_size(const Tensor& x) {
  if (x.ndim() > 0 || !is_integer(x.dtype())) return std::nullopt;
  if (const auto number = ir::uniform_value(x)) return Size(number->integer);
  // A size that depends on data comes after its measure, which the Size itself remembers.
  const bool measured = ir::is_weak(x) && ir::op_of(x) == ir::Op::after;
  const ir::Node& node = ir::node_of(measured ? ir::node_of(x).inputs[0] : x);
  if (node.op == ir::Op::size) return node.get<ir::OneSize>().size;
  return std::nullopt;
}

std::optional<std::int64_t> constant_total(const Tensor& x) {
  const ir::Node* node = &ir::node_of(x);
  while (node->op == ir::Op::after || node->op == ir::Op::reshape)
    node = &ir::node_of(node->inputs[0]);
  if (node->op != ir::Op::constant || is_floating(x.dtype())) return std::nullopt;
  const Array& value = ir::array_of(*node);
  std::int64_t total = 0;
  for (std::int64_t i = 0; i < value.size(); ++i) {
    if (__builtin_add_overflow(total, runtime::load(value, i).integer, &total)) return std::nullopt;
  }
  return total;
}

Tensor index_axis(const Tensor& x, int axis, Subscript subscript) {
  std::vector<Subscript> subscripts(axis, Slice{});
  subscripts.push_back(std::move(subscript));
  return x[subscripts];
}

Tensor slice_axis(const Tensor& x, int axis, Size start, Size count, std::int64_t step) {
  return ir::slice(x, ir::Region::along(x.shape(), axis, std::move(start), std::move(count), step));
}

}  // namespace croton::functions
