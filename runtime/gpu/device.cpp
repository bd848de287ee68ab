#include "gpu/device.hpp"

#include <fmt/core.h>

#include <array>
#include <cstring>

#include "croton/error.hpp"
#include "host/fork_safe_mutex.hpp"

namespace croton::runtime::gpu {
namespace {

constexpr std::size_t kMailboxBytes = 256;

Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }

double mebibytes(std::size_t bytes) { return static_cast<double>(bytes) / (1U << 20U); }

}  // namespace

// Asking for the driver refuses a forked child, before it can wait for an inherited lock.
Device::Turn::Turn(Device& device) : device_(device), lock_((driver(), device.mutex_)) {
  device.api.check(device.api.cuCtxPushCurrent(device.context_), "use the GPU's context");
}

Device::Turn::~Turn() {
  CUctx_st* context = nullptr;
  device_.api.cuCtxPopCurrent(&context);
}

Device& Device::get(int number) {
  const int count = driver().devices;
  if (number < 0 || number >= count) {
    throw DeviceError(fmt::format(
        "there is no device 'cuda:{}': the driver finds {} (see CUDA_VISIBLE_DEVICES)", number,
        count == 1 ? "only cuda:0" : fmt::format("cuda:0 to cuda:{}", count - 1)));
  }
  const std::scoped_lock lock(fork_safe_mutex<Device>());
  static auto& devices = *new std::vector<Device*>(count);
  if (devices[number] == nullptr) devices[number] = new Device(number);
  return *devices[number];
}

Device::Device(int number) : api(driver()), number(number) {
  constexpr const char* kAction = "open the GPU";
  int handle = 0;
  int major = 0;
  int minor = 0;
  std::array<char, 256> name{};
  api.check(api.cuDeviceGet(&handle, number), kAction);
  api.check(api.cuDeviceGetAttribute(&major, kCapabilityMajor, handle), kAction);
  api.check(api.cuDeviceGetAttribute(&minor, kCapabilityMinor, handle), kAction);
  api.check(api.cuDeviceGetName(name.data(), name.size() - 1, handle), kAction);
  arch_ = fmt::format("sm_{}{}", major, minor);
  model_ = name.data();
  api.check(api.cuDevicePrimaryCtxRetain(&context_, handle), kAction);
  const Turn turn(*this);
  // A stream that synchronises with the default one could not be captured while that is in use.
  api.check(api.cuStreamCreate(&stream_, kNonBlockingStream), kAction);
  api.check(api.cuStreamCreate(&inbox_, kNonBlockingStream), kAction);
  api.check(api.cuEventCreate(&event_, kEventWithoutTiming), kAction);
  api.check(api.cuEventCreate(&posted_, kEventWithoutTiming), kAction);
  api.check(api.cuMemAllocHost(&mailbox_, kMailboxBytes), kAction);
  libraries_ =
      std::make_unique<Libraries>(stream_, [this](std::size_t bytes) { return allocate(bytes); });
}

std::shared_ptr<void> Device::allocate(std::size_t bytes) {
  driver();
  const std::size_t size = Pool::block_size(bytes);
  void* block = pool_.take(size);
  return {block != nullptr ? block : allocate_block(size), [this](void* used) {
            if (!is_forked()) pool_.give_back(used);
          }};
}

void* Device::allocate_block(std::size_t size) {
  const Turn turn(*this);
  if (const std::vector<void*> loans = pool_.recall(size); !loans.empty()) {
    api.check(api.cuCtxSynchronize(), "wait for the GPU");
    for (void* loan : loans) pool_.give_back(loan);
    if (void* block = pool_.take(size)) return block;
  }
  Address address = 0;
  int status = api.cuMemAlloc(&address, size);
  if (status == kOutOfMemory) {
    release_idle();
    status = api.cuMemAlloc(&address, size);
  }
  if (status == kOutOfMemory) {
    std::size_t free = 0;
    std::size_t total = 0;
    api.cuMemGetInfo(&free, &total);
    throw DeviceError(fmt::format(
        "cuda:{} is out of memory: {:.1f} MiB more are needed, but {:.1f} of {:.1f} MiB are free, "
        "and Croton's arrays hold {:.1f} MiB. Use smaller batches, or drop the arrays and "
        "functions that are no longer needed",
        number, mebibytes(size), mebibytes(free), mebibytes(total),
        mebibytes(pool_.bytes_in_use())));
  }
  api.check(status, "allocate memory on the GPU");
  void* const block = reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
  pool_.add(block, size);
  return block;
}

void Device::release_idle() {
  const Turn turn(*this);
  const std::vector<void*> blocks = pool_.remove_idle();
  if (blocks.empty()) return;
  const int status = api.cuCtxSynchronize();
  for (void* block : blocks) api.cuMemFree(address_of(block));
  api.check(status, "wait for the GPU");
}

void Device::upload(void* to, const void* from, std::size_t bytes) {
  const Turn turn(*this);
  api.check(api.cuMemcpyHtoDAsync(address_of(to), from, bytes, stream_), "copy to the GPU");
  synchronize();
}

void Device::download(void* to, const void* from, std::size_t bytes) {
  const Turn turn(*this);
  api.check(api.cuMemcpyDtoHAsync(to, address_of(from), bytes, stream_), "copy from the GPU");
  synchronize();
}

void Device::copy(void* to, const void* from, std::size_t bytes) {
  const Turn turn(*this);
  api.check(api.cuMemcpyDtoDAsync(address_of(to), address_of(from), bytes, stream_),
            "copy on the GPU");
  if (!is_private(to) || !is_private(from)) synchronize();
}

void Device::post(const void* from, std::size_t bytes, bool is_captured) {
  api.check(api.cuMemcpyDtoHAsync(mailbox_, address_of(from), bytes, stream_), "copy from the GPU");
  api.check(api.cuEventRecordWithFlags(posted_, stream_, is_captured ? kRecordInGraph : 0),
            "record an event");
}

void Device::collect(void* to, std::size_t bytes) {
  api.check(api.cuEventSynchronize(posted_), "wait for the GPU");
  std::memcpy(to, mailbox_, bytes);
}

void Device::synchronize() {
  const Turn turn(*this);
  api.check(api.cuStreamSynchronize(stream_), "wait for the GPU");
}

void Device::lend(const void* address, CUstream_st* consumer) {
  const Turn turn(*this);
  pool_.lend(address);
  if (consumer != nullptr) order(stream_, consumer);
}

void Device::follow_inbox() {
  const Turn turn(*this);
  order(inbox_, stream_);
}

void Device::order(CUstream_st* earlier, CUstream_st* later) {
  api.check(api.cuEventRecord(event_, earlier), "record an event");
  api.check(api.cuStreamWaitEvent(later, event_, 0), "make one stream wait for another");
}

}  // namespace croton::runtime::gpu
