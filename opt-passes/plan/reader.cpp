#include "plan/stages.hpp"

namespace croton::passes {

using namespace ir;

namespace {

/// Where a view's element lies in its input.
NestIndex index_below(const Node& view, const NestIndex& index) {
  const Shape& shape = view.inputs[0].shape();
  NestIndex below(shape.size());
  if (view.op == Op::permute) return picked(index, inverse_order(axes_of(view)));
  if (view.op == Op::broadcast) return picked(index, axes_of(view));
  if (view.op == Op::window) {
    const auto [axis, stride, dilation] = view.get<Sliding>();
    std::copy_n(index.begin(), shape.size(), below.begin());
    below[axis] = {};
    below[axis].add(index[axis], stride);
    below[axis].add(index.back(), dilation);
    return below;
  }
  std::size_t next = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (view.op == Op::slice) {
      below[axis].base = view.get<Spacing>().starts[axis];
      below[axis].add(index[axis], view.get<Spacing>().steps[axis]);
      continue;
    }
    // A reshape that only splits axes.
    const std::size_t first = next;
    for (Size covered = 1; covered != shape[axis];) covered = covered * view.types[0].shape[next++];
    below[axis] =
        Reader::dense_offset(part(view.types[0].shape, first, next), part(index, first, next));
  }
  return below;
}

}  // namespace

Offset place_of(const Tensor& view) {
  NestIndex index;
  for (const int axis : axis_range(view.ndim())) index.push_back(Offset::of_axis(axis));
  const Tensor* source = &view;
  for (; is_view(op_of(*source)) && !merges_axes(node_of(*source));
       source = node_of(*source).inputs.data())
    index = index_below(node_of(*source), index);
  return Reader::dense_offset(source->shape(), index);
}

Shape strides_of(const Tensor& view) {
  Shape strides = place_of(view).strides;
  strides.resize(view.ndim());
  return strides;
}

NestIndex Reader::loop_index(const Shape& shape) {
  NestIndex index;
  int axis = 0;
  for (const Size& size : shape) index.push_back(size == 1 ? Offset() : Offset::of_axis(axis++));
  return index;
}

NestIndex Reader::index_of_axes(const Shape& shape) {
  NestIndex index;
  for (const Size& size : shape)
    index.push_back(size == 1 ? Offset() : Offset::of_axis(static_cast<int>(index.size())));
  return index;
}

Offset Reader::dense_offset(const Shape& shape, const NestIndex& index) {
  Offset offset;
  Size stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; stride = stride * shape[axis])
    offset.add(index[axis], stride);
  return offset;
}

ExprId Reader::read(const Tensor& tensor, const NestIndex& index) {
  Memo memo;
  return read(tensor, index, memo);
}

ExprId Reader::read(const Tensor& tensor, const NestIndex& index, Memo& memo) {
  if (const ExprId* known = memo.find(tensor)) return *known;
  const Node& node = node_of(tensor);
  const DType dtype = tensor.dtype();
  ExprId result = -1;
  if (const BufferId* buffer = stored.find(tensor)) {
    result = exprs_.intern({.kind = Expr::Kind::load,
                            .dtype = dtype,
                            .offset = dense_offset(tensor.shape(), index),
                            .buffer = *buffer});
  } else if (node.op == Op::constant) {
    result = exprs_.intern({.dtype = dtype, .value = runtime::load(array_of(node), 0)});
  } else if (node.op == Op::size || node.op == Op::iota) {
    const auto number = [&](const Offset& plain) {
      return exprs_.intern({.kind = Expr::Kind::index, .dtype = int64, .offset = plain});
    };
    const Offset offset = node.op == Op::iota ? index[0] : Offset{node.get<OneSize>().size};
    result = number({offset.base, offset.strides});
    // An index expression is affine in the loops, so what a gather looked up is added to it.
    for (const auto& [lookup, stride] : offset.lookups) {
      const ExprId term =
          stride == 1 ? lookup : apply(kMultiply, {lookup, number({stride})}, int64);
      result = apply(kAdd, {result, term}, int64);
    }
  } else if (node.op == Op::map) {
    std::vector<ExprId> operands;
    for (const Tensor& input : node.inputs) operands.push_back(read(input, index, memo));
    const OriginScope scope(node.origin);
    result = apply(*node.attributes.scalar, std::move(operands), dtype);
  } else if (node.op == Op::gather) {
    const std::size_t rank = node.inputs[1].shape().size();
    NestIndex places;
    for (const Tensor& picks : part(node.inputs, 1))
      places.push_back(read_index(picks, part(index, 0, rank)));
    result = read(node.inputs[0], joined(places, part(index, rank)));
  } else {
    const Tensor* source = &tensor;
    NestIndex below = index;
    for (; is_view(op_of(*source)) && !stored.contains(*source);
         source = node_of(*source).inputs.data()) {
      below = index_below(node_of(*source), below);
    }
    result = read(*source, below);
  }
  return memo[tensor] = result;
}

Offset Reader::read_index(const Tensor& tensor, const NestIndex& index) {
  const ExprId value = read(tensor, index);
  return as_index(value).value_or(Offset{.lookups = {{value, 1}}});
}

std::optional<Offset> Reader::as_index(ExprId id) const {
  const Expr& expr = exprs_[id];
  // Far from overflowing, which index arithmetic must not.
  constexpr std::int64_t kLargestFactor = 1 << 20;
  if (expr.kind == Expr::Kind::index) return expr.offset;
  const bool small = expr.value.integer > -kLargestFactor && expr.value.integer < kLargestFactor;
  if (expr.kind == Expr::Kind::constant && expr.dtype == int64 && small)
    return Offset{expr.value.integer};
  return std::nullopt;
}

ExprId Reader::apply(const ScalarOp& op, std::vector<ExprId> operands, DType dtype) {
  if (dtype == int64 && (&op == &kAdd || &op == &kSubtract || &op == &kMultiply)) {
    const std::optional<Offset> a = as_index(operands[0]);
    const std::optional<Offset> b = as_index(operands[1]);
    const auto is_number = [](const Offset& offset) { return offset == Offset{offset.base}; };
    const auto is_small = [](const Offset& offset) {
      return std::ranges::all_of(joined(offset.strides, {offset.base}), [](const Size& size) {
        return std::abs(estimate(size)) < (1 << 20);
      });
    };
    if (a && b && is_small(*a) && is_small(*b) &&
        (&op != &kMultiply || is_number(*a) || is_number(*b))) {
      Offset sum;
      if (&op == &kMultiply) {
        sum.add(is_number(*b) ? *a : *b, is_number(*b) ? b->base : a->base);
      } else {
        sum = *a;
        sum.add(*b, &op == &kAdd ? 1 : -1);
      }
      return exprs_.intern({.kind = Expr::Kind::index, .dtype = int64, .offset = sum});
    }
  }
  return exprs_.intern({.kind = Expr::Kind::apply,
                        .dtype = dtype,
                        .op = &op,
                        .operands = std::move(operands),
                        .origin = current_origin()});
}

}  // namespace croton::passes
