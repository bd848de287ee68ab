// Timing a call, through a build of its code that marks the start of every kernel.

#include <chrono>

#include "function/callable.hpp"
#include "function/gpu_executable.hpp"
#include "function/pairing.hpp"
#include "function/pipeline.hpp"
#include "function/resizing.hpp"
#include "inspect/buffer_names.hpp"
#include "primitives/all_reduce.hpp"
#include "values/placement.hpp"

namespace croton {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kMostEvents = 100000;
/// The fastest of several calls counts, since the first pays for cold caches and fresh pages.
constexpr int kMostCalls = 20;
constexpr std::chrono::milliseconds kPatience{300};

/// Records one call from its marks. Each ends the kernel before it.
class Stopwatch {
 public:
  /// A device other than the host is waited for at every mark.
  Stopwatch(std::size_t kernels, int device)
      : profile{std::vector<Profile::Kernel>(kernels)}, device_(device) {
    profile.events.reserve(kMostEvents);  // A mark must not throw.
    mark(-1);
    start_ = Clock::now();
  }

  void mark(int kernel) {
    try {
      if (device_ != kHostMemory) runtime::gpu::Device::get(device_).synchronize();
    } catch (const DeviceError&) {
      return;  // The call's next request meets the same fault.
    }
    profile.seconds = std::chrono::duration<double>(Clock::now() - start_).count();
    if (open_.kernel >= 0) {
      open_.seconds = profile.seconds - open_.start;
      profile.kernels[open_.kernel].seconds += open_.seconds;
      ++profile.kernels[open_.kernel].runs;
      if (profile.events.size() < kMostEvents) profile.events.push_back(open_);
    }
    open_ = {kernel, profile.seconds};
  }

  Profile profile;

 private:
  int device_;
  Clock::time_point start_;
  Profile::Event open_{-1};
};

/// A function's code with marks.
struct Marked {
  std::vector<passes::StepSummary> summaries;
  std::function<void(void* const* buffers, std::span<const std::int64_t> sizes,
                     const compiler::Audience& audience)>
      run;
};

Marked compile_marked(const compiler::Callable& callable, const ir::Program& program) {
  constexpr codegen::Extras kExtras{.stops = true, .marks = true};
  compiler::Plans plans = callable.may_prepare()
                              ? compiler::plans_for(program, callable.options)
                              : compiler::Plans{compiler::plan_program(program, callable.options)};
  if (callable.device == kHostMemory) {
    const codegen::Source source = compiler::cpu_source(program, std::move(plans.call), kExtras);
    const auto code = std::make_shared<compiler::Executable>(program, std::move(plans), source);
    return {source.marked, [code](auto buffers, auto sizes, const auto& audience) {
              code->run(buffers, sizes, compiler::Weights::copied, audience);
            }};
  }
  const codegen::GpuSource source =
      compiler::gpu_source(program, std::move(plans.call), callable.options, kExtras);
  const auto code = std::make_shared<compiler::GpuExecutable>(program, callable.options,
                                                              callable.device, &source);
  return {source.marked, std::bind_front(&compiler::GpuExecutable::run, code)};
}

/// One array per buffer of the entry point. Shared values are copies, so that they stay as they
/// are.
ir::Arrays buffers_for(const ir::Program& program, const ir::Arrays& arguments,
                       const compiler::Binding& binding, const std::string& device) {
  ir::Arrays arrays;
  for (std::size_t i = 0; i < arguments.size(); ++i)
    arrays.push_back(arguments[i].to("cpu").astype(program.declared[i].dtype()));
  for (const Tensor& shared : program.shared) arrays.push_back(Shared(shared).get_value());
  arrays = ir::joined(std::move(arrays), program.constants);
  for (std::size_t i = 0; i < program.result_count(); ++i)
    arrays.push_back(Array::empty(program.graph.outputs[i].dtype(), binding.result_shapes[i]));
  for (Array& array : arrays) array = array.to(device);
  return arrays;
}

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const bool is_plain = static_cast<unsigned char>(c) >= ' ' && c != '"' && c != '\\';
    quoted +=
        is_plain ? std::string(1, c) : fmt::format("\\u{:04x}", static_cast<unsigned char>(c));
  }
  return quoted + '"';
}

