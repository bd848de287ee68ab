#include "function/executable.hpp"

#include "function/pipeline.hpp"
#include "host/interrupt.hpp"
#include "host/memory.hpp"
#include "ir/build.hpp"
#include "primitives/printing.hpp"
#include "routines/operation.hpp"

namespace croton::compiler {
namespace {

constexpr const char* kCommonExports = R"(
const int64_t croton_kernels = {};
const int croton_can_stop = {:d};

int64_t croton_workspace_bytes(const int64_t *sizes, int workers) {{
  return ct_workspace_bytes(sizes, workers);
}}
)";

constexpr const char* kCpuExports = R"(
const int64_t croton_preparation[] = {{{}}};

int croton_run(void *const *buffers, const int64_t *sizes, void *workspace, const ct_host *host,
               const ct_watch *watch, int64_t *failure) {{
  return ct_run(buffers, sizes, (char *)workspace, host, watch, failure);
}}
)";

std::string loadable(const codegen::Source& source, const Plans& plans = {}) {
  const Array table = Array::from(Preparation::table_for(plans));
  return source.text + common_exports(source) +
         fmt::format(kCpuExports, codegen::c_elements(table));
}

}  // namespace

std::string common_exports(const codegen::Outline& outline) {
  return fmt::format(kCommonExports, outline.kernels, outline.can_stop);
}

std::string readable_source(const ir::Program& program) {
  Plans plans = plan_with_preparation(program);
  return loadable(cpu_source(program, std::move(plans.call), {.comments = true, .stops = true}),
                  plans);
}

Compiled::Compiled(const ir::Program& program, Loaded loaded)
    : program_(program),
      loaded_(std::move(loaded)),
      workspace_bytes_(symbol<decltype(workspace_bytes_)>("croton_workspace_bytes")),
      can_stop_(*symbol<const int*>("croton_can_stop") != 0) {}

std::int64_t Compiled::workspace_bytes(std::span<const std::int64_t> sizes, int workers) const {
  const std::int64_t bytes = workspace_bytes_(sizes.data(), workers);
  if (bytes >= 0) return bytes;
  const ir::Graph& graph = program_.graph;
  throw ShapeError(ir::node_of(ir::joined(graph.outputs, graph.effects).front()).origin.site,
                   "these sizes overflow, or need more temporary memory than can be addressed");
}

std::int64_t Compiled::kernels() const { return *symbol<const std::int64_t*>("croton_kernels"); }

runtime::Watch Compiled::watch_for(Context& context) const {
  static constinit const std::atomic<int> kNever = 0;
  const std::atomic<int>* stop = can_stop_ ? runtime::watch_for_interrupt() : nullptr;
  const auto print = [](const void* self, int node, const std::int64_t* shape, const void* values) {
    const ir::Node& printed = *static_cast<const Context*>(self)->program.failures[node - 1];
    ir::write_printed(printed, {shape, printed.inputs[0].shape().size()}, values);
  };
  const auto mark = [](void* self, int kernel) {
    static_cast<Context*>(self)->audience.mark(kernel);
  };
  const auto should_stop = [] {
    return static_cast<int>(runtime::watch_for_interrupt() != nullptr && runtime::is_interrupted());
  };
  const auto call = [](void* self, int node, void* const* buffers, const std::int64_t* sizes) {
    Context& context = *static_cast<Context*>(self);
    try {
      ir::call_back(*context.program.failures[node - 1], buffers, sizes);
    } catch (...) {
      context.thrown = std::current_exception();
    }
    return static_cast<int>(context.thrown != nullptr);
  };
  return {stop != nullptr ? stop : &kNever,
          context.audience.sees_prints ? +print : nullptr,
          mark,
          &context,
          should_stop,
          call};
}

void Compiled::raise(int code, const std::int64_t* failure) const {
  if (code == static_cast<int>(codegen::ErrorCode::interrupted)) throw runtime::Interrupted();
  if (failure[0] == 0) throw IndexError("an index is out of range");
  ir::raise_failure(*program_.failures.at(failure[0] - 1), failure[1], failure[2]);
}

