// Operators that combine the elements along axes.

#include "operators/quantized.hpp"

namespace croton::onnx {
namespace {

using AxisList = std::vector<int>;

template <Tensor (*kReduce)(const Tensor&, const AxisList&)>
Values reduction(Call& call) {
  const Tensor x = call.wide(0);
  AxisList axes = fixed_axes(call, call.list("axes", 1).value_or(Shape()), x.ndim());
  if (!call.flag("noop_with_empty_axes") && axes.empty()) axes = ir::axis_range(x.ndim());
  std::ranges::sort(axes);
  const Tensor result = call.narrowed(kReduce(x, axes));
  return {call.flag("keepdims", true) ? expand_dims(result, axes) : result};
}

Tensor total(const Tensor& x, const AxisList& axes) { return sum(x, {.axis = axes}); }
Tensor product_of(const Tensor& x, const AxisList& axes) { return prod(x, {.axis = axes}); }
Tensor mean_of(const Tensor& x, const AxisList& axes) { return mean(x, {.axis = axes}); }
// Unlike max and min, these give an empty axis the identity.
Tensor largest(const Tensor& x, const AxisList& axes) { return ir::reduce(ir::kMaximum, x, axes); }
Tensor smallest(const Tensor& x, const AxisList& axes) { return ir::reduce(ir::kMinimum, x, axes); }
Tensor l1(const Tensor& x, const AxisList& axes) { return total(abs(x), axes); }
Tensor squares(const Tensor& x, const AxisList& axes) { return total(x * x, axes); }
Tensor l2(const Tensor& x, const AxisList& axes) { return linalg::vector_norm(x, {.axis = axes}); }
Tensor log_total(const Tensor& x, const AxisList& axes) { return log(total(x, axes)); }
Tensor log_sum_exp(const Tensor& x, const AxisList& axes) { return logsumexp(x, {.axis = axes}); }

template <Tensor (*kFirst)(const Operand&, ArgExtremeOptions)>
Values position(Call& call) {
  const Tensor x = call[0];
  const int axis = call.axis(0, x.ndim());
  const ArgExtremeOptions options{axis, call.flag("keepdims", true)};
  if (!call.flag("select_last_index")) return {kFirst(x, options)};
  return {(x.shape(axis) - 1) - kFirst(flip(x, {axis}), options)};
}

template <Tensor (*kRunning)(const Operand&, const CumulativeOptions&)>
Values running(Call& call) {
  const int axis = checked_axis(call.fixed_integer(1), call[0].ndim());
  const bool reverse = call.flag("reverse");
  const auto directed = [&](const Tensor& x) { return reverse ? flip(x, {axis}) : x; };
  const Tensor totals =
      kRunning(directed(call.wide(0)), {.axis = axis, .include_initial = call.flag("exclusive")});
  return {call.narrowed(directed(slice_axis(totals, axis, 0, call[0].shape(axis))))};
}

Values best(Call& call) {
  call.ignore({"sorted"});
  const int axis = call.axis(-1, call[0].ndim());
  const Size k = call.has_attribute("k")
                     ? Size(call.integer("k"))
                     : call.size(ir::cast(call.scalar(1), int64), call[0].shape(axis));
  const TopKResult found = top_k(call[0], k, {.axis = axis, .largest = call.flag("largest", true)});
  return {found.values, found.indices};
}

/// Before opset 13, the axis and all that follow it count as one.
AxisList softmax_axes(Call& call) {
  const int rank = call[0].ndim();
  if (call.opset() >= 13) return {call.axis(-1, rank)};
  return ir::axis_range(call.axis(1, rank), rank);
}

Values hardmax(Call& call) {
  const AxisList axes = softmax_axes(call);
  const Tensor x = call[0];
  const int axis = axes[0];
  Shape shape = ir::part(x.shape(), 0, axis);
  shape.push_back(ir::product(ir::picked(x.shape(), axes)));
  shape = ir::joined(shape, ir::part(x.shape(), axes.back() + 1));
  const Tensor first = argmax(ir::reshape(x, shape), {.axis = axis, .keepdims = true});
  return {ir::reshape(call.narrowed(ir::iota(shape, axis) == first), x.shape())};
}

Values general_product(Call& call) {
  const Tensor a = call.opset() < 29 ? call.with_rank(0, 2) : call.with_rank_at_least(0, 1);
  const Tensor b = call.with_rank(1, 2);
  const int summed = std::max(a.ndim() - (call.flag("transA") ? 2 : 1), 0);
  Tensor result = tensordot(a, b, {summed}, {call.flag("transB") ? 1 : 0});
  const auto scaled = [&](const Tensor& x, const char* name) {
    const double factor = call.real(name, 1);
    return factor == 1 ? x : x * factor;
  };
  result = scaled(result, "alpha");
  // As in BLAS, a beta of 0 leaves C unread.
  if (const bool counts = call.real("beta", 1) != 0; call.has(2) && counts) {
    const Tensor addend = call.broadcaster().stretched(scaled(call[2], "beta"), result.shape());
    result = result + broadcast_to(addend, result.shape());
  }
  return {call.narrowed(result)};
}

constexpr std::string_view kKnownAxes = "Known: `axes`.";

constexpr Operator kOperators[] = {
    {"ArgMax", 1, position<argmax>},
    {"ArgMin", 1, position<argmin>},
    {"CumProd", 26, running<cumulative_prod>, "Known: `axis`."},
    {"CumSum", 11, running<cumulative_sum>, "Known: `axis`."},
    {"Det", 11, [](Call& call) -> Values { return {call.narrowed(linalg::det(call.wide(0)))}; }},
    {"Einsum", 12,
     [](Call& call) -> Values {
       return {call.narrowed(einsum(call.attribute<std::string>("equation"), call.alike()))};
     }},
    {"Gemm", 7, general_product},
    {"Hardmax", 1, hardmax},
    {"LogSoftmax", 1,
     [](Call& call) -> Values { return {log_softmax(call[0], {softmax_axes(call)})}; }},
    {"MatMul", 1,
     [](Call& call) -> Values {
       const Tensors in = call.broadcast(call.alike(0, 2), 2);
       const Tensor& blocks = call.value(1).in_blocks;
       if (!blocks.defined()) return {matmul(in[0], in[1])};
       return {call.narrowed(block_product(call.wide(0), blocks, in[1].shape(0)))};
     }},
    {"ReduceL1", 1, reduction<l1>, kKnownAxes},
    {"ReduceL2", 1, reduction<l2>, kKnownAxes},
    {"ReduceLogSum", 1, reduction<log_total>, kKnownAxes},
    {"ReduceLogSumExp", 1, reduction<log_sum_exp>, kKnownAxes},
    {"ReduceMax", 1, reduction<largest>, kKnownAxes},
    {"ReduceMean", 1, reduction<mean_of>, kKnownAxes},
    {"ReduceMin", 1, reduction<smallest>, kKnownAxes},
    {"ReduceProd", 1, reduction<product_of>, kKnownAxes},
    {"ReduceSum", 1, reduction<total>, kKnownAxes},
    {"ReduceSumSquare", 1, reduction<squares>, kKnownAxes},
    {"Softmax", 1, [](Call& call) -> Values { return {softmax(call[0], {softmax_axes(call)})}; }},
    {"TopK", 1, best},
};

}  // namespace

Operators reduction_operators() { return kOperators; }

}  // namespace croton::onnx
