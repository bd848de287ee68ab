// Nodes that compute their value from no other.

#include "complex/parts.hpp"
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
  if (is_complex(type.dtype)) return from_pairs(placeholder(pairs_type(type), std::move(name)));
  return output_of(
      new_node(kInput, {}, {name.empty() ? Typed() : Named{std::move(name)}}, {std::move(type)}));
}

Tensor constant_node(Array value) {
  if (is_complex(value.dtype())) {
    const Array pairs = runtime::as_pairs(value);
    const auto part_at = [&](int position) {
      const Array part = Array::empty(pairs.dtype(), value.shape());
      for (std::int64_t i = 0; i < part.size(); ++i)
        runtime::store(part, i, runtime::load(pairs, 2 * i + position));
      return constant_node(part);
    };
    return handle_of({part_at(0), part_at(1)});
  }
  Type type{value.dtype(), {value.shape().begin(), value.shape().end()}};
  return output_of(new_node(kConstant, {}, {Constant{std::move(value)}}, {std::move(type)}));
}

Tensor literal(runtime::Number value, DType dtype) {
  if (is_complex(dtype)) return cast(literal(value, real_type(dtype)), dtype);
  const Array array = Array::empty(dtype, {});
  runtime::store(array, 0, value);
  return constant_node(array);
}

Tensor filled(const Type& type, double value) {
  if (is_complex(type.dtype))
    return cast(filled({real_type(type.dtype), type.shape}, value), type.dtype);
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
