// The tensor functions. The build binds all that these headers declare, apart from overloads.

#include "bind.hpp"
#include "croton/activations.hpp"
#include "croton/convolution.hpp"
#include "croton/creation.hpp"
#include "croton/debugging.hpp"
#include "croton/elementwise.hpp"
#include "croton/fft.hpp"
#include "croton/higher_functions.hpp"
#include "croton/indexing.hpp"
#include "croton/linalg.hpp"
#include "croton/manipulation.hpp"
#include "croton/nn/attention.hpp"
#include "croton/nn/losses.hpp"
#include "croton/numerical.hpp"
#include "croton/operators.hpp"
#include "croton/ordering.hpp"
#include "croton/pooling.hpp"
#include "croton/products.hpp"
#include "croton/quantization.hpp"
#include "croton/reductions.hpp"
#include "croton/resampling.hpp"
#include "croton/special.hpp"
#include "croton/spectral.hpp"
#include "croton/type_info.hpp"
#include "ir/coerce.hpp"

namespace croton::python {

// Argument-dependent lookup finds the readers, so they cannot be in an unnamed namespace.

static SizeOrReal read(const Argument& argument, As<SizeOrReal>) {
  if (PyIndex_Check(argument.value.ptr()) != 0 || argument.is_text() || argument.is_tensor())
    return argument.as<Size>();
  return argument.as<double>();
}

static linalg::NormOrder read(const Argument& argument, As<linalg::NormOrder>) {
  if (argument.is_text()) return argument.as<std::string>();
  return argument.as<double>();
}

PerAxis read(const Argument& argument, As<PerAxis>) {
  return argument.as<std::vector<std::int64_t>>();
}

Padding read(const Argument& argument, As<Padding>) {
  if (argument.is_text()) return argument.as<std::string>();
  Padding padding(PerAxis{});
  for (const auto& ends : argument.as<std::vector<std::vector<std::int64_t>>>()) {
    if (ends.empty() || ends.size() > 2) argument.refuse("an int or a pair for each axis");
    padding.before.values.push_back(ends.front());
    padding.after.values.push_back(ends.back());
  }
  return padding;
}

namespace {

void bind_overloaded(const Binder& bind) {
  bind(
      "arange", +[](const SizeOrReal& start, const std::optional<SizeOrReal>& stop,
                    const SizeOrReal& step, std::optional<DType> dtype) {
        return stop ? arange(start, *stop, step, dtype) : arange(Size(0), start, step, dtype);
      });
  bind(
      "split", +[](const Operand& x, Argument cuts, FirstAxis options) {
        if (PySequence_Check(cuts.value.ptr()) == 0) return split(x, cuts.as<int>(), options);
        return split(x, cuts.as<std::vector<Size>>(), options);
      });
  bind(
      "tensordot", +[](const Operand& a, const Operand& b, Argument axes) {
        if (PySequence_Check(axes.value.ptr()) == 0) return tensordot(a, b, axes.as<int>());
        const auto [a_axes, b_axes] = axes.as<std::pair<std::vector<int>, std::vector<int>>>();
        return tensordot(a, b, a_axes, b_axes);
      });
}

void bind_types(const Binder& bind) {
  CROTON_BIND(result_type);
  CROTON_BIND(isdtype);
  bind(
      "finfo", +[](DType dtype) {
        const FloatInfo info = finfo(dtype);
        return write_tuple(info.dtype, info.bits, info.eps, info.max, info.min,
                           info.smallest_normal);
      });
  bind(
      "iinfo", +[](DType dtype) {
        const IntegerInfo info = iinfo(dtype);
        return write_tuple(info.dtype, info.bits, info.max, info.min);
      });
}

/// Every row of the scalar tables that no function above has the name of.
void bind_rows(const Binder& bind) {
  const nb::dict arities;
  for (const auto table : {ir::basic_ops(), ir::elementary_ops(), ir::special_ops()}) {
    for (const ir::ScalarOp& op : table) {
      const char* name = ir::intern(op.name);
      if (nb::hasattr(bind.module(), name)) continue;
      arities[name] = op.arity;
      nb::module_(bind.module()).def(name, [name, arity = op.arity](const nb::args& given) {
        const nb::kwargs none;
        const Arguments arguments(name, given, none);
        Tensors operands;
        for (int i = 0; i < arity; ++i) operands.push_back(arguments.get<Operand>(i));
        return write(ir::elementwise(name, operands));
      });
    }
  }
  bind.module().attr("rows") = arities;
}

}  // namespace

void bind_library(const Binder& bind) {
#include "tensor_functions.inc"
  bind_overloaded(bind);
  bind_types(bind);
  bind_rows(bind);
}

}  // namespace croton::python
