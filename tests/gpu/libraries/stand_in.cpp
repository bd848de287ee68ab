#include "stand_in.hpp"

#include <dlfcn.h>

#include <cstdio>
#include <mutex>
#include <sstream>
#include <utility>

#include "host/environment.hpp"
#include "values/number.hpp"

namespace croton::stand_in {
namespace {

std::mutex calls_mutex;
std::string calls;
thread_local void* running_on = nullptr;

[[noreturn]] void die(const char* reason) {
  std::fprintf(stderr, "stand-in: %s\n", reason);
  std::abort();
}

template <class Function>
Function* driver_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), name));
}

}  // namespace

std::vector<int> setting(std::string_view name) {
  std::istringstream words(runtime::environment("STAND_IN_LIBRARIES"));
  std::vector<int> numbers;
  for (std::string word; words >> word;) {
    if (!word.starts_with(std::string(name) + "=")) continue;
    std::istringstream list(word.substr(name.size() + 1));
    for (std::string number; std::getline(list, number, ',');) numbers.push_back(std::stoi(number));
  }
  return numbers;
}

int setting_or(std::string_view name, int otherwise) {
  const std::vector<int> numbers = setting(name);
  return numbers.empty() ? otherwise : numbers[0];
}

void record(const std::string& line) {
  constexpr std::size_t kMostUnread = 1 << 20;
  const std::scoped_lock lock(calls_mutex);
  if (calls.size() > kMostUnread) calls.clear();
  calls += line + "\n";
}

void enqueue(void* stream, const std::function<void()>& work) {
  if (stream == nullptr) return work();
  const std::function<void()> queued = [=] {
    running_on = stream;
    work();
    running_on = nullptr;
  };
  if (driver_function<int(void*, const std::function<void()>*)>("stand_in_enqueue")(stream,
                                                                                    &queued) != 0)
    die("a library was given a stream of another context");
}

void* on_host(const void* address, std::size_t bytes) {
  void* host = const_cast<void*>(address);
  if (running_on != nullptr && driver_function<int(void*, const void*, std::size_t, void**)>(
                                   "stand_in_resolve")(running_on, address, bytes, &host) != 0)
    die("a library was given memory that is not the device's, or too little of it");
  return host;
}

int synchronize(void* stream) {
  return stream == nullptr ? 0 : driver_function<int(void*)>("cuStreamSynchronize")(stream);
}

std::vector<double> read_values(const void* from, DType dtype, std::int64_t count) {
  const Array wide =
      Array::borrow(dtype, {count}, on_host(from, count * itemsize(dtype))).astype(float64);
  return {wide.values<double>().begin(), wide.values<double>().end()};
}

void write_value(void* to, DType dtype, std::int64_t position, double value) {
  if (dtype == float64) {
    static_cast<double*>(to)[position] = value;
  } else if (dtype == float32) {
    static_cast<float*>(to)[position] = static_cast<float>(value);
  } else {
    static_cast<std::uint16_t*>(to)[position] =
        runtime::half_bits(static_cast<float>(value), dtype);
  }
}

bool overwrites(const void* alpha, const void* beta, DType dtype) {
  const DType scale = dtype == float64 ? float64 : float32;
  return read_values(alpha, scale, 1)[0] == 1 && read_values(beta, scale, 1)[0] == 0;
}

}  // namespace croton::stand_in

const char* stand_in_calls() {
  static std::string taken;
  const std::scoped_lock lock(croton::stand_in::calls_mutex);
  taken = std::exchange(croton::stand_in::calls, {});
  return taken.c_str();
}
