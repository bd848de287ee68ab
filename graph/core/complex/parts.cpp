#include "complex/parts.hpp"

#include "croton/control_flow.hpp"
#include "ir/coerce.hpp"
#include "ir/verify.hpp"

namespace croton::ir {
namespace {

bool is_complex_tensor(const Tensor& x) { return x.defined() && is_complex(x.dtype()); }

Type part_type(const Type& type) { return {real_type(type.dtype), type.shape}; }

bool handle_fits(const Node& node) {
  const Type& type = node.types[0];
  std::vector<Type> inputs(2, part_type(type));
  if (node.inputs.size() > 2) inputs.push_back(pairs_type(type));
  return node.types.size() == 1 && is_complex(type.dtype) && node.attributes.scalar == nullptr &&
         alike(types_of(node.inputs), inputs);
}

Tensor make_handle(const Complex& parts, const Tensors& source) {
  const Type type{promote_types(parts.real.dtype(), complex64), parts.real.shape()};
  return output_of(
      new_node(kComplex, joined({variable(parts.real), variable(parts.imag)}, source), {}, {type}));
}

/// A loop or a branch measures the sizes of each part by itself.
Tensor same_shape(const Tensor& imag, const Tensor& real) {
  return conform(imag, real.shape(), "the parts of a complex number must have one shape");
}

/// Whether the node does to each part what it does to the whole.
bool is_linear(Op op, const ScalarOp* scalar) {
  if (op == Op::map) return scalar == &kWhere;
  const bool moves = is_view(op) || op == Op::concatenate || op == Op::gather || op == Op::insert ||
                     op == Op::scatter || op == Op::reduce || op == Op::all_reduce;
  return moves && (scalar == nullptr || scalar == &kAdd);
}

Tensor product_over(const Tensor& x, const std::vector<int>& axes, const Shape& kept) {
  const Tensor leading = permute(x, joined(axes, other_axes(axes, x.ndim())));
  return running_product(reshape(leading, joined({product(picked(x.shape(), axes))}, kept)), 0)
      .first;
}

}  // namespace

const Primitive kComplex{.name = "complex", .op = Op::composite, .fits = handle_fits};
const Savable kSavable{&kComplex};

void refuse_complex() {
  fail<DTypeError>("does not take complex numbers: use real, imag or abs first");
}

Tensor handle_of(const Complex& parts) { return make_handle(parts, {}); }

Complex parts_of(const Tensor& x) {
  const auto like_x = [&](const Tensor& part) { return with_weakness(part, is_weak(x)); };
  if (!is_complex(x.dtype())) return {x, like_x(zeros_of(type_of(x)))};
  return {like_x(node_of(x).inputs[0]), like_x(node_of(x).inputs[1])};
}

Tensor from_pairs(const Tensor& pairs) {
  const int last = pairs.ndim() - 1;
  const auto part_at = [&](int position) {
    return reshape(slice(pairs, Region::along(pairs.shape(), last, position, 1)),
                   part(pairs.shape(), 0, last));
  };
  return make_handle({part_at(0), part_at(1)}, {pairs});
}

Tensor pairs_of(const Tensor& x) {
  if (!is_complex(x.dtype())) return x;
  const auto [real, imag] = parts_of(x);
  const Shape column = joined(x.shape(), {1});
  return concatenate({reshape(real, column), reshape(imag, column)}, x.ndim());
}

Tensor source_of(const Tensor& x) {
  return is_complex(x.dtype()) && node_of(x).inputs.size() > 2 ? node_of(x).inputs[2] : x;
}

bool has_complex(const Tensors& tensors) { return std::ranges::any_of(tensors, is_complex_tensor); }

Tensors in_parts(const Tensors& tensors, const Tensors& like) {
  Tensors parts;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (i < like.size() && is_complex_tensor(like[i])) {
      const auto [real, imag] = parts_of(tensors[i]);
      parts.insert(parts.end(), {real, imag});
    } else {
      parts.push_back(tensors[i]);
    }
  }
  return parts;
}

Tensors from_parts(const Tensors& parts, const Tensors& like) {
  Tensors tensors;
  for (auto next = parts.begin(); next != parts.end(); ++next) {
    const bool is_pair = tensors.size() < like.size() && is_complex_tensor(like[tensors.size()]);
    tensors.push_back(is_pair ? handle_of({next[0], same_shape(next[1], next[0])}) : *next);
    next += is_pair ? 1 : 0;
  }
  return tensors;
}

Tensor by_parts(const Primitive& primitive, const Tensors& inputs, const Attributes& attributes,
                const Type& type) {
  const Op op = primitive.op;
  const auto on = [&](Tensors parts) {
    return make_node(primitive, std::move(parts), attributes, part_type(type));
  };
  if (op == Op::after) {
    const Tensors effects = in_parts(part(inputs, 1));
    if (!is_complex(type.dtype)) return on(joined({inputs[0]}, effects));
    const auto [real, imag] = parts_of(inputs[0]);
    return handle_of({on(joined({real}, effects)), on(joined({imag}, effects))});
  }
  if (is_linear(op, attributes.scalar)) {
    const auto on_each = [&](Tensor Complex::* chosen) {
      Tensors parts = inputs;
      for (Tensor& input : parts)
        input = is_complex(input.dtype()) ? parts_of(input).*chosen : input;
      return on(std::move(parts));
    };
    return handle_of({on_each(&Complex::real), on_each(&Complex::imag)});
  }
  if (op == Op::map) return by_formula(*attributes.scalar, inputs);
  if (op == Op::reduce && attributes.scalar == &kMultiply)
    return product_over(inputs[0], attributes.typed.get<AxisList>().axes, type.shape);
  if (op != Op::contract) refuse_complex();
  const Complex a = parts_of(inputs[0]);
  const Complex b = parts_of(inputs[1]);
  return handle_of(
      {on({a.real, b.real}) - on({a.imag, b.imag}), on({a.real, b.imag}) + on({a.imag, b.real})});
}

Tensor cast_complex(const Tensor& x, DType dtype) {
  const auto [real, imag] = parts_of(x);
  if (dtype == bool_) return cast(real, bool_) | cast(imag, bool_);
  if (!is_complex(dtype)) refuse_complex();
  return handle_of({cast(real, real_type(dtype)), cast(imag, real_type(dtype))});
}

std::pair<Tensor, Tensor> running_product(const Tensor& x, int axis) {
  const Tensor rows = move_axis(x, axis, 0);
  const auto [last, all] = scan(
      [](const Tensor& before, const Tensor& row) {
        const Tensor next = before * row;
        return std::pair(next, next);
      },
      filled({x.dtype(), part(rows.shape(), 1)}, 1), rows);
  return {last, move_axis(all, 0, axis)};
}

}  // namespace croton::ir
