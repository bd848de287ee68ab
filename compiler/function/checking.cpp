#include "function/checking.hpp"

#include <cmath>

#include "function/callable.hpp"
#include "function/gpu_executable.hpp"
#include "function/nan_tracer.hpp"
#include "function/rounding_spread.hpp"
#include "ir/provenance.hpp"
#include "ir/rewrite.hpp"
#include "primitives/all_reduce.hpp"
#include "primitives/printing.hpp"
#include "values/placement.hpp"
#include "values/text.hpp"

namespace croton::compiler {
namespace {

using namespace ir;

/// The first element in which they are further apart than `slack` and the type's tolerance, or -1.
std::int64_t first_difference(const Array& expected, const Array& compiled, double slack) {
  const DType dtype = expected.dtype();
  const double relative = dtype == float64 ? 1e-8 : (dtype == float32 ? 1e-3 : 3e-2);
  const double tolerance = slack + relative * std::max(scale_of(expected), 1e-2);
  for (std::int64_t i = 0; i < expected.size(); ++i) {
    if (distance(expected, compiled, i) > tolerance) return i;
  }
  return -1;
}

Graph silent_core(const Graph& graph) { return to_core(without_effects(graph, {Op::print})); }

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

/// Where a result is sensitive, as after cancellation, it may differ by as much as rounding
/// explains.
void require_agreement(const Graph& graph, const Arrays& inputs, const SizeMap& sizes,
                       const Arrays& expected, const Arrays& compiled) {
  constexpr double kMargin = 4;
  std::vector<double> spread;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (first_difference(expected[i], compiled[i], 0) < 0) continue;
    // Other ranks would not join in further runs.
    if (waits_for_ranks(graph)) spread.resize(expected.size());
    if (spread.empty()) spread = rounding_spread(silent_core(graph), inputs, sizes, expected);
    const std::int64_t at = first_difference(expected[i], compiled[i], kMargin * spread[i]);
    if (at < 0) continue;
    const auto text = [&](const Array& array) {
      return runtime::text_of(runtime::load(array, at), array.dtype());
    };
    const Origin& origin = node_of(graph.outputs[i]).origin;
    throw Error(origin.site,
                fmt::format("{}: element {} is {} when compiled, but {} when interpreted",
                            operation_of(origin), at, text(compiled[i]), text(expected[i])));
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
      return Executable(probe).run(buffers, binding.size_values, Weights::copied, silent);
    GpuExecutable(probe, callable.options, callable.device)
        .run(buffers, binding.size_values, silent);
  };
  SizeMap sizes = binding.sizes;
  require_agreement(probe.graph, inputs, binding.sizes,
                    Interpreter(silent_core(probe.graph)).run(inputs, sizes),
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
    require_agreement(program.graph, inputs, binding.sizes, expected, found);
  } catch (const Error&) {
    if (!waits_for_ranks(program.graph)) look_for_first_mismatch(callable, inputs, binding);
    throw;
  }
  return found;
}

}  // namespace croton::compiler
