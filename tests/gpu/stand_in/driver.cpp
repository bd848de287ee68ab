// A libcuda.so.1 that runs kernels on the CPU, for tests alone. Queued work runs only when someone
// waits for it, so a missing wait shows. The environment sets STAND_IN_DEVICES, STAND_IN_MEMORY (in
// bytes per device), STAND_IN_CUDA (the version), STAND_IN_ORDER and STAND_IN_REFUSE_CAPTURE.

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <sstream>
#include <utility>
#include <vector>

#include "host/library.hpp"
#include "stand_in.hpp"

namespace stand_in {

std::int64_t setting(const char* name, std::int64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoll(text) : otherwise;
}

namespace {

using memory::Address;
using Work = std::function<void()>;

struct Graph {
  std::vector<Work> work;
  /// The events that it records, with how much of the work comes before each.
  std::vector<std::pair<struct Event*, std::size_t>> records;
};

struct Context {
  int device;
};

struct Stream {
  int device;
  std::deque<Work> queued;
  std::optional<Graph> capture;
};

struct Event {
  Stream* recorded_on = nullptr;
  /// The records that are queued.
  int pending = 0;
};

struct Module;
struct Function {
  Module* module;
  const StandInKernel* kernel;
  std::string name;
};

struct Module {
  int device;
  croton::runtime::Library library;
  std::deque<Function> functions;
  std::vector<Address> globals;
};

struct Globals {
  std::recursive_mutex mutex;
  std::map<int, Context> contexts;
  std::deque<Stream> streams;
  std::deque<Event> events;
  std::deque<std::vector<char>> pinned;
  std::map<int, Stream*> default_streams;
  std::map<std::string, std::int64_t> counts;
};
Globals& globals = *new Globals;
thread_local std::vector<Context*> context_stack;
thread_local std::string last_fault;

void require(bool holds, int status, const char* text) {
  if (!holds) throw Fault(status, text);
}

/// The body of every entry point.
int enter(const char* name, const Work& body) {
  const std::scoped_lock lock(globals.mutex);
  ++globals.counts[name];
  try {
    body();
    return 0;
  } catch (const Fault& fault) {
    last_fault = fault.what();
    return fault.status;
  }
}

int device_count() { return static_cast<int>(setting("STAND_IN_DEVICES", 2)); }

/// Two architectures, so that mixing up devices or their code fails.
int major_of(int device) { return device == 0 ? 9 : 8; }

int current_device() {
  require(!context_stack.empty(), 201, "no context is current");
  return context_stack.back()->device;
}

Stream& stream_of(Stream* handle) {
  const int device = current_device();
  if (reinterpret_cast<Address>(handle) <= 2) {
    Stream*& stream = globals.default_streams[device];
    if (stream == nullptr) stream = &globals.streams.emplace_back(Stream{device});
    handle = stream;
  }
  require(handle->device == device, 400, "the stream belongs to another context");
  return *handle;
}

// A real fault would last as long as the context. This one is reported once, so tests can go on.
void drain(Stream& stream) {
  require(!stream.capture, 900, "waiting for a stream while it is captured");
  for (const Work& work : std::exchange(stream.queued, {})) work();
}

void drain_device() {
  for (Stream& stream : globals.streams) {
    if (stream.device == current_device()) drain(stream);
  }
}

void enqueue(Stream* handle, Work work) {
  Stream& stream = stream_of(handle);
  if (stream.capture) return stream.capture->work.push_back(std::move(work));
  stream.queued.push_back(std::move(work));
  if (stream.queued.size() > 1024) drain(stream);
}

void record(Event* event, Stream* handle, bool is_in_graph) {
  Stream& stream = stream_of(handle);
  require(is_in_graph == stream.capture.has_value(), 401, "the flag is for captures, and for all");
  if (is_in_graph) {
    stream.capture->records.emplace_back(event, stream.capture->work.size());
    return;
  }
  event->recorded_on = &stream;
  ++event->pending;
  enqueue(handle, [event] { --event->pending; });
}

/// What is queued after the event stays queued.
void wait_for(const Event& event) {
  while (event.pending > 0 && !event.recorded_on->queued.empty()) {
    const Work work = std::move(event.recorded_on->queued.front());
    event.recorded_on->queued.pop_front();
    work();
  }
}

void launch(const Graph& graph, Stream* stream) {
  for (std::size_t done = 0; done <= graph.work.size(); ++done) {
    for (const auto& [event, before] : graph.records) {
      if (before == done) record(event, stream, false);
    }
    if (done < graph.work.size()) enqueue(stream, graph.work[done]);
  }
}

void run_kernel(const Function& function, unsigned blocks, unsigned threads,
                const std::vector<long>& given) {
  const std::string_view kinds = function.kernel->kinds;
  auto& machine =
      *static_cast<StandInMachine*>(function.module->library.symbol("stand_in_machine"));
  try {
    std::vector<long> arguments = given;
    for (std::size_t i = 0; i < kinds.size(); ++i) {
      if (kinds[i] == 'p')
        arguments[i] = static_cast<long>(memory::translate(function.module->device, given[i]));
    }
    run_grid(machine, *function.kernel, blocks, threads, arguments.data());
    for (std::size_t i = 0; i < kinds.size(); ++i) {
      if (kinds[i] == 'p') memory::check_guards(given[i]);
    }
  } catch (const Fault& fault) {
    const std::string text =
        fmt::format("{}<<<{}, {}>>>: {}", function.name, blocks, threads, fault.what());
    fmt::print(stderr, "stand-in: {}\n", text);
    throw Fault(fault.status, text);
  }
}

Module* load_module(const char* image) {
  const std::string header(image, std::strcspn(image, "\n"));
  std::string mark;
  std::string arch;
  std::size_t bytes = 0;
  std::istringstream(header) >> mark >> arch >> bytes;
  require(mark == "STAND-IN", 200, "the image is not from the stand-in for NVRTC");
  require(arch == fmt::format("sm_{}0", major_of(current_device())), 209,
          "the image is for another architecture");
  return new Module{current_device(), croton::runtime::Library({image + header.size() + 1, bytes})};
}

}  // namespace
}  // namespace stand_in

