#include "gpu/libraries.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <map>
#include <unordered_map>
#include <vector>

#include "croton/cudnn.hpp"
#include "croton/dtype.hpp"
#include "croton/error.hpp"
#include "gpu/algorithm_report.hpp"
#include "gpu/driver.hpp"
#include "gpu/dynamic_library.hpp"
#include "host/environment.hpp"
#include "host/fork_safe_mutex.hpp"

namespace croton::runtime::gpu {
namespace {

using cudaStream_t = void*;
using cublasHandle_t = void*;
using cudnnHandle_t = void*;
using cudnnBackendDescriptor_t = void*;
using cudnnTensorDescriptor_t = void*;
using cudnnFilterDescriptor_t = void*;
using cudnnConvolutionDescriptor_t = void*;
using cudnnPoolingDescriptor_t = void*;
using cudnnConvolutionFwdAlgoPerf_t = AlgorithmReport;
using cudnnConvolutionBwdFilterAlgoPerf_t = AlgorithmReport;
using cudnnConvolutionBwdDataAlgoPerf_t = AlgorithmReport;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names.
#define CROTON_ENUM(name) using name = int;
#define CROTON_CONSTANT(name, value) constexpr int name = value;
#define CROTON_CUBLAS(Result, name, ...) Result (*name)(__VA_ARGS__);
#define CROTON_CUDNN CROTON_CUBLAS
#include "gpu/library_api.inc"
// NOLINTEND(bugprone-macro-parentheses)

DynamicLibrary open_library(bool cudnn) {
  if (cudnn) {
    return {"cuDNN", {"libcudnn.so.9", "libcudnn.so.8"}, "install cuDNN 9 for faster convolutions"};
  }
  constexpr const char* kRemedy =
      "install the CUDA toolkit of the driver's version for faster matrix products";
  // One that is newer than the driver loads, but cannot start.
  if (driver_version() / 1000 == 12)
    return {"cuBLAS", {"libcublas.so.12", "libcublas.so.11"}, kRemedy};
  return {"cuBLAS", {"libcublas.so.13", "libcublas.so.12", "libcublas.so.11"}, kRemedy};
}

/// Points the functions above into one of the two libraries. Gives why it cannot, or nothing.
std::string bind_functions(bool cudnn) {
  try {
    const DynamicLibrary library = open_library(cudnn);
#define CROTON_ENUM(name)
#define CROTON_CONSTANT(name, value)
#define CROTON_CUBLAS(Result, name, ...) \
  if (!cudnn) library.bind(name, #name);
#define CROTON_CUDNN(Result, name, ...) \
  if (cudnn) library.bind(name, #name);
#include "gpu/library_api.inc"  // NOLINT(readability-duplicate-include)
    return "";
  } catch (const DeviceError& error) {
    return error.what();
  }
}

/// A library that failed is tried again once the process has loaded any other, since that may have
/// been this one, from a place that only its loader knows.
template <bool kCudnn>
std::string load_failure() {
  static constinit std::atomic<bool> is_bound = false;
  if (is_bound.load(std::memory_order_acquire)) return "";
  const std::scoped_lock lock(fork_safe_mutex<Libraries>());
  static auto& failure = *new std::string;
  static std::uint64_t tried_after = 0;
  if (is_bound || tried_after == libraries_loaded()) return failure;
  failure = bind_functions(kCudnn);
  tried_after = libraries_loaded();
  is_bound = failure.empty();
  return failure;
}

bool loaded(const std::string& failure) {
  if (!failure.empty()) warn_once(failure + ". Generated kernels do the work meanwhile");
  return failure.empty();
}

#include "gpu/c/calls.inc"
#include "gpu/c/services.inc"

static_assert(CT_LIB_FLOAT16 == static_cast<int>(float16) &&
              CT_LIB_BFLOAT16 == static_cast<int>(bfloat16) &&
              CT_LIB_FLOAT32 == static_cast<int>(float32) &&
              CT_LIB_FLOAT64 == static_cast<int>(float64));

/// What the C code asks of its surroundings. It is C, so nothing may be thrown through it.
class Owner {
 public:
  explicit Owner(Libraries::Allocate allocate) : allocate_(std::move(allocate)) {}

  void* allocate(std::size_t bytes) {
    try {
      const std::shared_ptr<void> block = allocate_(bytes);
      if (block) blocks_.emplace(block.get(), block);
      return block.get();
    } catch (const DeviceError&) {
      return nullptr;
    }
  }
  void release(void* memory) { blocks_.erase(memory); }

  int recall(const ct_lib_windows& call) const {
    const auto found = winners.find(key_of(call));
    return found == winners.end() ? -1 : found->second;
  }
  void remember(const ct_lib_windows& call, int algorithm) {
    winners[key_of(call)] = algorithm;
    ++timings;
  }

  std::map<std::string, int> winners;
  std::int64_t timings = 0;

 private:
  static std::string key_of(const ct_lib_windows& call) {
    std::vector<std::int64_t> numbers(sizeof call / sizeof(std::int64_t));
    std::memcpy(numbers.data(), &call, sizeof call);
    return fmt::format("{} {}", cudnnGetVersion(), fmt::join(numbers, " "));
  }

  Libraries::Allocate allocate_;
  std::unordered_map<void*, std::shared_ptr<void>> blocks_;
};

#define CT_LIB_OWNER(libraries) (static_cast<Owner*>((libraries)->owner))
#define CT_LIB_ALLOCATE(libraries, bytes) CT_LIB_OWNER(libraries)->allocate(bytes)
#define CT_LIB_FREE(libraries, memory) CT_LIB_OWNER(libraries)->release(memory)
#define CT_LIB_LOAD_CUBLAS() loaded(load_failure<false>())
#define CT_LIB_LOAD_CUDNN() loaded(load_failure<true>())
#define CT_LIB_RECALL(libraries, call) CT_LIB_OWNER(libraries)->recall(*(call))
#define CT_LIB_REMEMBER(libraries, call, algorithm) \
  CT_LIB_OWNER(libraries)->remember(*(call), algorithm)

#include "gpu/c/libraries.inc"

#include "gpu/c/cublas.inc"
#include "gpu/c/cudnn.inc"

#include "gpu/c/choosing.inc"
#include "gpu/c/graphs.inc"

#include "gpu/c/engines.inc"

#include "gpu/c/attention.inc"

std::string failed_function(const ct_libraries& libraries) {
  const bool is_cudnn = std::string_view(libraries.failed_function).starts_with("cudnn");
  return fmt::format(
      "{} failed with {}", libraries.failed_function,
      (is_cudnn ? cudnnGetErrorString : cublasGetStatusName)(libraries.failed_status));
}

std::string failed_algorithm(const ct_lib_ranking& ranking) {
  const ct_lib_windows& call = ranking.call;
  constexpr const char* kDirections[] = {"fwd", "bwd_filter", "bwd_data"};
  const char* direction = kDirections[call.kind - CT_LIB_CONVOLUTION];
  const std::vector<cudnn::Algorithm> all =
      cudnn::definitions(installed_cudnn_version()).algorithms(direction);
  const auto alias_of = [&](std::int64_t value) {
    const auto found = std::ranges::find(all, value, &cudnn::Algorithm::value);
    return found == all.end() ? std::to_string(value) : found->alias;
  };
  std::vector<std::string> others;
  for (int i = 0; i < ranking.count; ++i) {
    if (ranking.algorithms[i] != call.algorithms[0])
      others.push_back(alias_of(ranking.algorithms[i]));
  }
  std::vector input{call.batch, call.channels};
  std::vector filter{call.filters, call.channels / call.groups};
  for (int i = 0; i < call.rank; ++i) {
    input.push_back(call.axes[i].size);
    filter.push_back(call.axes[i].length);
  }
  return fmt::format(
      "conv: cuDNN cannot run the {} algorithm '{}' on the input [{}] and the kernel [{}] {}; {}",
      direction, alias_of(call.algorithms[0]), fmt::join(input, ", "), fmt::join(filter, ", "),
      call.workspace_limit >= 0 ? fmt::format("in a workspace of {} bytes", call.workspace_limit)
                                : "in the memory that is free",
      others.empty() ? "nor any other, so leave the choice to 'heuristic'"
                     : fmt::format("these can work: {}", fmt::join(others, ", ")));
}

}  // namespace

struct Libraries::State {
  Owner owner;
  ct_libraries libraries{};
};

Libraries::Libraries(void* stream, Allocate allocate)
    : state_(new State{Owner(std::move(allocate))}) {
  state_->libraries.stream = stream;
  state_->libraries.owner = &state_->owner;
}

Libraries::~Libraries() { ct_libraries_close(&state_->libraries); }

int Libraries::call(const std::int64_t* call, int count, void* const* operands) {
  ct_libraries& libraries = state_->libraries;
  const int outcome = ct_library_call(&libraries, call, count, operands);
  if (libraries.failed_ranking != nullptr)
    throw DeviceError(failed_algorithm(*libraries.failed_ranking));
  if (outcome == CT_DEVICE_FAILED && libraries.failed_function == nullptr) throw std::bad_alloc();
  if (outcome == CT_DEVICE_FAILED) throw DeviceError(failed_function(libraries));
  if (libraries.failed_function != nullptr)
    warn_once(failed_function(libraries) + ", so generated kernels do that library's work");
  return outcome;
}

std::int64_t Libraries::timings() const { return state_->owner.timings; }

std::string Libraries::winners() const {
  std::string text;
  for (const auto& [key, algorithm] : state_->owner.winners)
    text += fmt::format("{}:{}\n", key, algorithm);
  return text;
}

void Libraries::seed(std::string_view winners) {
  for (std::size_t end = 0; (end = winners.find('\n')) != std::string_view::npos;) {
    const std::string_view line = winners.substr(0, end);
    winners.remove_prefix(end + 1);
    const std::size_t colon = line.find(':');
    if (colon == std::string_view::npos) continue;
    const auto algorithm = parse_count(line.substr(colon + 1));
    if (algorithm && *algorithm < CT_LIB_MOST_ALGORITHMS)
      state_->owner.winners.emplace(line.substr(0, colon), static_cast<int>(*algorithm));
  }
}

std::int64_t installed_cudnn_version() {
  return load_failure<true>().empty() ? static_cast<std::int64_t>(cudnnGetVersion()) : 0;
}

std::string describe_cublas() {
  return load_failure<false>().empty() ? open_library(false).path() : load_failure<false>();
}

std::string describe_cudnn() {
  if (!load_failure<true>().empty()) return load_failure<true>();
  return fmt::format("version {}, {}", installed_cudnn_version(), open_library(true).path());
}

std::string libraries_source() {
  constexpr std::pair<std::string_view, std::string_view> kTexts[] = {
#include "library_texts.inc"
  };
  std::string source;
  for (const auto& [name, text] : kTexts) source += fmt::format("{}\n", text);
  return source;
}

}  // namespace croton::runtime::gpu
