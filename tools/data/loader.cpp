#include <fmt/core.h>
#include <unistd.h>

#include <bit>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <mutex>
#include <thread>

#include "collectives/collectives.hpp"
#include "croton/data.hpp"
#include "croton/error.hpp"
#include "host/fork_safe_mutex.hpp"
#include "values/extents.hpp"

namespace croton::data {
namespace {

/// The finaliser of SplitMix64.
std::uint64_t mixed(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31U);
}

/// The row at `position` of a random order, found without storing the order. A Feistel network
/// permutes a power of 4, and is applied again until it lands on a row.
std::uint64_t shuffled(std::uint64_t position, std::uint64_t rows, std::uint64_t key) {
  constexpr std::uint64_t kRounds = 8;
  // Halves of fewer bits would favour some orders.
  const unsigned half = std::max(4U, (static_cast<unsigned>(std::bit_width(rows - 1)) + 1) / 2);
  const std::uint64_t mask = (std::uint64_t{1} << half) - 1;
  do {
    for (std::uint64_t round = 0; round < kRounds; ++round) {
      const std::uint64_t low = position & mask;
      position = low << half | ((position >> half ^ mixed(key + low * kRounds + round)) & mask);
    }
  } while (position >= rows);
  return position;
}

struct Place {
  std::uint64_t seed = 0;
  std::int64_t epoch = 0;
  /// The rows of this epoch that all ranks together have had.
  std::int64_t position = 0;
};

/// Which rows make each batch.
struct Batches {
  std::vector<Array> arrays;
  std::int64_t rows = 0;
  std::int64_t batch_size = 0;
  bool shuffle = false;
  bool drop_last = false;
  int rank = 0;
  int ranks = 1;

  std::int64_t count_from(std::int64_t position) const {
    const std::int64_t each = (rows - position) / ranks;
    return each / batch_size + (!drop_last && each % batch_size > 0 ? 1 : 0);
  }

  /// Ranks get equal slices, so that the mean of their means is the mean of the joint batch.
  std::int64_t size_at(const Place& place) const {
    return std::min(batch_size, (rows - place.position) / ranks);
  }

  Place settled(const Place& place) const {
    return count_from(place.position) > 0 ? place : Place{place.seed, place.epoch + 1, 0};
  }

  Place after(Place place) const {
    place.position += size_at(place) * ranks;
    return settled(place);
  }

  Loader::Batch at(const Place& place) const {
    const std::int64_t size = size_at(place);
    const std::uint64_t key = mixed(mixed(place.seed + 0x9e3779b97f4a7c15) + place.epoch);
    std::vector<std::uint64_t> picked(size);
    for (std::int64_t i = 0; i < size; ++i) {
      const std::int64_t position = place.position + rank * size + i;
      picked[i] = shuffle ? shuffled(position, rows, key) : position;
    }
    Loader::Batch batch;
    for (const Array& array : arrays) {
      runtime::Extents shape = array.shape();
      shape[0] = size;
      auto* to = static_cast<char*>(batch.emplace_back(Array::empty(array.dtype(), shape)).data());
      const std::size_t bytes = array.nbytes() / rows;
      for (std::size_t i = 0; bytes > 0 && i < picked.size(); ++i)
        std::memcpy(to + i * bytes, static_cast<const char*>(array.data()) + picked[i] * bytes,
                    bytes);
    }
    return batch;
  }
};

/// A thread that makes batches ahead of their use.
class Prefetcher {
 public:
  Prefetcher(const Batches& batches, const Place& start, std::size_t depth)
      : thread_([this, &batches, start, depth] { work(batches, start, depth); }) {}
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  ~Prefetcher() {
    stop();
    thread_.join();
  }

  /// A forked child has the object, but not its thread.
  bool is_inherited() const { return process_ != getpid(); }

  /// Empty if the thread has failed.
  std::optional<Loader::Batch> take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return stopped_ || !ready_.empty(); });
    if (ready_.empty()) return std::nullopt;
    Loader::Batch batch = std::move(ready_.front());
    ready_.pop_front();
    changed_.notify_all();
    return batch;
  }

 private:
  void stop() {
    const std::scoped_lock lock(mutex_);
    stopped_ = true;
    changed_.notify_all();
  }

  void work(const Batches& batches, Place place, std::size_t depth) {
    try {
      for (;; place = batches.after(place)) {
        Loader::Batch batch = batches.at(place);
        std::unique_lock lock(mutex_);
        ready_.push_back(std::move(batch));
        changed_.notify_all();
        changed_.wait(lock, [&] { return stopped_ || ready_.size() < depth; });
        if (stopped_) return;
      }
    } catch (const std::exception&) {
      stop();  // The caller tries for itself, and so gets the error.
    }
  }

  pid_t process_ = getpid();
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Loader::Batch> ready_;
  bool stopped_ = false;
  std::thread thread_;
};

template <class Failure = ShapeError>
[[noreturn]] void refuse(const std::string& fault) {
  throw Failure("Loader: " + fault);
}