using namespace stand_in;

#define ENTRY(name, parameters, ...)           \
  extern "C" int name parameters {             \
    return enter(#name, [&] { __VA_ARGS__; }); \
  }

// clang-format off
// NOLINTBEGIN(readability-identifier-naming)
ENTRY(cuInit, (unsigned), require(device_count() > 0, 100, "no CUDA-capable device is detected"))
ENTRY(cuDriverGetVersion, (int* version),
      *version = static_cast<int>(setting("STAND_IN_CUDA", 13000)))
ENTRY(cuGetErrorString, (int, const char** text), *text = last_fault.c_str())
// The real NVRTC calls this if it finds a driver.
ENTRY(cuGetExportTable, (const void**, const void*), require(false, 801, "not supported"))

ENTRY(cuDeviceGetCount, (int* count), *count = device_count())
ENTRY(cuDeviceGet, (int* device, int number),
      require(number >= 0 && number < device_count(), 101, "no such device");
      *device = number)
ENTRY(cuDeviceGetName, (char* name, int room, int device),
      std::snprintf(name, room, "Stand-in %d", device))
ENTRY(cuDeviceGetAttribute, (int* value, int attribute, int device),
      require(attribute == 75 || attribute == 76, kInvalidValue, "an unknown attribute");
      *value = attribute == 75 ? major_of(device) : 0)
ENTRY(cuDevicePrimaryCtxRetain, (Context** context, int device),
      *context = &(globals.contexts[device] = {device}))
ENTRY(cuCtxPushCurrent_v2, (Context* context), context_stack.push_back(context))
ENTRY(cuCtxPopCurrent_v2, (Context** context),
      current_device();
      *context = context_stack.back();
      context_stack.pop_back())
ENTRY(cuCtxSynchronize, (), drain_device())

ENTRY(cuMemAlloc_v2, (Address* address, std::size_t bytes),
      *address = memory::allocate(current_device(), bytes))
ENTRY(cuMemAllocHost_v2, (void** address, std::size_t bytes),
      current_device();
      *address = globals.pinned.emplace_back(bytes).data())
ENTRY(cuMemFree_v2, (Address address), memory::free(address))
ENTRY(cuMemGetInfo_v2, (std::size_t* free, std::size_t* total),
      *total = memory::capacity();
      *free = *total - std::min(*total, memory::used(current_device())))
ENTRY(cuMemcpyHtoDAsync_v2, (Address to, const void* from, std::size_t bytes, Stream* stream),
      enqueue(stream, [=, device = current_device()] {
        std::memcpy(memory::resolve(device, to, bytes), from, bytes);
      }))
ENTRY(cuMemcpyDtoHAsync_v2, (void* to, Address from, std::size_t bytes, Stream* stream),
      enqueue(stream, [=, device = current_device()] {
        std::memcpy(to, memory::resolve(device, from, bytes), bytes);
      }))
ENTRY(cuMemcpyDtoDAsync_v2, (Address to, Address from, std::size_t bytes, Stream* stream),
      require(to + bytes <= from || from + bytes <= to, kInvalidValue, "a copy onto its source");
      enqueue(stream, [=, device = current_device()] {
        std::memcpy(memory::resolve(device, to, bytes), memory::resolve(device, from, bytes), bytes);
      }))

ENTRY(cuStreamCreate, (Stream** stream, unsigned),
      *stream = &globals.streams.emplace_back(Stream{current_device()}))
ENTRY(cuStreamSynchronize, (Stream* stream), drain(stream_of(stream)))
ENTRY(cuEventCreate, (Event** event, unsigned), current_device(); *event = &globals.events.emplace_back())
ENTRY(cuEventRecord, (Event* event, Stream* stream), event->recorded_on = &stream_of(stream))
ENTRY(cuEventRecordWithFlags, (Event* event, Stream* stream, unsigned flags),
      record(event, stream, flags == 1))
ENTRY(cuEventSynchronize, (Event* event), wait_for(*event))
ENTRY(cuStreamWaitEvent, (Stream* stream, Event* event, unsigned),
      require(!stream_of(stream).capture, 905, "a capture cannot wait for work outside it");
      enqueue(stream, [other = event->recorded_on] { drain(*other); }))

ENTRY(cuModuleLoadData, (Module** module, const char* image), *module = load_module(image))
ENTRY(cuModuleUnload, (Module* module),
      for (const Address address : module->globals) memory::forget(address);
      delete module)
ENTRY(cuModuleGetFunction, (Function** function, Module* module, const char* name),
      const void* kernel = module->library.symbol(fmt::format("stand_in_{}", name).c_str());
      require(kernel != nullptr, 500, "no such kernel");
      *function = &module->functions.emplace_back(
          Function{module, static_cast<const StandInKernel*>(kernel), name}))
ENTRY(cuModuleGetGlobal_v2, (Address* address, std::size_t*, Module* module, const char* name),
      void* start = module->library.symbol(name);
      Dl_info info;
      void* symbol = nullptr;
      require(start != nullptr && dladdr1(start, &info, &symbol, RTLD_DL_SYMENT) != 0, 500,
              "no such array");
      *address = module->globals.emplace_back(
          memory::adopt(module->device, start, static_cast<ElfW(Sym)*>(symbol)->st_size)))
ENTRY(cuLaunchKernel, (Function* function, unsigned blocks, unsigned blocks_y, unsigned blocks_z,
                       unsigned threads, unsigned threads_y, unsigned threads_z, unsigned shared,
                       Stream* stream, long** parameters, void**),
      require(blocks_y * blocks_z * threads_y * threads_z == 1 && shared == 0, 801,
              "the stand-in has one axis, and only static shared memory");
      require(blocks >= 1 && threads >= 1 && threads <= 1024 &&
              std::cmp_less_equal(threads, function->kernel->launch_bounds[0]), kInvalidValue,
              "too few blocks, or threads outside the kernel's bounds");
      require(function->module->device == current_device(), 400, "another context's kernel");
      std::vector<long> arguments(std::strlen(function->kernel->kinds));
      for (long& argument : arguments) argument = **parameters++;
      enqueue(stream, [=] { run_kernel(*function, blocks, threads, arguments); }))

ENTRY(cuStreamBeginCapture_v2, (Stream* stream, int),
      require(reinterpret_cast<Address>(stream) > 2 && !stream->capture, 900, "cannot capture");
      stream_of(stream).capture.emplace())
ENTRY(cuStreamEndCapture, (Stream* stream, Graph** graph),
      auto captured = std::exchange(stream_of(stream).capture, std::nullopt);
      require(captured && setting("STAND_IN_REFUSE_CAPTURE", 0) == 0, 901, "a spoilt capture");
      *graph = new Graph(*captured))
ENTRY(cuGraphInstantiateWithFlags, (Graph** executable, Graph* graph, unsigned long long),
      *executable = new Graph(*graph))
ENTRY(cuGraphLaunch, (Graph* graph, Stream* stream), launch(*graph, stream))
ENTRY(cuGraphDestroy, (Graph* graph), delete graph)
ENTRY(cuGraphExecDestroy, (Graph* graph), delete graph)

// For tests: how often an entry point was called.
ENTRY(stand_in_count, (const char* name, std::int64_t* count), *count = globals.counts[name])
// For the stand-ins of libraries: queues work, which may find its memory with stand_in_resolve.
ENTRY(stand_in_enqueue, (Stream* stream, const Work* work), enqueue(stream, *work))
ENTRY(stand_in_resolve, (Stream* stream, Address address, std::size_t bytes, void** host),
      const int device = reinterpret_cast<Address>(stream) > 2 ? stream->device : current_device();
      *host = memory::resolve(device, address, bytes))
// NOLINTEND(readability-identifier-naming)
// clang-format on
