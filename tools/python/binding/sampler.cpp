// A model's functions behind the two C function pointers that nutpie's sampler calls.

#include <shared_mutex>
#include <utility>

#include "bind.hpp"
#include "callable.hpp"
#include "function/callable.hpp"
#include "passes.hpp"

namespace croton::python {
namespace {

/// A sampler may still run when Python exits, and takes the code and the callbacks away.
struct Exit {
  std::atomic<bool> has_begun = false;
  /// Each call holds it shared.
  std::shared_mutex calls;
};

Exit& exit_state() {
  static Exit& state = *new Exit;
  return state;
}

struct Exiting {};

void stop_samplers() {
  const WithoutGil unlocked;
  exit_state().has_begun = true;
  const std::unique_lock wait_for_calls(exit_state().calls);
}

/// Nothing here changes, so chains may share it. Both functions take the point, and then the data.
struct Target {
  Function density;
  Function derived;
  std::vector<Array> data;

  void call(const Function& function, std::int64_t size, const double* point,
            compiler::ResultSink& results) const {
    const std::shared_lock running(exit_state().calls);
    if (exit_state().has_begun) throw Exiting();
    thread_local std::vector<ArrayView> arguments;
    arguments.assign(1, {float64, {&size, 1}, point});
    for (const Array& array : data) arguments.push_back(array.view());
    compiler::Access::callable(function).call(arguments, results);
  }
};

class DensityResults : public compiler::ResultSink {
 public:
  DensityResults(double* logp, double* gradient) : places_{logp, gradient, &is_finite} {}

  void* allocate(std::size_t index, DType /*dtype*/,
                 std::span<const std::int64_t> /*shape*/) override {
    return places_.at(index);
  }

  bool is_finite = false;

 private:
  std::array<void*, 3> places_;
};

class DerivedResults : public compiler::ResultSink {
 public:
  explicit DerivedResults(std::size_t count) : arrays(count) {}

  void* allocate(std::size_t index, DType dtype, std::span<const std::int64_t> shape) override {
    return (arrays[index] = Array::empty(dtype, {shape.begin(), shape.end()})).data();
  }

  std::vector<Array> arrays;
};

// To nutpie, a positive code is a divergence, and a negative one ends the chain.
constexpr std::int64_t kFailed = 1;
constexpr std::int64_t kNotFinite = 4;
constexpr std::int64_t kFatal = -1;

std::int64_t log_density(std::uint64_t size, const double* point, double* gradient, double* logp,
                         const Target* target) noexcept {
  try {
    DensityResults results(logp, gradient);
    target->call(target->density, static_cast<std::int64_t>(size), point, results);
    return results.is_finite ? 0 : kNotFinite;
  } catch (const std::exception&) {
    return kFailed;
  } catch (const Exiting&) {
    return kFatal;
  }
}

/// Writes the point, and then all that is derived from it.
std::int64_t expand(std::uint64_t size, std::uint64_t total, const double* point, double* out,
                    const Target* target) noexcept {
  try {
    DerivedResults results(target->derived.outputs().size());
    target->call(target->derived, static_cast<std::int64_t>(size), point, results);
    std::span<double> rest(std::copy_n(point, size, out), out + total);
    for (const Array& array : results.arrays) {
      if (std::cmp_greater(array.size(), rest.size())) return kFatal;
      const Array reals = array.dtype() == float64 ? array : array.astype(float64);
      std::ranges::copy(reals.values<double>(), rest.begin());
      rest = rest.subspan(array.size());
    }
    return rest.empty() ? 0 : kFatal;
  } catch (const std::exception& error) {
    // The sampler has no place for a message.
    fmt::print(stderr, "croton.pymc: a deterministic has failed: {}\n", error.what());
    return kFatal;
  } catch (const Exiting&) {
    return kFatal;
  }
}

/// Gives what keeps the target alive, its address, and those of the two functions.
nb::object make_target(const Function& density, const Function& derived,
                       const std::vector<Array>& data) {
  auto* target = new Target{density, derived, data};
  return write_tuple(nb::object(capsule_of(target)), reinterpret_cast<std::uintptr_t>(target),
                     reinterpret_cast<std::uintptr_t>(log_density),
                     reinterpret_cast<std::uintptr_t>(expand));
}

/// For a graph that is complete, and whose constants nobody can replace.
Tensors using_constants(const Tensors& outputs) {
  return passes::tabulate(passes::trust_constant_indices({{}, outputs})).outputs;
}

}  // namespace

void bind_sampler(const Binder& bind) {
  bind("sampler_target", make_target);
  bind("stop_samplers", stop_samplers);
  bind("using_constants", using_constants);
}

}  // namespace croton::python
