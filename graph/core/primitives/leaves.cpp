// Nodes that compute their value from no other.

#include "ir/build.hpp"
#include "primitives/core.hpp"

namespace croton::ir {
namespace {

Arrays evaluate_iota(const Evaluation& evaluation) {
  const Array result = evaluation.result();
  for (std::int64_t i = 0; i < result.size(); ++i) runtime::store(result, i, {.integer = i});
  return {result};
}

}  // namespace

const Primitive kInput{.name = "input", .op = Op::input, .read = Typed::read<Named>};
const Primitive kShared{"shared", Op::shared};
const Primitive kConstant{
    .name = "constant",
    .op = Op::constant,
    .evaluate = [](const Evaluation& e) -> Arrays { return {array_of(e.node)}; },
    .read = Typed::read<Constant>};
const Primitive kSize{.name = "size",
                      .op = Op::size,
                      .evaluate = [](const Evaluation& e) -> Arrays {
                        return {Array::scalar(value_of(e.node.get<OneSize>().size, e.sizes))};
                      },
                      .read = Typed::read<OneSize>};
const Primitive kIota{"iota", Op::iota, evaluate_iota};
// Loops have mixed their steps in by the time that a salt is decomposed.
const Primitive kSalt{
    .name = "salt", .op = Op::salt, .decompose = [](const Tensors&, const Attributes&) -> Tensors {
      return {literal({}, uint64)};
    }};
const Savable kSavable{&kInput, &kShared, &kConstant, &kSize, &kIota, &kSalt};

Tensor placeholder(Type type, std::string name) {
  return output_of(
      new_node(kInput, {}, {name.empty() ? Typed() : Named{std::move(name)}}, {std::move(type)}));
}

Tensor constant_node(Array value) {
  Type type{value.dtype(), {value.shape().begin(), value.shape().end()}};
  return output_of(new_node(kConstant, {}, {Constant{std::move(value)}}, {std::move(type)}));
}

Tensor literal(runtime::Number value, DType dtype) {
  const Array array = Array::empty(dtype, {});
  runtime::store(array, 0, value);
  return constant_node(array);
}

Tensor filled(const Type& type, double value) {
  return broadcast(literal(runtime::convert({.real = value}, float64, type.dtype), type.dtype),
                   type.shape);
}

std::optional<runtime::Number> uniform_value(const Tensor& x) {
  const Node* node = &node_of(x);
  while (is_view(node->op)) node = &node_of(node->inputs[0]);
  if (node->op != Op::constant || array_of(*node).size() != 1) return std::nullopt;
  return runtime::load(array_of(*node), 0);
}

bool is_filled_with(const Tensor& x, double value) {
  const std::optional<runtime::Number> number = uniform_value(x);
  return number && runtime::convert(*number, x.dtype(), float64).real == value;
}

Tensor size_value(const Size& size) {
  if (size.is_static()) return literal({.integer = size.value()}, int64);
  return make_node(kSize, {}, {OneSize{size}}, {int64, {}});
}

Tensor iota(const Shape& shape, int axis) {
  return broadcast(make_node(kIota, {}, {}, {int64, {shape[axis]}}), shape, {axis});
}

Tensor salt() { return make_node(kSalt, {}, {}, {uint64, {}}); }

}  // namespace croton::ir
