// Timing a call, through a build of its code that marks the start of every kernel.

#include <chrono>

#include "distributed/all_reduce.hpp"
#include "function/callable.hpp"
#include "function/executable.hpp"
#include "function/pipeline.hpp"

namespace croton {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kMostEvents = 100000;
/// The fastest of several calls counts, since the first pays for cold caches and fresh pages.
constexpr int kMostCalls = 20;
constexpr std::chrono::milliseconds kPatience{300};

/// Begins as the generated code's `ct_timed_host`.
struct TimedHost {
  runtime::Host host;
  void (*mark)(const void* self, int kernel);
  Profile* profile;
  Clock::time_point start;
  mutable Profile::Event open{-1};
};

void mark(const void* self, int kernel) {
  const auto& timed = *static_cast<const TimedHost*>(self);
  Profile& profile = *timed.profile;
  profile.seconds = std::chrono::duration<double>(Clock::now() - timed.start).count();
  if (Profile::Event& last = timed.open; last.kernel >= 0) {
    last.seconds = profile.seconds - last.start;
    profile.kernels[last.kernel].seconds += last.seconds;
    ++profile.kernels[last.kernel].runs;
    if (profile.events.size() < kMostEvents) profile.events.push_back(last);
  }
  timed.open = {kernel, profile.seconds};
}

/// One array per buffer of the entry point. Shared values are copies, so that they stay as they
/// are.
ir::Arrays buffers_for(const ir::Program& program, const ir::Arrays& arguments,
                       const compiler::Binding& binding) {
  ir::Arrays arrays;
  for (std::size_t i = 0; i < arguments.size(); ++i)
    arrays.push_back(arguments[i].to("cpu").astype(program.declared[i].dtype()));
  for (const Tensor& shared : program.shared) arrays.push_back(Shared(shared).get_value());
  arrays = ir::joined(std::move(arrays), program.constants);
  for (std::size_t i = 0; i < program.result_count(); ++i)
    arrays.push_back(Array::empty(program.graph.outputs[i].dtype(), binding.result_shapes[i]));
  return arrays;
}

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
    quoted +=
        is_plain ? std::string(1, c) : fmt::format("\\u{:04x}", static_cast<unsigned char>(c));
  }
  return quoted + '"';
}

}  // namespace

Profile Function::profile(const std::vector<Array>& arguments, Site site) const {
  const ir::PublicCall call("profile", site);
  const ir::Program& program = callable_->program;
  if (callable_->options.device != "cpu")
    ir::fail<DeviceError>(
        "times only the CPU's kernels; on a GPU, run the program under Nsight Systems");
  std::vector<ArrayView> views;
  views.reserve(arguments.size());
  for (const Array& argument : arguments) views.push_back(argument.view());
  const auto binding = compiler::Binder(program, ir::current_origin()).bind(views);
  const ir::Arrays arrays = buffers_for(program, arguments, *binding);
  std::vector<void*> buffers;
  for (const Array& array : arrays) buffers.push_back(array.data());

  compiler::Plans plans = compiler::plan_with_preparation(program);
  const codegen::Source source =
      compiler::source_of(program, std::move(plans.call), {.marks = true});
  const std::string text = compiler::loadable(source, plans.prepared_bytes);
  const compiler::Executable code(program, std::move(plans), text);

  Profile best;
  const Clock::time_point deadline = Clock::now() + kPatience;
  // All ranks must make equally many calls, whatever their clocks say.
  const bool may_repeat = !ir::waits_for_ranks(program.graph);
  for (int i = 0; i < 2 || (may_repeat && i < kMostCalls && Clock::now() < deadline); ++i) {
    Profile profile{std::vector<Profile::Kernel>(source.marked.size())};
    profile.events.reserve(best.events.size());
    const TimedHost timed{runtime::host(), mark, &profile, Clock::now()};
    code.run(buffers.data(), binding->size_values, timed.host);
    mark(&timed, -1);
    if (i == 0 || profile.seconds < best.seconds) best = std::move(profile);
  }
  for (std::size_t i = 0; i < source.marked.size(); ++i) {
    const passes::StepSummary& summary = source.marked[i];
    Profile::Kernel& kernel = best.kernels[i];
    const auto total = [&](const Size& size) {
      return static_cast<double>(ir::value_of(ir::upper_bound(size), binding->sizes)) *
             static_cast<double>(kernel.runs);
    };
    kernel = {summary.title,  summary.lines,        kernel.runs,
              kernel.seconds, total(summary.bytes), total(summary.flops)};
  }
  return best;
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
