#include "croton/nn/checkpoints.hpp"

#include "common.hpp"

namespace croton::python {
namespace {

/// Each is a shared value, or a pair of callables for its state, which take the GIL when run.
nn::Groups groups_of(const Argument& given) {
  nn::Groups groups;
  // The caller's dict keeps these alive.
  for (const auto& [name, owner] : given.as<std::map<std::string, Argument>>()) {
    if (owner.is_tensor()) {
      groups.emplace(name, Shared(owner.as<Tensor>()));
      continue;
    }
    const auto methods = owner.as<std::pair<Argument, Argument>>();
    const auto get = [method = methods.first] {
      const nb::gil_scoped_acquire held;
      return method.part(call_back(method.value, write_tuple())).as<State>();
    };
    const auto set = [method = methods.second](const State& state) {
      const nb::gil_scoped_acquire held;
      call_back(method.value, write_tuple(state));
    };
    groups.emplace(name, nn::Stateful(get, set));
  }
  return groups;
}

template <void (*kTransfer)(const std::string&, const nn::Groups&, Site)>
void transfer(const std::string& path, Argument given) {
  const nn::Groups groups = groups_of(given);
  unlocked([&] { kTransfer(path, groups, {}); });
}

}  // namespace

void bind_checkpoints(const Binder& bind) {
  bind("nn::save_checkpoint", transfer<nn::save_checkpoint>);
  bind("nn::load_checkpoint", transfer<nn::load_checkpoint>);
  bind(
      "nn::save_safetensors",
      +[](const std::string& path, const State& arrays, const nn::Metadata& metadata) {
        unlocked([&] { nn::save_safetensors(path, arrays, metadata); });
      });
  bind(
      "nn::load_safetensors", +[](const std::string& path) {
        const nn::Safetensors file = unlocked([&] { return nn::load_safetensors(path); });
        return write_tuple(file.arrays, file.metadata);
      });
}

}  // namespace croton::python
