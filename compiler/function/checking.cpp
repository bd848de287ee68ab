#include "function/checking.hpp"

#include <cmath>

#include "distributed/all_reduce.hpp"
#include "function/callable.hpp"
#include "function/gpu_executable.hpp"
#include "function/nan_tracer.hpp"
#include "ir/provenance.hpp"
#include "ir/rewrite.hpp"
#include "primitives/printing.hpp"
#include "values/placement.hpp"
#include "values/text.hpp"

namespace croton::compiler {
namespace {

using namespace ir;

/// Empty if they agree to rounding.
std::string difference(const Array& expected, const Array& compiled) {
  const DType dtype = expected.dtype();
  double scale = 0;
  for (std::int64_t i = 0; i < expected.size(); ++i) {
    const double value = runtime::load(expected, i).real;
    if (std::isfinite(value)) scale = std::max(scale, std::fabs(value));
  }
  const double tolerance =
      (dtype == float64 ? 1e-8 : (dtype == float32 ? 1e-3 : 3e-2)) * std::max(scale, 1e-2);
  for (std::int64_t i = 0; i < expected.size(); ++i) {
    const runtime::Number a = runtime::load(expected, i);
    const runtime::Number b = runtime::load(compiled, i);
    const bool close = a.real == b.real || std::fabs(a.real - b.real) <= tolerance ||
                       (std::isnan(a.real) && std::isnan(b.real));
    if (close && a.integer == b.integer) continue;
    return fmt::format("element {} is {} when compiled, but {} when interpreted", i,
                       runtime::text_of(b, dtype), runtime::text_of(a, dtype));
  }
  return "";
}

/// Runs compiled code on copies of the inputs. Gives its results, then the new shared values.
Arrays run_on_copies(const Program& program, int device, Arrays arrays, const SizeMap& sizes,
                     const std::function<void(void* const* buffers)>& run) {
  for (Array& input : arrays) input = runtime::copy_to(device, input.dtype(), input.view());
  for (const Tensor& result : part(program.graph.outputs, 0, program.result_count())) {
    Shape room = result.shape();
    for (Size& size : room) size = upper_bound(size);
    arrays.push_back(runtime::empty_on(device, result.dtype(), value_of(room, sizes)));
  }
  std::vector<void*> buffers;
  for (const Array& array : arrays) buffers.push_back(array.data());
  run(buffers.data());
  const std::size_t first_shared = program.declared.size();
  Arrays found = joined(part(arrays, program.graph.inputs.size()),
                        part(arrays, first_shared, first_shared + program.updated));
  for (Array& array : found) array = array.to("cpu");
  return found;
}

void require_agreement(const Tensors& tensors, const Arrays& expected, const Arrays& compiled) {
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const std::string text = difference(expected[i], compiled[i]);
    const Origin& origin = node_of(tensors[i]).origin;
    if (!text.empty()) throw Error(origin.site, operation_of(origin) + ": " + text);
  }
}

/// Throws for the earliest value in which the two ways differ, with a program that gives every
/// value as a result. That one is fused otherwise, so they may agree in all.
void look_for_first_mismatch(const Callable& callable, const Arrays& inputs,
                             const Binding& binding) {
  Program probe = callable.program;
  probe.graph.outputs.clear();
  for (const NodePtr& node : topological_order(callable.program.graph)) {
    if (node->inputs.empty() || is_view(node->op) || is_effect(node->op)) continue;
    for (const Tensor& value : outputs_of(node)) {
      if (!depends_on_data(value.shape())) probe.graph.outputs.push_back(value);
    }
  }
  probe.outputs = probe.graph.outputs.size();
  probe.updated = 0;
  probe.memory_limit.reset();
  const auto run = [&](void* const* buffers) {
    const Audience silent{.sees_prints = false};
    if (callable.device == kHostMemory)
      return Executable(probe).run(buffers, binding.size_values, 0, silent);
    GpuExecutable(probe, callable.options, callable.device)
        .run(buffers, binding.size_values, silent);
  };
  SizeMap sizes = binding.sizes;
  const Graph quiet = without_effects(probe.graph, {Op::print});
  require_agreement(probe.graph.outputs, Interpreter(to_core(quiet)).run(inputs, sizes),
                    run_on_copies(probe, callable.device, inputs, binding.sizes, run));
}

}  // namespace

Arrays run_checked(const Callable& callable, const Arrays& inputs, const Binding& binding) {
  const Program& program = callable.program;
  NanTracer tracer;
  const Arrays expected =
      callable.interpret(NanTracer::as_given(inputs), binding, std::ref(tracer));
  tracer.refuse_new_nan(expected);
  Arrays found =
      run_on_copies(program, callable.device, inputs, binding.sizes,
                    [&](void* const* buffers) { callable.run_compiled(buffers, binding, false); });
  try {
    require_agreement(program.graph.outputs, expected, found);
  } catch (const Error&) {
    // Other ranks would not join in a further call.
    if (!waits_for_ranks(program.graph)) look_for_first_mismatch(callable, inputs, binding);
    throw;
  }
  return found;
}

}  // namespace croton::compiler