Profile profile_on(const compiler::Callable& callable, const ir::Arrays& arguments,
                   const compiler::Binding& binding) {
  const compiler::Callable& chosen = callable.for_sizes(binding.size_values);
  const ir::Program program = compiler::with_named_sizes(chosen.program);
  ir::SizeMap sizes = binding.sizes;
  for (std::size_t i = 0; i < program.sizes.size(); ++i)
    sizes[program.sizes[i].symbol] = binding.size_values[i];
  const ir::Arrays arrays =
      buffers_for(program, arguments, binding, runtime::device_name(callable.device));
  std::vector<void*> buffers;
  for (const Array& array : arrays) buffers.push_back(array.data());

  const Marked code = compile_marked(chosen, program);

  Profile best;
  const Clock::time_point deadline = Clock::now() + kPatience;
  // All ranks must make equally many calls, whatever their clocks say.
  const bool may_repeat = !ir::waits_for_ranks(program.graph);
  for (int i = 0; i < 2 || (may_repeat && i < kMostCalls && Clock::now() < deadline); ++i) {
    // Every call starts from the present state.
    ir::Arrays state;
    for (std::size_t k = arguments.size(); k < arguments.size() + program.updated; ++k)
      buffers[k] =
          state.emplace_back(runtime::copy_to(chosen.device, arrays[k].dtype(), arrays[k].view()))
              .data();
    Stopwatch watch(code.summaries.size(), callable.device);
    code.run(buffers.data(), binding.size_values,
             {.sees_prints = false, .mark = [&](int kernel) { watch.mark(kernel); }});
    watch.mark(-1);
    if (i == 0 || watch.profile.seconds < best.seconds) best = watch.profile;
  }
  for (std::size_t i = 0; i < code.summaries.size(); ++i) {
    const passes::StepSummary& summary = code.summaries[i];
    Profile::Kernel& kernel = best.kernels[i];
    const auto total = [&](const Size& size) {
      return static_cast<double>(ir::value_of(ir::upper_bound(size), sizes)) *
             static_cast<double>(kernel.runs);
    };
    kernel = {summary.title,  summary.lines,        kernel.runs,
              kernel.seconds, total(summary.bytes), total(summary.flops)};
  }
  return best;
}

}  // namespace

Profile Function::profile(const std::vector<Array>& arguments, Site site) const {
  const ir::PublicCall call("profile", site);
  const ir::Arrays all =
      compiler::with_resizable(callable_->program, compiler::paired(inputs(), arguments));
  std::vector<ArrayView> views;
  views.reserve(all.size());
  for (const Array& argument : all) views.push_back(argument.view());
  Profile profile;
  compiler::Binder(callable_->program, ir::current_origin())
      .with_enough_room(views, [&](const compiler::Binding& binding) {
        profile = profile_on(*callable_, all, binding);
      });
  return profile;
}

std::string Profile::text() const {
  std::multimap<double, const Kernel*, std::greater<>> by_time;
  for (const Kernel& kernel : kernels) {
    if (kernel.runs > 0) by_time.emplace(kernel.seconds, &kernel);
  }
  std::string text = "     time µs  share   runs        MB    GB/s  GFLOP/s  kernel\n";
  for (const auto& [time, kernel] : by_time) {
    const double per_nanosecond = time > 0 ? 1e-9 / time : 0;
    text += fmt::format("{:12.1f} {:5.1f}% {:6} {:9.2f} {:7.1f} {:8.1f}  {}: {}\n", time * 1e6,
                        100 * time / seconds, kernel->runs, kernel->bytes * 1e-6,
                        kernel->bytes * per_nanosecond, kernel->flops * per_nanosecond,
                        kernel->name, kernel->lines);
  }
  return text + fmt::format("{:12.1f} in all\n", seconds * 1e6);
}

std::string Profile::trace() const {
  std::string json = R"({"displayTimeUnit": "ns", "traceEvents": [)";
  for (const Event& event : events) {
    const Kernel& kernel = kernels[event.kernel];
    json += fmt::format(
        R"({}{{"name": {}, "ph": "X", "pid": 1, "tid": 1, "ts": {:.3f}, "dur": {:.3f}, "args": {{"lines": {}}}}})",
        &event == events.data() ? "\n" : ",\n", json_string(kernel.name), event.start * 1e6,
        event.seconds * 1e6, json_string(kernel.lines));
  }
  return json + "\n]}\n";
}

}  // namespace croton