std::int64_t common_rows(const std::vector<Array>& arrays) {
  if (arrays.empty()) refuse("there must be at least one array");
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i].ndim() == 0) refuse(fmt::format("array {} is a scalar, and has no rows", i));
    if (arrays[i].view().device != kHostMemory)
      refuse<DeviceError>(fmt::format("array {} is on a GPU: move it to the CPU", i));
    if (arrays[i].shape()[0] == arrays[0].shape()[0]) continue;
    refuse(fmt::format("array 0 has {} rows, but array {} has {}", arrays[0].shape()[0], i,
                       arrays[i].shape()[0]));
  }
  return arrays[0].shape()[0];
}

template <class T>
T field(const std::map<std::string, Array>& state, const std::string& name) {
  const auto found = state.find(name);
  if (found == state.end() || found->second.size() != 1 || is_floating(found->second.dtype()))
    refuse<FormatError>(fmt::format("the state must have a whole number named '{}'", name));
  return found->second.astype(dtype_of<T>()).template values<T>()[0];
}

}  // namespace

struct Loader::State {
  ~State() { drop_prefetcher(); }

  void drop_prefetcher() {
    if (prefetcher && prefetcher->is_inherited()) std::ignore = prefetcher.release();
    prefetcher.reset();
  }

  Batches batches;
  int prefetch = 0;
  /// Guards what follows.
  runtime::SharedMutex mutex;
  Place place;
  std::unique_ptr<Prefetcher> prefetcher;
};

Loader::Loader(std::vector<Array> arrays, std::int64_t batch_size, const LoaderOptions& options)
    : state_(std::make_shared<State>()) {
  if (batch_size < 1) refuse(fmt::format("the batch size must be positive, not {}", batch_size));
  if (options.prefetch < 0) refuse(fmt::format("prefetch cannot be {}", options.prefetch));
  if (options.rank.has_value() != options.ranks.has_value())
    refuse("give both rank and ranks, or neither");
  const runtime::Launch place = options.rank ? runtime::Launch{} : runtime::place_in_job();
  const int rank = options.rank.value_or(place.rank);
  const int ranks = options.ranks.value_or(place.size);
  if (rank < 0 || rank >= ranks) refuse(fmt::format("there is no rank {} among {}", rank, ranks));
  const std::int64_t rows = common_rows(arrays);
  state_->batches = {std::move(arrays), rows, batch_size, options.shuffle,
                     options.drop_last, rank, ranks};
  state_->prefetch = options.prefetch;
  state_->place.seed = options.seed;
  if (size() > 0) return;
  refuse(fmt::format("{} rows are too few for a {}batch{}", rows, options.drop_last ? "full " : "",
                     ranks > 1 ? fmt::format(" on each of {} ranks", ranks) : ""));
}

Loader::Batch Loader::next() {
  State& state = *state_;
  const std::scoped_lock lock(state.mutex);
  if (state.prefetcher && state.prefetcher->is_inherited()) state.drop_prefetcher();
  if (!state.prefetcher && state.prefetch > 0)
    state.prefetcher = std::make_unique<Prefetcher>(state.batches, state.place, state.prefetch);
  std::optional<Batch> batch = state.prefetcher ? state.prefetcher->take() : std::nullopt;
  if (!batch) {
    state.drop_prefetcher();
    batch = state.batches.at(state.place);
  }
  state.place = state.batches.after(state.place);
  return *std::move(batch);
}

std::int64_t Loader::size() const { return state_->batches.count_from(0); }

std::int64_t Loader::remaining() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->batches.count_from(state_->place.position);
}

std::int64_t Loader::epoch() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->place.epoch;
}

std::map<std::string, Array> Loader::state() const {
  const std::scoped_lock lock(state_->mutex);
  return {{"epoch", Array::scalar(state_->place.epoch)},
          {"position", Array::scalar(state_->place.position)},
          {"rows", Array::scalar(state_->batches.rows)},
          {"seed", Array::scalar(state_->place.seed)},
          {"shuffle", Array::scalar(state_->batches.shuffle)}};
}

void Loader::load_state(const std::map<std::string, Array>& state) {
  const Batches& batches = state_->batches;
  const Place place{field<std::uint64_t>(state, "seed"), field<std::int64_t>(state, "epoch"),
                    field<std::int64_t>(state, "position")};
  if (const auto rows = field<std::int64_t>(state, "rows"); rows != batches.rows)
    refuse<FormatError>(fmt::format("the state is for {} rows, not {}", rows, batches.rows));
  if (field<bool>(state, "shuffle") != batches.shuffle) {
    refuse<FormatError>(fmt::format("the state is from a loader that {}",
                                    batches.shuffle ? "did not shuffle" : "shuffled"));
  }
  if (place.epoch < 0 || place.epoch > INT64_MAX / 2 || place.position < 0 ||
      place.position > batches.rows) {
    refuse<FormatError>(fmt::format("the state is damaged: it is at row {} of epoch {}",
                                    place.position, place.epoch));
  }
  const std::scoped_lock lock(state_->mutex);
  state_->drop_prefetcher();
  state_->place = batches.settled(place);
}

}  // namespace croton::data
