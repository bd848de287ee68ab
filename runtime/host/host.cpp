#include "host/host.hpp"

#include <fmt/core.h>

#include "collectives/launch.hpp"
#include "croton/error.hpp"
#include "host/environment.hpp"
#include "host/made_once.hpp"
#include "host/thread_pool.hpp"
#include "host/usable_cpus.hpp"

namespace croton::runtime {
namespace {

constexpr std::uint64_t kMaxThreads = 1024;

int thread_count() {
  const std::string text = environment("CROTON_THREADS");
  if (text.empty()) {
    const Launch place = launch();
    if (place.local_size == 1) return usable_cpus();
    return cpus_of_rank(place, usable_cpus(), launcher_cpus());
  }
  const std::uint64_t count = parse_count(text).value_or(0);
  if (count < 1 || count > kMaxThreads) {
    throw Error(fmt::format("CROTON_THREADS is \"{}\", but must be a whole number from 1 to {}",
                            text, kMaxThreads));
  }
  return static_cast<int>(count);
}

}  // namespace

const Host& host() {
  return made_once([] { return ThreadPool(thread_count()); }).services();
}

}  // namespace croton::runtime
