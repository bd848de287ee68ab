// The global stream.
//
// Seeding begins a new stream, whose draws are numbered from 0 again. A model built twice after the
// same seed is then the same graph, with the same values and the same entry in the cache.

#include <mutex>

#include "croton/random.hpp"
#include "host/fork_safe_mutex.hpp"
#include "host/made_once.hpp"
#include "ir/node.hpp"
#include "scalar/integers.hpp"

namespace croton::random {
namespace {

/// A stream that was the global one, and lives on in whatever drew from it.
struct Retired {
  std::uint64_t first_seed;
  std::weak_ptr<const ir::Node> state;
};

struct Global {
  runtime::SharedMutex mutex;
  std::uint64_t first_seed = 0;
  Stream stream{first_seed};
  std::vector<Retired> retired;
};

Global& global() {
  return runtime::made_once([] { return Global(); });
}

/// Streams that began with different seeds must not become copies of each other.
std::uint64_t seed_for(const Retired& stream, std::uint64_t seed) {
  using ir::integers::wrapped;
  if (stream.first_seed == seed) return seed;
  return ir::integers::bits(ir::integers::philox({wrapped(seed), -1, wrapped(stream.first_seed)}));
}

}  // namespace

std::shared_ptr<Stream::State> Stream::current() const {
  if (state_ != nullptr) return state_;
  const std::lock_guard lock(global().mutex);
  return global().stream.state_;
}

Stream global_stream() {
  Stream handle;
  handle.state_ = nullptr;
  return handle;
}

void seed(std::uint64_t seed) {
  auto& [mutex, first_seed, stream, retired] = global();
  const std::lock_guard lock(mutex);
  retired.push_back({first_seed, ir::pointer_of(stream.state())});
  first_seed = seed;
  stream = Stream(seed);
  std::erase_if(retired, [](const Retired& old) { return old.state.expired(); });
  for (const Retired& old : retired) {
    if (const ir::NodePtr state = old.state.lock()) {
      Shared(ir::output_of(state))
          .set_value(Array::from(std::vector<std::uint64_t>{seed_for(old, seed), 0}));
    }
  }
}

}  // namespace croton::random
