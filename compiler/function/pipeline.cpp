#include "function/pipeline.hpp"

#include <cstdlib>

#include "function/memory_limit.hpp"
#include "function/progress.hpp"
#include "gpu/select_library_calls.hpp"
#include "ir/verify.hpp"
#include "layouts/convolutions.hpp"
#include "memory/memory.hpp"
#include "passes.hpp"
#include "primitives/all_reduce.hpp"
#include "weights/weights.hpp"

namespace croton::compiler {
namespace {

struct Pass {
  const char* name;
  ir::Graph (*run)(const ir::Graph&);
  /// Unless it is for both.
  std::optional<passes::Target> target;
};

constexpr Pass kPipeline[] = {
    {"to-core", ir::to_core},  // Stabilises before folding can bake in an overflow.
    {"merge-duplicates",
     passes::merge_duplicates},  // While a scan and its gradient's copy still match.
    {"prune-bodies", passes::prune_bodies},
    {"simplify", passes::simplify},
    {"keep-cancellations", passes::keep_cancellations},  // Once squares are products.
    {"hoist-from-loops", passes::hoist_from_loops},      // While products are still contractions.
    {"prune-bodies", passes::prune_bodies},
    {"scalarize", passes::scalarize},  // While derivatives' zeros are still known as such.
    {"lower-products", passes::lower_products},
    {"follow-layouts", passes::follow_layouts,
     passes::Target::gpu},  // It decides which axis is the last.
    {"follow-channels", passes::follow_channels, passes::Target::cpu},
    {"simplify", passes::simplify},
    {"merge-duplicates", passes::merge_duplicates},
    {"unroll-short-axes", passes::unroll_short_axes},
    {"gather-inserts", passes::gather_inserts},
    {"prune-bodies", passes::prune_bodies},
};

ir::Graph optimize(ir::Graph graph, passes::Target target) {
  const bool verifies = std::getenv("CROTON_VERIFY") != nullptr;
  for (const Pass& pass : kPipeline) {
    if (pass.target.value_or(target) != target) continue;
    Progress::begin_stage(pass.name);
    graph = ir::walked(pass.run(graph));
    try {
      if (verifies) ir::verify_core(graph);
    } catch (const Error& error) {
      throw CompileError(fmt::format("after {}: {}", pass.name, error.what()));
    }
  }
  Progress::begin_stage("fusion");
  return graph;
}

/// `sources` are the inputs that seldom change.
ir::Graph optimize_for_cpu(const ir::Graph& graph, const Tensors& sources, bool saves_memory) {
  // While convolutions still have their names.
  const ir::Graph scheduled = passes::schedule_convolutions(graph, sources, saves_memory);
  return passes::pack_outside_loops(optimize(scheduled, passes::Target::cpu));
}

}  // namespace

std::vector<ir::Symbol> size_symbols(const ir::Program& program) {
  std::vector<ir::Symbol> sizes;
  sizes.reserve(program.sizes.size());
  for (const ir::SizeParameter& parameter : program.sizes) sizes.push_back(parameter.symbol);
  return sizes;
}

passes::Plan plan_program(const ir::Program& program, const FunctionOptions& options,
                          bool for_another_machine) {
  const bool on_gpu = options.device != "cpu";
  ir::Graph graph = program.graph;
  if (on_gpu && ir::waits_for_ranks(graph))
    throw DeviceError("all_reduce among several ranks runs only on the CPU: use device=\"cpu\"");
  if (on_gpu) {  // While convolutions still have their names, and halves their types.
    graph = passes::select_library_calls(
        graph, {options.conv_algorithm, options.deterministic, options.tf32,
                options.workspace_limit, for_another_machine});
  }
  graph = on_gpu ? passes::narrow_products(optimize(graph, passes::Target::gpu))
                 : optimize_for_cpu(graph, {}, true);
  const auto plan_of = [&](const ir::Graph& final_graph) {
    return passes::make_plan(final_graph, program.declared.size(), program.updated,
                             on_gpu ? passes::Target::gpu : passes::Target::cpu);
  };
  if (!program.memory_limit) return plan_of(passes::place_recomputations(graph));
  return plan_of(within_memory_limit(graph, *program.memory_limit, [&](const ir::Graph& candidate) {
    return on_gpu ? gpu_source(program, plan_of(candidate), options, {}).workspace_needs
                  : cpu_source(program, plan_of(candidate), {}).workspace_needs;
  }));
}

Plans plan_with_preparation(const ir::Program& program, bool is_emitted) {
  const auto sources = [&](const ir::Graph& graph) {
    return ir::part(graph.inputs, program.declared.size() + program.updated);
  };
  if (program.memory_limit) return {plan_program(program)};
  const ir::Graph graph = optimize_for_cpu(program.graph, sources(program.graph), is_emitted);
  const auto plan_of = [&](const ir::Graph& call) {
    return passes::make_plan(passes::place_recomputations(call), program.declared.size(),
                             program.updated);
  };
  if (sources(graph).empty()) return {plan_of(graph)};
  const auto [preparation, packed, rest] = passes::split_preparation(graph, sources(graph));
  return {plan_of(rest), passes::make_plan(preparation, 0, 0), preparation, packed};
}

Plans plans_for(const ir::Program& program, const FunctionOptions& options) {
  return options.device == "cpu" ? plan_with_preparation(program)
                                 : Plans{plan_program(program, options)};
}

codegen::Source cpu_source(const ir::Program& program, passes::Plan plan, codegen::Extras extras) {
  Progress::begin_stage("C");
  return codegen::generate_c(std::move(plan), size_symbols(program), extras);
}

codegen::GpuSource gpu_source(const ir::Program& program, passes::Plan plan,
                              const FunctionOptions& options, codegen::Extras extras,
                              bool is_emitted) {
  Progress::begin_stage("CUDA");
  return codegen::generate_cuda(std::move(plan), size_symbols(program),
                                {extras, options.deterministic, options.tf32, !is_emitted});
}

passes::Plan plan_for_gpu(const ir::Program& program, FunctionOptions options,
                          bool for_another_machine) {
  options.device = "cuda";
  return plan_program(program, options, for_another_machine);
}

}  // namespace croton::compiler
