#include "gpu/program.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <exception>
#include <utility>

#include "croton/error.hpp"

namespace croton::runtime::gpu {
namespace {

#include "gpu/c/calls.inc"
#include "gpu/c/services.inc"

constexpr std::size_t kMostRecordings = 32;
/// One launch gains nothing from a graph, and very many take long to instantiate.
constexpr std::int64_t kFewestCaptured = 2;
constexpr std::int64_t kMostCaptured = 1 << 14;

}  // namespace

/// One call's arguments, and the services that its host code uses.
class Program::Call {
 public:
  Call(Program& program, std::span<void* const> buffers, std::span<const std::int64_t> sizes,
       void* workspace, const Watch* watch, std::int64_t* failure)
      : program_(program),
        buffers_(buffers),
        sizes_(sizes),
        workspace_(workspace),
        watch_(watch),
        failure_(failure),
        services_{this,
                  // NOLINTNEXTLINE(performance-no-int-to-ptr)
                  reinterpret_cast<char*>(program.constants_), serve<&Call::launch>,
                  serve<&Call::read>, serve<&Call::post>, serve<&Call::library>} {}

  int run() {
    counts = {};
    return checked(program_.code_.run(buffers_.data(), sizes_.data(), workspace_, &services_,
                                      watch_, failure_));
  }
  /// It reads only what has been posted.
  int finish() {
    services_.read = serve<&Call::collect>;
    return checked(program_.code_.finish(workspace_, &services_, failure_));
  }

  /// All that the work depends on, unless it reads back.
  std::vector<std::int64_t> key() const {
    std::vector<std::int64_t> key(sizes_.begin(), sizes_.end());
    for (void* buffer : buffers_) key.push_back(reinterpret_cast<std::int64_t>(buffer));
    key.push_back(reinterpret_cast<std::int64_t>(workspace_));
    return key;
  }

  GpuCounts counts;
  bool is_captured = false;

 private:
  /// Exceptions cannot pass through the C.
  template <auto kService, class... Arguments>
  static int serve(void* context, Arguments... arguments) {
    Call& call = *static_cast<Call*>(context);
    try {
      return (call.*kService)(arguments...);
    } catch (...) {
      call.thrown_ = std::current_exception();
      return CT_DEVICE_FAILED;
    }
  }

  int checked(int status) {
    if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
    if (status == CT_DEVICE_FAILED) throw DeviceError("the GPU program failed");
    return status;
  }

  int launch(int kernel, std::int64_t blocks, int threads, const std::int64_t* arguments,
             int count) {
    if (blocks <= 0) return CT_DONE;
    if (blocks > INT_MAX) {
      throw DeviceError(
          fmt::format("a kernel needs {} blocks, more than a GPU has: use smaller arrays", blocks));
    }
    parameters_.resize(count);
    for (int i = 0; i < count; ++i) parameters_[i] = const_cast<std::int64_t*>(arguments + i);
    const Device& device = program_.device_;
    device.api.check(
        device.api.cuLaunchKernel(program_.kernels_.at(kernel), blocks, 1, 1, threads, 1, 1, 0,
                                  device.stream(), parameters_.data(), nullptr),
        "launch a kernel");
    ++counts.launches;
    return CT_DONE;
  }

  int read(void* to, const void* from, std::int64_t bytes) {
    if (bytes > 0) program_.device_.download(to, from, bytes);
    return CT_DONE;
  }

  int post(const void* from, std::int64_t bytes) {
    program_.device_.post(from, bytes, is_captured);
    return CT_DONE;
  }

  int collect(void* to, const void* /*from*/, std::int64_t bytes) {
    program_.device_.collect(to, bytes);
    return CT_DONE;
  }

  int library(const std::int64_t* call, int count, void* const* operands) {
    const int status = program_.device_.libraries().call(call, count, operands);
    std::int64_t& done = call[0] == CT_LIB_PRODUCT ? counts.cublas_calls : counts.cudnn_calls;
    ++(status == CT_DONE ? done : counts.fallbacks);
    return status;
  }

