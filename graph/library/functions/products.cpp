#include "croton/products.hpp"

#include "croton/elementwise.hpp"
#include "croton/manipulation.hpp"
#include "croton/operators.hpp"
#include "functions/sum_of_products.hpp"

namespace croton {

using namespace functions;

namespace {

// Axes that broadcast have negative labels that end at -1, so that they line up from the right.
std::vector<int> batch_labels(int count) { return ir::axis_range(-std::max(count, 0), 0); }

constexpr int kRow = 0;
constexpr int kInner = 1;
constexpr int kColumn = 2;

Labelled with_inner_axis(const Tensor& x, int axis) {
  std::vector<int> labels = batch_labels(x.ndim() - 1);
  labels.insert(labels.begin() + ir::normal_axis(axis, x.ndim()), kInner);
  return {x, labels};
}

Tensors components(const Tensor& x, int given_axis) {
  const int axis = ir::normal_axis(given_axis, x.ndim());
  const std::string message = fmt::format("axis {} of {} must have size 3", axis, ir::describe(x));
  return unstack(with_size(x, axis, 3, message), {.axis = axis});
}

}  // namespace

Tensor matmul(const Operand& a, const Operand& b) {
  const ir::PublicCall call("matmul", a.site());
  if (a.ndim() == 0 || b.ndim() == 0) {
    ir::fail<ShapeError>("cannot multiply {} by {}: use * for a scalar", ir::describe(a),
                         ir::describe(b));
  }
  std::vector<int> left = batch_labels(a.ndim() - 2);
  std::vector<int> right = batch_labels(b.ndim() - 2);
  std::vector<int> result = left.size() > right.size() ? left : right;
  if (a.ndim() > 1) {
    left.push_back(kRow);
    result.push_back(kRow);
  }
  left.push_back(kInner);
  right.push_back(kInner);
  if (b.ndim() > 1) {
    right.push_back(kColumn);
    result.push_back(kColumn);
  }
  return sum_of_products({{a, left}, {b, right}}, result);
}

Tensor dot(const Operand& a, const Operand& b) {
  const ir::PublicCall call("dot", a.site());
  if (a.ndim() == 0 || b.ndim() == 0) return a * b;
  return tensordot(a, b, {-1}, {b.ndim() > 1 ? -2 : -1});
}

Tensor inner(const Operand& a, const Operand& b) {
  const ir::PublicCall call("inner", a.site());
  if (a.ndim() == 0 || b.ndim() == 0) return a * b;
  return tensordot(a, b, {-1}, {-1});
}

Tensor vecdot(const Operand& a, const Operand& b, LastAxis options) {
  const ir::PublicCall call("vecdot", a.site());
  return sum_of_products({with_inner_axis(conj(a), options.axis), with_inner_axis(b, options.axis)},
                         batch_labels(std::max(a.ndim(), b.ndim()) - 1));
}

Tensor tensordot(const Operand& a, const Operand& b, int axes) {
  const ir::PublicCall call("tensordot", a.site());
  if (axes < 0 || axes > std::min(a.ndim(), b.ndim())) {
    ir::fail<ShapeError>("cannot sum over {} axes of {} and {}", axes, ir::describe(a),
                         ir::describe(b));
  }
  return tensordot(a, b, ir::axis_range(a.ndim() - axes, a.ndim()), ir::axis_range(axes));
}

Tensor tensordot(const Operand& a, const Operand& b, const std::vector<int>& a_axes,
                 const std::vector<int>& b_axes) {
  const ir::PublicCall call("tensordot", a.site());
  if (a_axes.size() != b_axes.size()) {
    ir::fail<ShapeError>("cannot pair {} axes with {}", a_axes.size(), b_axes.size());
  }
  const std::vector<int> left = ir::normal_axes(a_axes, a.ndim());
  const std::vector<int> right = ir::normal_axes(b_axes, b.ndim());
  std::vector<int> labels = ir::axis_range(a.ndim(), a.ndim() + b.ndim());
  for (std::size_t i = 0; i < right.size(); ++i) labels[right[i]] = left[i];
  const std::vector<int> result = ir::joined(ir::other_axes(left, a.ndim()),
                                             ir::picked(labels, ir::other_axes(right, b.ndim())));
  return sum_of_products({{a, ir::axis_range(a.ndim())}, {b, labels}}, result);
}

Tensor outer(const Operand& a, const Operand& b) {
  const ir::PublicCall call("outer", a.site());
  return tensordot(ravel(a), ravel(b), 0);
}

Tensor kron(const Operand& a, const Operand& b) {
  const ir::PublicCall call("kron", a.site());
  if (a.ndim() == 0 || b.ndim() == 0) return a * b;
  const int rank = std::max(a.ndim(), b.ndim());
  Shape blocks;
  Shape within;
  Shape shape;
  for (int axis = -rank; axis < 0; ++axis) {
    const Size left = axis < -a.ndim() ? 1 : a.shape(axis);
    const Size right = axis < -b.ndim() ? 1 : b.shape(axis);
    blocks.insert(blocks.end(), {left, 1});
    within.insert(within.end(), {1, right});
    shape.push_back(left * right);
  }
  return ir::reshape(ir::reshape(a, blocks) * ir::reshape(b, within), shape);
}

Tensor cross(const Operand& a, const Operand& b, LastAxis options) {
  const ir::PublicCall call("cross", a.site());
  const Tensors u = components(a, options.axis);
  const Tensors v = components(b, options.axis);
  return stack({u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]},
               {.axis = options.axis});
}

}  // namespace croton