/// The call and its preparation are two entries of the cache. The passes run only if one is
/// missing.
struct Executable::Request {
  Plans& plans(const ir::Program& program) {
    if (!made) made = may_prepare ? plan_with_preparation(program) : Plans{plan_program(program)};
    return *made;
  }

  std::string key;
  std::string source;
  std::optional<Plans> made;
  bool may_prepare = true;
};

Executable::Executable(const ir::Program& program, bool may_prepare)
    : Executable(program,
                 Request{.key = ir::canonical_bytes(program) + (may_prepare ? "" : "unprepared"),
                         .may_prepare = may_prepare}) {}

Executable::Executable(const ir::Program& program, Plans plans, const codegen::Source& source)
    : Executable(program, Request{.key = ir::canonical_bytes(program) + source.text,
                                  .source = loadable(source, plans),
                                  .made = std::move(plans)}) {}

Executable::Executable(const ir::Program& program, Request&& request)
    : Executable(program, load_or_compile(request.key, [&] {
                   if (!request.source.empty()) return request.source;
                   Plans& plans = request.plans(program);
                   return loadable(cpu_source(program, std::move(plans.call), {.stops = true}),
                                   plans);
                 })) {
  if (!preparation_.needs_code()) return;
  const auto source = [&] {
    return loadable(cpu_source(program, std::move(request.plans(program).preparation), {}));
  };
  const std::shared_ptr<const Executable> code(
      new Executable(program, load_or_compile(request.key + "preparation", source)));
  preparation_.set_code(
      [code](auto buffers, auto sizes) { code->run_as_given(buffers, sizes, {}); });
}

Executable::Executable(const ir::Program& program, Loaded loaded)
    : Compiled(program, std::move(loaded)),
      run_(symbol<decltype(run_)>("croton_run")),
      preparation_(program, symbol<const std::int64_t*>("croton_preparation")) {}

void Executable::run(void* const* buffers, std::span<const std::int64_t> sizes, Weights weights,
                     const Audience& audience) const {
  if (preparation_.is_empty()) return run_as_given(buffers, sizes, audience);
  const auto prepared = preparation_.values(buffers, sizes, weights);
  void* const* results = buffers + program().graph.inputs.size();
  std::vector<void*> all(buffers, results);
  all.insert(all.end(), prepared->addresses.begin(), prepared->addresses.end());
  all.insert(all.end(), results, results + program().result_count());
  run_as_given(all.data(), sizes, audience);
}

ir::Arrays Executable::prepare_once(const ir::Program& program, const Plans& plans,
                                    const ir::Arrays& values) {
  std::string source = loadable(cpu_source(program, plans.preparation, {}));
  ir::Arrays results;
  for (const Tensor& result : plans.preparing.outputs)
    results.push_back(Array::empty(result.dtype(), ir::value_of(result.shape(), {})));
  std::vector<void*> buffers(program.declared.size());
  for (const Array& array : ir::joined(values, results)) buffers.push_back(array.data());
  Executable(program, load_or_compile(source, [&] { return source; }))
      .run_as_given(buffers.data(), std::vector<std::int64_t>(size_symbols(program).size(), 1), {});
  return results;
}

void Executable::run_as_given(void* const* buffers, std::span<const std::int64_t> sizes,
                              const Audience& audience) const {
  const runtime::Host& host = runtime::host();
  const std::int64_t bytes = workspace_bytes(sizes, host.workers);
  const std::shared_ptr<void> workspace = bytes > 0 ? runtime::allocate(bytes) : nullptr;
  run_watched(audience, [&](const runtime::Watch* watch, std::int64_t* failure) {
    return run_(buffers, sizes.data(), workspace.get(), &host, watch, failure);
  });
}

}  // namespace croton::compiler