  Program& program_;
  std::span<void* const> buffers_;
  std::span<const std::int64_t> sizes_;
  void* workspace_;
  const Watch* watch_;
  std::int64_t* failure_;
  ct_device services_;
  std::vector<void*> parameters_;
  std::exception_ptr thrown_;
};

Program::Program(Device& device, const Code& code) : device_(device), code_(code) {
  constexpr const char* kAction = "load kernels on the GPU";
  const Driver& api = device.api;
  const Device::Turn turn(device);
  // Earlier programs' sizes say little about this one's, and the module needs room too.
  device.release_idle();
  // The driver reads an ELF file in place, so it must be aligned.
  api.check(api.cuModuleLoadData(&module_, std::string(code.cubin).c_str()), kAction);
  try {
    kernels_.resize(code.functions);
    for (std::size_t i = 0; i < kernels_.size(); ++i) {
      const std::string name = fmt::format("ct_kernel{}", i);
      api.check(api.cuModuleGetFunction(&kernels_[i], module_, name.c_str()), kAction);
    }
    api.check(api.cuModuleGetGlobal(&constants_, nullptr, module_, "ct_constants"), kAction);
  } catch (const DeviceError&) {
    unload();
    throw;
  }
}

Program::~Program() { unload(); }

void Program::unload() {
  try {
    const Device::Turn turn(device_);
    device_.api.cuStreamSynchronize(device_.stream());
    for (const Recording& recording : recordings_) {
      if (recording.graph != nullptr) device_.api.cuGraphExecDestroy(recording.graph);
    }
    device_.api.cuModuleUnload(module_);
  } catch (const DeviceError&) {
    return;  // After a fork, or as the process exits, the context is gone and the module with it.
  }
}

int Program::run(std::span<void* const> buffers, std::span<const std::int64_t> sizes,
                 std::int64_t workspace_bytes, const Watch* watch, std::int64_t* failure) {
  const Device::Turn turn(device_);
  const std::shared_ptr<void> workspace = device_.allocate(workspace_bytes);
  Call call(*this, buffers, sizes, workspace.get(), watch, failure);
  int status = code_.reads_back ? call.run() : queue(call);
  counts_ += call.counts;
  if (status == 0) status = call.finish();
  if (!std::ranges::all_of(buffers, [&](void* buffer) { return device_.is_private(buffer); }))
    device_.synchronize();
  return status;
}

GpuCounts Program::counts() const {
  const Device::Turn turn(device_);
  return counts_;
}

int Program::queue(Call& call) {
  const Driver& api = device_.api;
  std::vector<std::int64_t> key = call.key();
  const auto found = std::ranges::find(recordings_, key, &Recording::key);
  if (found == recordings_.end()) {
    if (const int status = call.run()) return status;
    const std::int64_t queued =
        call.counts.launches + call.counts.cublas_calls + call.counts.cudnn_calls;
    recordings_.push_front({std::move(key), queued >= kFewestCaptured && queued <= kMostCaptured});
    if (recordings_.size() > kMostRecordings) {
      if (recordings_.back().graph != nullptr) api.cuGraphExecDestroy(recordings_.back().graph);
      recordings_.pop_back();
    }
    return 0;
  }
  recordings_.splice(recordings_.begin(), recordings_, found);
  if (std::exchange(found->worth_capturing, false)) {
    found->graph = capture(call);
    found->counts = call.counts;
    found->counts.replays = 1;
  }
  if (found->graph == nullptr) return call.run();
  call.counts = found->counts;
  api.check(api.cuGraphLaunch(found->graph, device_.stream()), "launch a CUDA graph");
  return 0;
}

// Null if it fails, as it does when another thread waits for the whole device meanwhile. Nothing
// has run by then, so the call can still go the plain way, which also reports any real fault.
CUgraphExec_st* Program::capture(Call& call) {
  const Driver& api = device_.api;
  if (api.cuStreamBeginCapture(device_.stream(), kRelaxedCapture) != 0) return nullptr;
  bool complete = false;
  call.is_captured = true;
  try {
    complete = call.run() == 0;
  } catch (const std::exception&) {
    complete = false;
  }
  call.is_captured = false;
  CUgraph_st* graph = nullptr;
  if (api.cuStreamEndCapture(device_.stream(), &graph) != 0) return nullptr;
  CUgraphExec_st* executable = nullptr;
  complete = complete && api.cuGraphInstantiate(&executable, graph, 0) == 0;
  api.cuGraphDestroy(graph);
  return complete ? executable : nullptr;
}

}  // namespace croton::runtime::gpu
