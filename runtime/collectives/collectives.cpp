#include "collectives/collectives.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <future>
#include <mutex>
#include <thread>

#include "collectives/combiners.hpp"
#include "collectives/open_mpi.hpp"
#include "croton/error.hpp"
#include "host/environment.hpp"

namespace croton::runtime {
namespace {

using Clock = std::chrono::steady_clock;
using Handle = OpenMpi::Handle;

/// MPI counts in ints.
constexpr std::int64_t kLargestPiece = 1 << 27;

struct Intent {
  enum Kind : std::int64_t { reduce, broadcast, barrier, leave };
  Kind kind = barrier;
  std::int64_t count = 0;
  std::int64_t dtype = 0;
  /// How to combine, or the root.
  std::int64_t detail = 0;
  std::int64_t number = 0;

  bool operator==(const Intent&) const = default;

  std::string text() const {
    if (kind == barrier) return "waits at a barrier";
    if (kind == leave) return "has finished";
    const std::string what = fmt::format("{} x {}", count, name_of(static_cast<DType>(dtype)));
    if (kind == broadcast) return fmt::format("broadcasts {} from rank {}", what, detail);
    return fmt::format("is at its function's all-reduce {}, the {} of {}", number,
                       std::array{"sum", "max", "min"}.at(detail), what);
  }
};

/// The launcher kills all ranks when one exits like this.
[[noreturn]] void end_job(const std::string& cause) {
  std::fflush(nullptr);
  std::fprintf(stderr, "croton: rank %d ends the job: %s\n", launch().rank, cause.c_str());
  std::_Exit(1);
}

std::chrono::seconds patience() {
  constexpr std::uint64_t kDefault = 1800;
  constexpr std::uint64_t kLongest = 1'000'000'000;
  const std::string text = environment("CROTON_RANK_TIMEOUT");
  const std::uint64_t seconds = text.empty() ? kDefault : parse_count(text).value_or(0);
  if (seconds < 1 || seconds > kLongest) {
    throw Error(fmt::format(
        "CROTON_RANK_TIMEOUT is \"{}\", but must be a whole number of seconds from 1", text));
  }
  return std::chrono::seconds(seconds);
}

int never_copy(Handle /*communicator*/, int /*key*/, void* /*state*/, void* /*in*/, void* /*out*/,
               int* copied) {
  *copied = 0;
  return 0;
}

class Job {
 public:
  /// Never destroyed: it is still needed while the process exits.
  static Job& get() {
    static Job& job = *new Job;
    if (job.process_ != getpid()) throw Error("a forked process is not a rank of the job");
    return job;
  }

  /// As MPI sees it.
  const Launch& place() const { return place_; }

  void all_reduce(char* to, const char* from, std::int64_t count, DType dtype, Combine combine,
                  int number) {
    const std::scoped_lock lock(mutex_);
    agree({Intent::reduce, count, static_cast<int>(dtype), static_cast<int>(combine), number});
    const auto index = static_cast<std::size_t>(dtype);
    for (std::int64_t done = 0; done < count; done += kLargestPiece) {
      const std::size_t at = done * itemsize(dtype);
      mpi_.allreduce(from + at, to + at, static_cast<int>(std::min(count - done, kLargestPiece)),
                     types_[index], ops_[index][static_cast<std::size_t>(combine)], world_);
    }
  }

  void broadcast(const Array& array, int root) {
    const std::scoped_lock lock(mutex_);
    agree({Intent::broadcast, array.size(), static_cast<int>(array.dtype()), root});
    const auto bytes = static_cast<std::int64_t>(array.nbytes());
    for (std::int64_t done = 0; done < bytes; done += kLargestPiece) {
      mpi_.bcast(static_cast<char*>(array.data()) + done,
                 static_cast<int>(std::min(bytes - done, kLargestPiece)), byte_, root, world_);
    }
  }

  void barrier() {
    const std::scoped_lock lock(mutex_);
    agree({Intent::barrier});
  }

 private:
  Job() {
    int started = 0;
    mpi_.initialized(&started);
    with_deadline([&] {
      int provided = 0;
      if (started == 0) mpi_.init_thread(nullptr, nullptr, OpenMpi::kThreadSerialized, &provided);
      mpi_.comm_dup(mpi_.handle("comm_world"), &world_);
      find_place();
    });
    intents_.resize(place_.size);
    find_types_and_ops();
    // MPI_Finalize begins by deleting this attribute, whoever calls it.
    int key = 0;
    mpi_.comm_create_keyval(never_copy, leave, &key, this);
    mpi_.comm_set_attr(mpi_.handle("comm_self"), key, nullptr);
    if (started == 0) on_exit(finish, this);
  }

  /// Starting blocks until every rank does it, and one may have exited before that.
  template <class Work>
  void with_deadline(const Work& work) const {
    std::promise<void> done;
    const std::jthread watchdog([&, finished = done.get_future()] {
      if (finished.wait_for(patience_) == std::future_status::timeout) give_up("to start");
    });
    work();
    done.set_value();
  }

