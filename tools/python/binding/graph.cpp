// Tensors, sizes, indexing, derivatives and control flow.

#include "arrays.hpp"
#include "bind.hpp"
#include "complex/parts.hpp"
#include "croton/control_flow.hpp"
#include "croton/derivatives.hpp"
#include "croton/indexing.hpp"
#include "croton/transforms.hpp"

namespace croton::python {

// Argument-dependent lookup finds the readers, so they cannot be in an unnamed namespace.

Disconnected read(const Argument& argument, As<Disconnected>) {
  const auto name = argument.as<std::string>();
  if (name != "raise" && name != "zero") argument.refuse("'raise' or 'zero'");
  return name == "zero" ? Disconnected::zero : Disconnected::raise;
}

static std::optional<Size> slice_bound(const Argument& bound) {
  if (PyLong_Check(bound.value.ptr()) == 0) return bound.as<std::optional<Size>>();
  // Any int may bound a slice. This limit leaves room for arithmetic on sizes.
  constexpr Py_ssize_t kLimit = Py_ssize_t{1} << 60;
  return std::clamp(PyNumber_AsSsize_t(bound.value.ptr(), nullptr), -kLimit, kLimit);
}

static Subscript read(const Argument& argument, As<Subscript>) {
  PyObject* value = argument.value.ptr();
  if (value == Py_None) return newaxis;
  if (value == Py_Ellipsis) return ellipsis;
  if (PySlice_Check(value)) {
    const auto* slice = reinterpret_cast<PySliceObject*>(value);
    return Slice{slice_bound(argument.part(slice->start)), slice_bound(argument.part(slice->stop)),
                 argument.part(slice->step).as<std::optional<std::int64_t>>().value_or(1)};
  }
  const bool is_int = PyLong_Check(value) || (is_numpy_scalar(value) && PyIndex_Check(value));
  const bool is_bool = PyBool_Check(value) || (is_int && is_numpy_scalar(value) &&
                                               borrow_array(argument).dtype() == bool_);
  if ((is_int && !is_bool) || kSizeClass.is_type_of(value)) return argument.as<Size>();
  auto indices = argument.as<Tensor>();
  // An empty list has no type of its own.
  if (PyList_Check(value) && indices.size() == Size(0)) return indices.astype(int64);
  return indices;
}

static Index read(const Argument& argument, As<Index>) {
  if (PyTuple_Check(argument.value.ptr())) return {argument.as<std::vector<Subscript>>(), Site{}};
  return {argument.as<Subscript>(), Site{}};
}

namespace {

void bind_sizes(const Binder& bind) {
  bind(
      "Size::new", +[](const std::optional<std::string>& name) {
        return name ? Size(*name) : Size(std::nullopt);
      });
  bind("Size::text", +[](const Size& size) { return size.text(); });
  bind("Size::equal", +[](const Size& a, const Size& b) { return a == b; });
  bind("Size::add", +[](const Size& a, const Size& b) { return a + b; });
  bind("Size::subtract", +[](const Size& a, const Size& b) { return a - b; });
  bind("Size::multiply", +[](const Size& a, const Size& b) { return a * b; });
  bind("Size::floor_divide", +[](const Size& a, const Size& b) { return a / b; });
  bind("Size::remainder", +[](const Size& a, const Size& b) { return a % b; });
  bind("Size::maximum", +[](const Size& a, const Size& b) { return maximum(a, b); });
  bind("Size::minimum", +[](const Size& a, const Size& b) { return minimum(a, b); });
}

void bind_tensors(const Binder& bind) {
  CROTON_BIND(tensor);
  CROTON_BIND(scalar);
  CROTON_BIND(vector);
  CROTON_BIND(matrix);
  CROTON_BIND(constant);
  bind(
      "shared", +[](const Array& value, const std::string& name,
                    const std::optional<std::vector<std::optional<Size>>>& sizes) {
        if (!sizes) return shared(value, name, Site{});
        Shape shape;
        for (const auto& size : *sizes) shape.push_back(size.value_or(Size(std::nullopt)));
        return shared(value, name, shape, Site{});
      });
  bind("Tensor::dtype", +[](const Tensor& x) { return x.dtype(); });
  bind("Tensor::shape", +[](const Tensor& x) { return x.shape(); });
  bind("Tensor::size", +[](const Tensor& x) { return x.size(); });
  bind("Tensor::name", +[](const Tensor& x) { return x.name(); });
  bind("Shared::pairs", ir::source_of);
  bind("Shared::from_pairs", ir::from_pairs);
  // Another thread may hold the value for the length of a call.
  bind(
      "get_value", +[](const Tensor& x) {
        const WithoutGil unlocked;
        return Shared(x).get_value();
      });
  bind(
      "set_value", +[](const Tensor& x, Argument value) {
        const Array array = borrow_array(value, x.dtype());
        const WithoutGil unlocked;
        Shared(x).set_value(array);
      });
  CROTON_BIND(promote_types);
  CROTON_BIND(can_cast);
  CROTON_BIND(itemsize);
}

template <Tensor (IndexedTensor::*kUpdate)(const Operand&) const>
Tensor update_at(const Tensor& x, const Index& index, const Operand& values) {
  return (x.at(index).*kUpdate)(values);
}

void bind_indexing(const Binder& bind) {
  bind("index", +[](const Tensor& x, const Index& index) { return x[index]; });
  bind("at::set", update_at<&IndexedTensor::set>);
  bind("at::add", update_at<&IndexedTensor::add>);
  bind("at::multiply", update_at<&IndexedTensor::multiply>);
  bind("at::max", update_at<&IndexedTensor::max>);
  bind("at::min", update_at<&IndexedTensor::min>);
}

/// A rule in which None stands for a zero cotangent.
using OptionalRule = std::function<std::vector<std::optional<Tensor>>(
    const Tensors& inputs, const Tensors& outputs, const Tensors& cotangents)>;

Tensors apply_custom_gradient(const TensorFunction& forward, const OptionalRule& backward,
                              const Tensors& arguments) {
  const auto rule = [&](const Tensors& inputs, const Tensors& outputs, const Tensors& cotangents) {
    Tensors results;
    for (const auto& result : backward(inputs, outputs, cotangents)) {
      results.push_back(result.value_or(Tensor()));
    }
    return results;
  };
  return custom_gradient(forward, rule)(arguments);
}

void bind_transforms(const Binder& bind) {
  using Product = Tensors (*)(const Tensors&, const Tensors&, const Tensors&, GradOptions, Site);
  bind("grad", static_cast<Tensors (*)(const Operand&, const Tensors&, GradOptions)>(grad));
  bind("vjp", static_cast<Product>(vjp));
  bind("jvp", static_cast<Product>(jvp));
  CROTON_BIND(jacobian);
  CROTON_BIND(hessian);
  CROTON_BIND(stop_gradient);
  bind(
      "verify_grad", +[](const TensorFunction& fn, const std::vector<Array>& point,
                         const VerifyOptions& options, Site site) {
        interruptibly([&] {
          runtime::watch_for_interrupt();
          verify_grad(fn, point, options, site);
        });
      });
  bind("checkpoint", +[](const TensorFunction& fn) { return checkpoint(fn)({}); });
  bind("custom_gradient", apply_custom_gradient);
  bind(
      "vmap", +[](const TensorFunction& fn, const Tensors& arguments, const VmapOptions& options) {
        return vmap(fn, options)(arguments);
      });
  bind(
      "replace", +[](const Tensors& outputs, const TensorPairs& replacements) {
        return replace(outputs, replacements);
      });
}

void bind_control_flow(const Binder& bind) {
  bind(
      "scan", +[](const ScanStep& step, const Tensors& init, const Tensors& xs,
                  const ScanOptions& options) { return scan(step, init, xs, options); });
  bind(
      "while_loop",
      +[](const std::function<Tensor(const Tensors&)>& test, const TensorFunction& step,
          const Tensors& init,
          const WhileOptions& options) { return while_loop(test, step, init, options); });
  bind(
      "cond",
      +[](const Operand& test, const std::function<Tensors()>& if_true,
          const std::function<Tensors()>& if_false) { return cond(test, if_true, if_false); });
}

}  // namespace

void bind_graph(const Binder& bind) {
  bind_sizes(bind);
  bind_tensors(bind);
  bind_indexing(bind);
  bind_transforms(bind);
  bind_control_flow(bind);
}

}  // namespace croton::python
