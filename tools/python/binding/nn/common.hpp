#pragma once

// What the bindings of modules, layers, checkpoints and solvers share.

#include "../bind.hpp"
#include "croton/nn/module.hpp"

namespace croton::python {

using ModulePtr = std::shared_ptr<const nn::Module>;
using nn::Param;
using nn::State;

ModulePtr read(const Argument& argument, As<ModulePtr>);
Param read(const Argument& argument, As<Param>);

inline nb::object or_none(const Tensor& x) { return x.defined() ? write(x) : nb::none(); }

/// Another thread may hold the shared values for the length of a call.
template <class Work>
auto unlocked(const Work& work) {
  const WithoutGil released;
  return work();
}

template <class Layer>
nb::object handle_of(const Layer& layer) {
  return capsule_of(new ModulePtr(std::make_shared<Layer>(layer)));
}

/// Binds a function that makes a function, with the argument of the second put first.
template <auto kMaker, class Result, class First, class... Parameters>
void bind_applied(const Binder& bind, const char* name,
                  std::function<Result(First)> (* /*signature*/)(Parameters...)) {
  bind(name, +[](First first, Parameters... parameters) { return kMaker(parameters...)(first); });
}
#define CROTON_BIND_APPLIED(maker) bind_applied<maker>(bind, #maker, maker)

}  // namespace croton::python
