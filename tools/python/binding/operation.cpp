// Users' own operations, whose Python callables outlive the call that gave them.

#include "croton/operation.hpp"

#include "arrays.hpp"
#include "bind.hpp"

namespace croton::python {
namespace {

/// May be called, copied and dropped without the GIL.
template <class Result, class... Parameters>
std::function<Result(Parameters...)> lasting(const Argument& given) {
  if (given.value.is_none()) return nullptr;
  const std::shared_ptr<PyObject> callable(given.value.inc_ref().ptr(), [](PyObject* object) {
    if (!nb::is_alive()) return;
    const nb::gil_scoped_acquire locked;
    Py_DECREF(object);
  });
  return [callable](Parameters... parameters) {
    const nb::gil_scoped_acquire locked;
    const nb::object result = call_back(callable.get(), write_tuple(parameters...));
    return Argument{result, "Operation"}.as<Result>();
  };
}

nb::object make_operation(const std::string& name, Argument results, const std::string& c,
                          const std::string& c_header, Argument callback, Argument gradient) {
  using Arrays = std::vector<Array>;
  using Given = const Tensors&;
  OperationOptions options{
      .results = lasting<Tensors, Given>(results), .c = c, .c_header = c_header};
  if (const auto run = lasting<Arrays, const Arrays&>(callback)) {
    // Python may keep or change its arguments.
    options.callback = [run](Arrays inputs) {
      std::ranges::transform(inputs, inputs.begin(), &Array::copy);
      return run(inputs);
    };
  }
  if (const auto rule =
          lasting<std::vector<std::optional<Tensor>>, Given, Given, Given>(gradient)) {
    options.gradient = [rule](Given inputs, Given outputs, Given cotangents) {
      Tensors pulled;
      for (const auto& each : rule(inputs, outputs, cotangents))
        pulled.push_back(each.value_or(Tensor()));
      return pulled;
    };
  }
  return capsule_of(new Operation(name, std::move(options), Site{}));
}

}  // namespace

void bind_operation(const Binder& bind) {
  bind("Operation::new", make_operation);
  bind(
      "Operation::call", +[](Argument self, const Tensors& inputs) {
        return unwrap<Operation>(self.value)(inputs, Site{});
      });
}

}  // namespace croton::python
