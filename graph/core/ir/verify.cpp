#include "ir/verify.hpp"

#include <utility>

#include "complex/parts.hpp"
#include "ir/build.hpp"
#include "ir/rewrite.hpp"
#include "ir/shared_state.hpp"

namespace croton::ir {
namespace {

bool are_rising_axes(const std::vector<int>& axes, std::size_t rank) {
  return axes.empty() || (axes.front() >= 0 && std::cmp_less(axes.back(), rank) &&
                          std::ranges::adjacent_find(axes, std::greater_equal()) == axes.end());
}

bool has_type(const Array& array, const Type& type) {
  return (array.size() > 0 || array.ndim() > 0) &&
         type == Type{array.dtype(), {array.shape().begin(), array.shape().end()}};
}

bool are_axes(std::vector<int> axes, std::size_t rank) {
  std::ranges::sort(axes);
  return are_rising_axes(axes, rank);
}

bool is_possible(const Type& type) {
  return std::ranges::none_of(
      type.shape, [](const Size& size) { return size.is_static() && size.value() < 0; });
}

/// For nodes that need no operand. Any inputs are the measures of their sizes.
bool leaf_fits(const Node& node) {
  const Type& type = node.types[0];
  switch (node.op) {
    case Op::input: return node.inputs.empty();
    case Op::constant: return node.inputs.empty() && has_type(array_of(node), type);
    case Op::shared: {
      const Array& value = state_of(node).value;
      return node.inputs.empty() && may_hold(type.shape, value.shape()) &&
             has_type(value, {type.dtype, {value.shape().begin(), value.shape().end()}});
    }
    case Op::size: return type == Type{int64, {}};
    case Op::iota: return type.dtype == int64 && type.shape.size() == 1;
    case Op::salt: return type == Type{uint64, {}};
    case Op::require: return node.get<Requirement>().relation <= Relation::at_most;
    default: return true;
  }
}

bool map_fits(const Node& node) {
  const ScalarOp* op = node.attributes.scalar;
  if (op == nullptr || std::ssize(node.inputs) != op->arity) return false;
  const DType dtype = node.inputs.back().dtype();
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const Type wanted{op == &kWhere && i == 0 ? bool_ : dtype, node.types[0].shape};
    if (!compatible_type(type_of(node.inputs[i]), wanted)) return false;
  }
  if (op == &kCast) return true;
  const bool defined = is_floating(dtype) ? op->real.evaluate != nullptr || op->expand != nullptr
                                          : op->integer.evaluate != nullptr;
  return (defined || op == &kWhere) && node.types[0].dtype == (op->gives_bool ? bool_ : dtype);
}

bool contraction_fits(const Node& node) {
  const DType dtype = node.types[0].dtype;
  if (node.inputs.size() != 2 || node.inputs[1].dtype() != dtype ||
      !is_product(node.attributes.scalar, dtype))
    return false;
  const Shape sizes =
      joined(joined(node.inputs[0].shape(), node.inputs[1].shape()), node.types[0].shape);
  const std::vector<int>& all = axes_of(node);
  if (all.size() != sizes.size()) return false;
  const Labels labels = labels_of(node);
  // The labels are numbered from 0, without gaps.
  const auto follows = [&](int label) { return label == 0 || contains(all, label - 1); };
  return are_axes(labels.a, all.size()) && are_axes(labels.b, all.size()) &&
         are_axes(labels.result, all.size()) && std::ranges::all_of(all, follows) &&
         compatible(sizes, picked(sizes, positions_in(all, all))) &&
         std::ranges::all_of(all, [&](int label) { return std::ranges::count(all, label) > 1; });
}

/// Whether `picked_shape` is what the node's inputs from `first` on pick out of its first.
bool indices_fit(const Node& node, std::size_t first, const Shape& picked_shape) {
  const Tensors indices = part(node.inputs, first);
  const Shape& whole = node.inputs[0].shape();
  if (indices.empty() || indices.size() > whole.size()) return false;
  const Type type{int64, indices[0].shape()};
  return alike(types_of(indices), std::vector(indices.size(), type)) &&
         compatible(picked_shape, joined(type.shape, part(whole, indices.size())));
}

bool concatenation_fits(const Node& node) {
  const Type& type = node.types[0];
  const int axis = node.get<OneAxis>().axis;
  if (!are_axes({axis}, type.shape.size())) return false;
  Size total = 0;
  for (Type piece : types_of(node.inputs)) {
    if (piece.shape.size() != type.shape.size()) return false;
    total = total + std::exchange(piece.shape[axis], type.shape[axis]);
    if (!compatible_type(piece, type)) return false;
  }
  return !provably_differ(total, type.shape[axis]);
}

/// For nodes whose one result has the type of their first input's elements.
bool array_operation_fits(const Node& node) {
  const ScalarOp* scalar = node.attributes.scalar;
  const Shape& in = node.inputs[0].shape();
  const Shape& out = node.types[0].shape;
  const bool unary = node.inputs.size() == 1;
  const bool combines = scalar == &kAdd || scalar == &kMaximum || scalar == &kMinimum;
  const auto has_region = [&] {
    const auto& [starts, steps] = node.get<Spacing>();
    return starts.size() == in.size() && steps.size() == in.size();
  };
  const bool fills_base = node.inputs.size() >= 2 && compatible(in, out) &&
                          node.inputs[1].dtype() == node.types[0].dtype &&
                          (combines || scalar == nullptr);
  switch (node.op) {
    case Op::reduce:
      return unary && (combines || scalar == &kMultiply) &&
             are_rising_axes(axes_of(node), in.size()) &&
             compatible(picked(in, other_axes(axes_of(node), node.inputs[0].ndim())), out);
    case Op::contract: return contraction_fits(node);
    case Op::reshape: return unary && !provably_differ(product(in), product(out));
    case Op::permute:
      return unary && axes_of(node).size() == in.size() && are_axes(axes_of(node), in.size()) &&
             compatible(picked(in, axes_of(node)), out);
    case Op::broadcast:
      return unary && are_rising_axes(axes_of(node), out.size()) &&
             compatible(in, picked(out, axes_of(node)));
    case Op::slice: return unary && has_region() && out.size() == in.size();
    case Op::window:
      return unary && are_axes({node.get<Sliding>().axis}, in.size()) &&
             out.size() == in.size() + 1;
    case Op::insert:
      return fills_base && node.inputs.size() == 2 && has_region() &&
             node.inputs[1].shape().size() == in.size();
    case Op::concatenate: return concatenation_fits(node);
    case Op::checked_index: return unary && compatible(in, out) && node.types[0].dtype == int64;
    case Op::gather: return indices_fit(node, 1, out);
    case Op::scatter: return fills_base && indices_fit(node, 2, node.inputs[1].shape());
    case Op::all_reduce: return unary && combines && compatible(in, out);
    case Op::after: return in.size() == out.size();
    default: return true;
  }
}

bool scan_fits(const Node& node) {
  const Attributes& attributes = node.attributes;
  const auto& loop = node.get<Loop>();
  const std::size_t carries = loop.carries;
  const std::size_t sequences = loop.sequences;
  std::vector<Type> inputs = types_of(attributes.bodies[0].inputs);
  std::vector<Type> outputs = types_of(attributes.bodies[0].outputs);
  if (carries > std::min(inputs.size(), outputs.size()) || sequences > inputs.size() - carries)
    return false;
  const auto stack = [&](Type& row) { row.shape.insert(row.shape.begin(), loop.length); };
  std::ranges::for_each(std::span(inputs).subspan(carries, sequences), stack);
  std::ranges::for_each(std::span(outputs).subspan(carries), stack);
  return alike(inputs, types_of(node.inputs)) && alike(outputs, node.types) &&
         alike(part(inputs, 0, carries), part(outputs, 0, carries));
}

bool bodies_fit(const Node& node) {
  const std::vector<Graph>& bodies = node.attributes.bodies;
  const std::vector<Type> inputs = types_of(node.inputs);
  const std::vector<Type> test{{bool_, {}}};
  if (node.op == Op::library && bodies.empty()) return true;
  if (bodies.size() != (node.op == Op::cond || node.op == Op::while_loop ? 2 : 1)) return false;
  switch (node.op) {
    case Op::scan: return scan_fits(node);
    case Op::cond:
      return part(inputs, 0, 1) == test && maps(bodies[0], part(inputs, 1), node.types) &&
             maps(bodies[1], part(inputs, 1), node.types);
    case Op::while_loop:
      return alike(part(inputs, 0, node.types.size()), node.types) &&
             maps(bodies[0], inputs, test) && maps(bodies[1], inputs, node.types);
    case Op::library: return maps(bodies[0], inputs, node.types);
    default: return node.primitive->fits(node);
  }
}

bool call_fits(const Node& node) {
  const Primitive& primitive = *node.primitive;
  if (node.inputs.empty()) return false;
  if (primitive.fits != nullptr) return primitive.fits(node);
  return node.attributes.scalar == nullptr &&
         alike(primitive.signature.result_types(node.inputs, node.attributes.typed), node.types);
}

bool may_have_scalar(Op op) {
  return op == Op::map || op == Op::reduce || op == Op::contract || op == Op::insert ||
         op == Op::scatter || op == Op::all_reduce || op == Op::composite;
}

bool effect_fits(const Node& node) {
  const Type& operand = type_of(node.inputs[0]);
  if (node.op == Op::check) return operand == Type{bool_, {}};
  if (node.op == Op::print) return !runtime::is_half(operand.dtype);
  if (node.op == Op::update) return node.inputs.size() >= 2 && operand == type_of(node.inputs[1]);
  const Symbol* symbol = as_symbol(node.get<OneSize>().size);
  return operand == Type{int64, {}} && symbol != nullptr && symbol->bound && !symbol->measure;
}

}  // namespace