  [[noreturn]] void give_up(const std::string& what) const {
    end_job(
        fmt::format("it has waited {} s for the other ranks {}. If that is too short, set "
                    "CROTON_RANK_TIMEOUT",
                    patience_.count(), what));
  }

  void find_place() {
    mpi_.comm_rank(world_, &place_.rank);
    mpi_.comm_size(world_, &place_.size);
    Handle machine = nullptr;
    mpi_.comm_split_type(world_, OpenMpi::kCommTypeShared, 0, mpi_.handle("info_null"), &machine);
    mpi_.comm_rank(machine, &place_.local_rank);
    mpi_.comm_size(machine, &place_.local_size);
  }

  void find_types_and_ops() {
    for (std::size_t i = 0; i < types_.size(); ++i) {
      types_[i] = mpi_.type(static_cast<DType>(i));
      for (const Combine combine : {Combine::sum, Combine::max, Combine::min}) {
        Handle& op = ops_[i][static_cast<std::size_t>(combine)];
        op = mpi_.handle("op_sum");
        if (auto* own = combiner_of(static_cast<DType>(i), combine)) mpi_.op_create(own, 1, &op);
      }
    }
  }

  void agree(const Intent& own) {
    if (left_) throw Error("MPI has been finalised");
    Handle request = nullptr;
    mpi_.iallgather(&own, sizeof own, byte_, intents_.data(), sizeof own, byte_, world_, &request);
    const Clock::time_point start = Clock::now();
    for (int done = 0; mpi_.test(&request, &done, nullptr), done == 0;) {
      const Clock::duration waited = Clock::now() - start;
      // One that has finished may wait for long, while another saves or evaluates.
      if (waited > patience_ && own.kind != Intent::leave) give_up("while it " + own.text());
      constexpr std::chrono::milliseconds kLongWait(20);
      if (waited > kLongWait) std::this_thread::sleep_for(kLongWait / 100);
    }
    for (std::size_t rank = 0; rank < intents_.size(); ++rank) {
      if (intents_[rank] == own) continue;
      end_job(fmt::format("it {}, but rank {} {}", own.text(), rank, intents_[rank].text()));
    }
  }

  static int leave(Handle /*communicator*/, int /*key*/, void* /*value*/, void* self) {
    Job& job = *static_cast<Job*>(self);
    const std::scoped_lock lock(job.mutex_);
    job.agree({Intent::leave});
    job.left_ = true;
    return 0;
  }

  /// After a failure, finalising would wait for the other ranks, whom the launcher kills.
  static void finish(int status, void* self) {
    const Job& job = *static_cast<Job*>(self);
    if (status != 0 || job.process_ != getpid() || job.left_) return;
    std::fflush(nullptr);
    job.mpi_.finalize();
  }

  static constexpr std::size_t kTypes = static_cast<std::size_t>(float64) + 1;

  const std::chrono::seconds patience_ = patience();
  const OpenMpi mpi_;
  const pid_t process_ = getpid();
  Handle byte_ = mpi_.type(uint8);
  Handle world_ = nullptr;
  Launch place_;
  std::array<Handle, kTypes> types_{};
  std::array<std::array<Handle, 3>, kTypes> ops_{};
  /// Guards what follows, and MPI itself.
  std::mutex mutex_;
  std::vector<Intent> intents_;
  bool left_ = false;
};

[[noreturn]] void refuse_to_join(const Launch& claim, const char* cause) {
  throw Error(fmt::format(
      "this process was started as rank {} of {}, but {}. Start the ranks with Open MPI's mpirun "
      "or with srun --mpi=pmix. If each is meant to work alone, set OMPI_COMM_WORLD_SIZE=1",
      claim.rank, claim.size > 0 ? std::to_string(claim.size) : "a job", cause));
}

void join(const Launch& claim) {
  if (!claim.confirmed && environment("PMIX_RANK").empty())
    refuse_to_join(claim, "its launcher does not offer PMIx, by which the ranks find one another");
  // An MPI that cannot reach the launcher makes each process a job of its own.
  const Launch& place = Job::get().place();
  if (place.rank != claim.rank || (claim.size > 0 && place.size != claim.size))
    refuse_to_join(claim, "Open MPI does not find the same job");
  confirm_launch(place);
}

}  // namespace

Launch join_job() {
  // Once is enough, and a forked worker may still ask whose it is.
  [[maybe_unused]] static const bool joined = [] {
    if (const Launch claim = launch(); claim.size != 1) join(claim);
    return true;
  }();
  return launch();
}

Launch place_in_job() {
  const Launch place = launch();
  return place.confirmed ? place : join_job();
}

void all_reduce(void* to, const void* from, std::int64_t count, int dtype, int combine,
                int number) noexcept {
  try {
    Job::get().all_reduce(static_cast<char*>(to), static_cast<const char*>(from), count,
                          static_cast<DType>(dtype), static_cast<Combine>(combine), number);
  } catch (const std::exception& error) {
    end_job(error.what());
  }
}

void broadcast(const Array& array, int root) {
  if (join_job().size > 1) Job::get().broadcast(array, root);
}

void barrier() {
  if (join_job().size > 1) Job::get().barrier();
}

}  // namespace croton::runtime
