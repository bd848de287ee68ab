#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "gpu/driver.hpp"
#include "gpu/libraries.hpp"
#include "gpu/pool.hpp"

namespace croton::runtime::gpu {

/// One GPU, in the primary context that other libraries use too. All of Croton's work on it goes
/// onto one stream, and threads take turns to queue theirs. Failures throw DeviceError.
class Device {
 public:
  /// Keeps other threads off the stream, and makes the context current. Turns may nest. Take the
  /// locks of shared values first.
  class Turn {
   public:
    explicit Turn(Device& device);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

   private:
    Device& device_;
    std::scoped_lock<std::recursive_mutex> lock_;
  };

  /// Lives as long as the process.
  static Device& get(int number);

  /// Uninitialised, aligned to 256 bytes and never null.
  std::shared_ptr<void> allocate(std::size_t bytes);
  /// Returns to the driver the memory that waits to be used again.
  void release_idle();

  /// These two return when the host's memory is no longer involved.
  void upload(void* to, const void* from, std::size_t bytes);
  void download(void* to, const void* from, std::size_t bytes);
  void copy(void* to, const void* from, std::size_t bytes);
  /// Queues a small download, which `collect` later waits for, and not for what follows it. Both
  /// belong in one turn.
  void post(const void* from, std::size_t bytes, bool is_captured);
  void collect(void* to, std::size_t bytes);
  /// Waits for all that is queued.
  void synchronize();

  /// Whether no other library can change or free this memory, so that work on it may stay queued.
  bool is_private(const void* address) const { return pool_.is_private(address); }
  /// Hands memory to another library. Its stream, if not null, first waits for what is queued here.
  void lend(const void* address, CUstream_st* consumer);
  /// The stream that another library may make wait for its own work, outside a turn. That would be
  /// an error on `stream()` while another thread captures it.
  CUstream_st* inbox() const { return inbox_; }
  /// Makes later work wait for all that the inbox waits for.
  void follow_inbox();

  /// Use them during a turn.
  Libraries& libraries() { return *libraries_; }

  const Driver& api;
  const int number;
  CUstream_st* stream() const { return stream_; }
  /// Such as "sm_90".
  const std::string& arch() const { return arch_; }
  const std::string& model() const { return model_; }

 private:
  explicit Device(int number);
  void* allocate_block(std::size_t size);
  void order(CUstream_st* earlier, CUstream_st* later);

  std::string arch_;
  std::string model_;
  CUctx_st* context_ = nullptr;
  CUstream_st* stream_ = nullptr;
  CUstream_st* inbox_ = nullptr;
  CUevent_st* event_ = nullptr;
  CUevent_st* posted_ = nullptr;
  /// Pinned, so that a copy to it does not block.
  void* mailbox_ = nullptr;
  std::recursive_mutex mutex_;
  Pool pool_;
  std::unique_ptr<Libraries> libraries_;
};

}  // namespace croton::runtime::gpu