bool may_hold(const Shape& shape, std::span<const std::int64_t> sizes) {
  return std::ranges::equal(shape, sizes, [](const Size& size, std::int64_t actual) {
    const Symbol* open = as_symbol(size);
    return open != nullptr ? open->name.empty() && !open->bound && !open->is_room : size == actual;
  });
}

bool compatible(const Shape& a, const Shape& b) {
  return std::ranges::equal(a, b, std::not_fn(provably_differ));
}

bool compatible_type(const Type& a, const Type& b) {
  return a.dtype == b.dtype && compatible(a.shape, b.shape);
}

bool alike(const std::vector<Type>& a, const std::vector<Type>& b) {
  return std::ranges::equal(a, b, compatible_type);
}

bool is_product(const ScalarOp* op, DType dtype) {
  return op == &kMultiply || (is_floating(dtype) && (op == &kChain || op == &kMaskedChain));
}

bool maps(const Graph& body, const std::vector<Type>& from, const std::vector<Type>& to) {
  return alike(types_of(body.inputs), from) && alike(types_of(body.outputs), to);
}

bool passes_on(const Node& node) {
  return node.get<Passing>().count == std::ssize(node.types) &&
         alike(part(types_of(node.inputs), 0, node.types.size()), node.types);
}

bool fits_along(const Node& node, const std::vector<int>& axes, bool drops_axes) {
  Type type = type_of(node.inputs[0]);
  if (node.inputs.size() != 1 || node.attributes.scalar != nullptr || !is_floating(type.dtype) ||
      !are_rising_axes(axes, type.shape.size()))
    return false;
  if (drops_axes) type.shape = picked(type.shape, other_axes(axes, node.inputs[0].ndim()));
  return alike(node.types, {type});
}

