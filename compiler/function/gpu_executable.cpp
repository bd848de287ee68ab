#include "function/gpu_executable.hpp"

#include "croton/cudnn.hpp"
#include "function/pipeline.hpp"
#include "function/progress.hpp"
#include "toolchain/nvrtc.hpp"
#include "values/placement.hpp"

namespace croton::compiler {

namespace {

using codegen::c_string;
using runtime::gpu::Device;

constexpr const char* kWrapper = R"(
const int64_t croton_layout[] = {{{functions}, {reads_back:d}, {cubin_bytes}}};
const char croton_nvrtc[] = {nvrtc};
const char croton_log[] = {log};
const char croton_cubin[] = {cubin};

int croton_run(void *const *buffers, const int64_t *sizes, void *workspace, const void *device,
               const ct_watch *watch, int64_t *failure) {{
  return ct_run(buffers, sizes, (char *)workspace, (const ct_device *)device, watch, failure);
}}

int croton_finish(void *workspace, const void *device, int64_t *failure) {{
  return ct_finish((char *)workspace, (const ct_device *)device, failure);
}}
)";

/// The version of the tables that rank cuDNN's algorithms. Without cuDNN, that is the newest.
int tables_version() {
  const std::int64_t installed = runtime::gpu::installed_cudnn_version();
  return cudnn::definitions(installed == 0 ? INT64_MAX : installed).version;
}

std::string winners_note(const Device& device) { return "cuDNN's winners on " + device.model(); }

std::string signature_of(const ir::Program& program, const FunctionOptions& options,
                         const std::string& arch) {
  return fmt::format("{} {} {}:{} {} {} {} {}\n{}", arch, tables_version(),
                     options.conv_algorithm.size(), options.conv_algorithm, options.deterministic,
                     options.tf32, options.workspace_limit.value_or(-1),
                     options.memory_limit.value_or(-1), ir::canonical_bytes(program));
}

Loaded load_for(const ir::Program& program, const FunctionOptions& options, const std::string& arch,
                const codegen::GpuSource* written) {
  require_arch(arch);
  const std::optional<std::string> nvrtc = nvrtc_identity(arch);
  const auto make_source = [&] {
    const codegen::GpuSource source =
        written != nullptr
            ? *written
            : gpu_source(program, plan_for_gpu(program, options), options, {.stops = true});
    Progress::begin_stage("NVRTC");
    const Cubin cubin = compile_kernels(source.device, arch);
    return source.host + common_exports(source) +
           fmt::format(kWrapper, fmt::arg("functions", source.functions),
                       fmt::arg("reads_back", source.reads_back),
                       fmt::arg("cubin_bytes", cubin.bytes.size()),
                       fmt::arg("nvrtc", c_string(nvrtc.value_or(""))),
                       fmt::arg("log", c_string(cubin.log)),
                       fmt::arg("cubin", c_string(cubin.bytes)));
  };
  // With no NVRTC installed, any version's kernels will do.
  const auto is_usable = [&](const runtime::Library& library) {
    return !nvrtc || *nvrtc == static_cast<const char*>(library.symbol("croton_nvrtc"));
  };
  // The host code only launches, so a cache that is filled on one CPU may serve any other.
  return load_or_compile(
      signature_of(program, options, arch) + (written != nullptr ? written->host : ""), make_source,
      Target{}, is_usable);
}

}  // namespace

GpuCode::GpuCode(const ir::Program& program, const FunctionOptions& options,
                 const std::string& arch, const codegen::GpuSource* written)
    : Compiled(program, load_for(program, options, arch, written)) {}

runtime::gpu::Code GpuCode::code() const {
  using runtime::gpu::Code;
  const auto* layout = symbol<const std::int64_t*>("croton_layout");
  return {.cubin = {symbol<const char*>("croton_cubin"), static_cast<std::size_t>(layout[2])},
          .functions = static_cast<int>(layout[0]),
          .reads_back = layout[1] != 0,
          .run = symbol<decltype(Code::run)>("croton_run"),
          .finish = symbol<decltype(Code::finish)>("croton_finish")};
}

std::string GpuCode::assembler_log() const { return symbol<const char*>("croton_log"); }

GpuExecutable::GpuExecutable(const ir::Program& program, const FunctionOptions& options, int device,
                             const codegen::GpuSource* written)
    : GpuCode(program, options, Device::get(device).arch(), written),
      device_(Device::get(device)),
      loaded_(device_, code()) {
  for (const Array& constant : program.constants)
    constants_.push_back(runtime::copy_to(device, constant.dtype(), constant.view()));
  if (options.conv_algorithm != "timed") return;
  const Device::Turn turn(device_);
  device_.libraries().seed(load_note(winners_note(device_)));
}

void GpuExecutable::run(void* const* buffers, std::span<const std::int64_t> sizes,
                        const Audience& audience) const {
  const std::size_t count = program().graph.inputs.size() + program().result_count();
  const Device::Turn turn(device_);
  runtime::gpu::Libraries& libraries = device_.libraries();
  const std::int64_t timings = libraries.timings();
  run_watched(audience, [&](const runtime::Watch* watch, std::int64_t* failure) {
    return loaded_.run({buffers, count}, sizes, workspace_bytes(sizes, 1), watch, failure);
  });
  if (libraries.timings() == timings) return;
  // Other processes may have added shapes of their own meanwhile.
  libraries.seed(load_note(winners_note(device_)));
  save_note(winners_note(device_), libraries.winners());
}

std::string readable_gpu_source(const ir::Program& program, const FunctionOptions& options) {
  const codegen::GpuSource source = gpu_source(program, plan_for_gpu(program, options), options,
                                               {.comments = true, .stops = true});
  return source.device + "\n" + source.host;
}

}  // namespace croton::compiler
