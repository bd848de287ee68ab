#include "function/pipeline.hpp"

#include <cstdlib>

#include "algebra/narrow_products.hpp"
#include "function/memory_limit.hpp"
#include "function/progress.hpp"
#include "gpu/fuse_attention.hpp"
#include "gpu/select_library_calls.hpp"
#include "ir/rewrite.hpp"
#include "ir/verify.hpp"
#include "layouts/convolutions.hpp"
#include "memory/memory.hpp"
#include "passes.hpp"
#include "primitives/all_reduce.hpp"
#include "routines/operation.hpp"
#include "toolchain/target.hpp"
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
    {"prune-bodies", passes::prune_bodies},
    {"add-in-place", passes::add_in_place},
    {"update-rows", passes::update_rows, passes::Target::cpu},
    {"update-rows", passes::update_rows_for_gpu, passes::Target::gpu},
    // While products are still contractions.
    {"hoist-from-loops", passes::hoist_from_loops, passes::Target::cpu},
    {"hoist-from-loops", passes::hoist_from_loops_for_gpu, passes::Target::gpu},
    {"prune-bodies", passes::prune_bodies},
    {"scalarize", passes::scalarize},  // While derivatives' zeros are still known as such.
    {"lower-products", passes::lower_products, passes::Target::cpu},
    {"lower-products", passes::lower_products_for_gpu, passes::Target::gpu},
    {"follow-layouts", passes::follow_layouts,
     passes::Target::gpu},  // It decides which axis is the last.
    {"follow-channels", passes::follow_channels, passes::Target::cpu},
    {"narrow-early", passes::narrow_early, passes::Target::gpu},
    {"simplify", passes::simplify},
    {"merge-duplicates", passes::merge_duplicates},
    {"unroll-short-axes", passes::unroll_short_axes},
    {"gather-inserts", passes::gather_inserts},
    {"prune-bodies", passes::prune_bodies},
    {"share-runs", passes::share_runs},  // Once no unused derivative is left.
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

/// The inputs from `first_source` on seldom change. Emitted code may meet any processor, and the
/// products that suit a unit for bfloat16 run on all.
ir::Graph optimize_for_cpu(ir::Graph graph, std::size_t first_source, bool saves_memory,
                           bool is_emitted) {
  const bool has_bfloat16_unit = is_emitted || Target::current().multiplies_bfloat16();
  const auto sources = [&](const ir::Graph& each) { return ir::part(each.inputs, first_source); };
  // While convolutions still have their names.
  graph = optimize(
      passes::schedule_convolutions(graph, sources(graph), saves_memory, has_bfloat16_unit),
      passes::Target::cpu);
  return passes::pack_outside_loops(
      passes::narrow_products_for_cpu(graph, sources(graph), has_bfloat16_unit));
}

}  // namespace

std::vector<ir::Symbol> size_symbols(const ir::Program& program) {
  std::vector<ir::Symbol> sizes;
  sizes.reserve(program.sizes.size() + program.rooms.size());
  for (const ir::SizeParameter& parameter : program.sizes) sizes.push_back(parameter.symbol);
  for (const ir::Room& room : program.rooms) sizes.push_back(room.symbol);
  return sizes;
}

passes::Plan plan_program(const ir::Program& program, const FunctionOptions& options,
                          bool for_another_machine) {
  const bool on_gpu = options.device != "cpu";
  ir::Graph graph = program.graph;
  if (on_gpu && ir::waits_for_ranks(graph))
    throw DeviceError("all_reduce among several ranks runs only on the CPU: use device=\"cpu\"");
  if (on_gpu) {
    ir::for_each_node(graph, [](const ir::NodePtr& node) {
      if (node->primitive == &ir::kUsersRoutine || node->op == ir::Op::callback)
        ir::fail_at<DeviceError>(node->origin,
                                 "an Operation runs only on the CPU: use device=\"cpu\"");
    });
    // While convolutions and softmax still have their names, and halves their types.
    graph = passes::fuse_attention(graph, options.deterministic);
    graph = passes::select_library_calls(
        graph, {options.conv_algorithm, options.deterministic, options.tf32,
                options.workspace_limit, for_another_machine});
  }
  graph = on_gpu ? passes::narrow_products_for_gpu(optimize(graph, passes::Target::gpu))
                 : optimize_for_cpu(graph, graph.inputs.size(), true, for_another_machine);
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

Plans plan_with_preparation(const ir::Program& program, Use use) {
  if (program.memory_limit) return {plan_program(program, {}, use != Use::called)};
  const std::size_t first_source = program.declared.size() + program.updated;
  ir::Graph graph =
      optimize_for_cpu(program.graph, first_source, use != Use::called, use != Use::called);
  if (use == Use::emitted_small) graph = passes::read_from_padding(graph);
  const auto plan_of = [&](const ir::Graph& call) {
    return passes::make_plan(passes::place_recomputations(call), program.declared.size(),
                             program.updated, passes::Target::cpu, use == Use::emitted_small);
  };
  const Tensors sources = ir::part(graph.inputs, first_source);
  if (sources.empty() && use != Use::emitted_small) return {plan_of(graph)};
  const auto [preparation, packed, rest] =
      passes::split_preparation(graph, sources, use == Use::emitted_small);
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