bool is_well_formed(const Node& node) {
  const Op op = node.op;
  if (node.types.empty() || !std::ranges::all_of(node.types, is_possible)) return false;
  const bool gives_complex = std::ranges::any_of(node.types, is_complex, &Type::dtype);
  if (has_complex(node.inputs) || gives_complex != (node.primitive == &kComplex)) return false;
  if (node.attributes.scalar != nullptr && !may_have_scalar(op)) return false;
  if (runs_bodies(op) || op == Op::custom) return bodies_fit(node);
  if (!node.attributes.bodies.empty()) return false;
  if (op == Op::routine || op == Op::callback || op == Op::composite) return call_fits(node);
  if (node.types.size() != 1 || (is_effect(op) && node.types[0] != Type{bool_, {}})) return false;
  if (op <= Op::salt || op == Op::require || op == Op::barrier) return leaf_fits(node);
  if (node.inputs.empty()) return false;
  if (is_effect(op)) return effect_fits(node);
  if (op == Op::map) return map_fits(node);
  return node.types[0].dtype == node.inputs[0].dtype() && array_operation_fits(node);
}

void verify_core(const Graph& graph) {
  const TensorSet inputs = set_of(graph.inputs);
  for (const NodePtr& node : topological_order(graph)) {
    const bool can_run =
        node->primitive->evaluate != nullptr || node->op == Op::library || node->op == Op::barrier;
    if (node->op == Op::input ? !inputs.contains({*node, 0}) : !can_run || !is_well_formed(*node)) {
      fail_at<Error>(node->origin, fmt::format("a pass left an ill-formed {} of type {}",
                                               node->primitive->name, describe(node->types[0])));
    }
    std::ranges::for_each(node->attributes.bodies, verify_core);
  }
}

}  // namespace croton::ir
