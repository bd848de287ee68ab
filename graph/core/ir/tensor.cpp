#include "croton/tensor.hpp"

#include <mutex>

#include "complex/parts.hpp"
#include "ir/coerce.hpp"
#include "ir/shared_state.hpp"
#include "ir/verify.hpp"
#include "primitives/core.hpp"
#include "routines/operation.hpp"
#include "values/extents.hpp"
#include "values/placement.hpp"

namespace croton {
namespace {

Array host_copy(const Array& array) {
  return runtime::copy_to(kHostMemory, array.dtype(), array.view());
}

}  // namespace

DType Tensor::dtype() const { return ir::type_of(*this).dtype; }

const Shape& Tensor::shape() const { return ir::type_of(*this).shape; }

const Size& Tensor::shape(int axis) const { return shape()[ir::normal_axis(axis, ndim())]; }

Size Tensor::size() const { return ir::product(shape()); }

const std::string& Tensor::name() const {
  return ir::node_of(ir::source_of(*this)).attributes.typed.fields().name;
}

Tensor Tensor::astype(DType dtype, Site site) const {
  const ir::PublicCall call("astype", site);
  return ir::with_weakness(ir::cast(*this, dtype), false);
}

Size::Size(const Tensor& count) {
  const ir::PublicCall call("size", {});
  if (!is_integer(count.dtype()))
    ir::fail<DTypeError>("a size must be an integer, not {}", ir::describe(count));
  if (count.ndim() > 0)
    ir::fail<ShapeError>("a size must be a scalar, not {}", ir::describe(count));
  const Tensor wide = ir::saturated_int64(count);
  if (const auto known = ir::uniform_value(wide)) {
    *this = known->integer;
  } else {
    *this = ir::op_of(wide) == ir::Op::size && ir::node_of(wide).inputs.empty()
                ? ir::node_of(wide).get<ir::OneSize>().size
                : ir::measure_in(wide);
  }
}

Operand::Operand(const Array& array, Site site)
    : Operand(ir::constant_node(host_copy(array)), site) {}

Operand::Operand(const Size& size, Site site)
    : Operand(ir::with_weakness(ir::size_value(size), true), site) {}

Tensor Operand::weak_number(ArrayView number) {
  if (is_complex(number.dtype))
    return ir::with_weakness(ir::constant_node(Array::copy_of(number).astype(complex128)), true);
  const runtime::Number value = runtime::load(Array::copy_of(number), 0);
  DType dtype = is_floating(number.dtype) ? float64 : int64;
  if (number.dtype == bool_ || (number.dtype == uint64 && value.integer < 0)) dtype = number.dtype;
  return ir::with_weakness(ir::literal(value, dtype), true);
}

Shared::Shared(const Tensor& tensor) : Tensor(tensor) {
  if (ir::op_of(ir::source_of(tensor)) != ir::Op::shared) {
    ir::fail<Error>("{} is not a shared value: make one with shared()", ir::describe(tensor));
  }
}

Array Shared::get_value() const {
  if (is_complex(dtype())) return runtime::as_complex(Shared(ir::source_of(*this)).get_value());
  ir::SharedState& state = ir::state_of(ir::node_of(*this));
  ir::HeldByCaller::require_free(state);
  const std::shared_lock lock(state.mutex);
  return state.copy();
}

void Shared::set_value(const Array& value) const {
  const ir::PublicCall call("set_value", {});
  if (!ir::may_hold(shape(), value.shape())) {
    ir::fail<ShapeError>("the shared value '{}' has shape {}, not {}", name(),
                         ir::describe(shape()), runtime::describe(value.shape()));
  }
  if (!can_cast(value.dtype(), dtype())) {
    ir::fail<DTypeError>("the shared value '{0}' holds {1}, not {2}: pass value.astype(\"{1}\")",
                         name(), name_of(dtype()), name_of(value.dtype()));
  }
  const Array converted = value.dtype() == dtype() ? value : value.astype(dtype());
  if (is_complex(dtype()))
    return Shared(ir::source_of(*this)).set_value(runtime::as_pairs(converted));
  ir::SharedState& state = ir::state_of(ir::node_of(*this));
  ir::HeldByCaller::require_free(state);
  if (!ir::is_static(shape())) {
    const std::scoped_lock turn(state.replacing);
    return state.replace(host_copy(converted));
  }
  const std::unique_lock lock(state.mutex);
  state.assign(converted);
}

Tensor tensor(const std::string& name, const Shape& shape, DType dtype, Site site) {
  const ir::PublicCall call("tensor", site);
  ir::require_valid(shape);
  if (ir::depends_on_data(shape)) {
    ir::fail<ShapeError>("the shape {} of an input cannot depend on data", ir::describe(shape));
  }
  return ir::placeholder({dtype, shape}, name);
}

Tensor scalar(const std::string& name, DType dtype, Site site) {
  return tensor(name, {}, dtype, site);
}

Tensor vector(const std::string& name, DType dtype, Site site) {
  return tensor(name, {std::nullopt}, dtype, site);
}

Tensor matrix(const std::string& name, DType dtype, Site site) {
  return tensor(name, {std::nullopt, std::nullopt}, dtype, site);
}

Tensor constant(const Operand& value, std::optional<DType> dtype) {
  const ir::PublicCall call("constant", value.site());
  return ir::convert(value, dtype.value_or(value.dtype()));
}

Shared shared(const Array& value, const std::string& name, Site site) {
  return shared(value, name, {value.shape().begin(), value.shape().end()}, site);
}

Shared shared(const Array& value, const std::string& name, const Shape& shape, Site site) {
  const ir::PublicCall call("shared", site);
  if (!ir::may_hold(shape, value.shape())) {
    ir::fail<ShapeError>("the shape must be the value's, {}, with None where it may change, not {}",
                         runtime::describe(value.shape()), ir::describe(shape));
  }
  if (is_complex(value.dtype()))
    return Shared(ir::from_pairs(shared(runtime::as_pairs(value), name, ir::joined(shape, {2}))));
  const auto state = std::make_shared<ir::SharedState>();
  state->value = host_copy(value);
  return Shared(ir::make_node(ir::kShared, {}, {ir::Storage{name, state}}, {value.dtype(), shape}));
}

}  // namespace croton
