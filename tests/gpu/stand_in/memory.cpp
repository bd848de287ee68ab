#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "stand_in.hpp"

namespace stand_in::memory {
namespace {

constexpr Address kDeviceBit = Address{1} << 52U;
constexpr std::size_t kAlignment = 256;
constexpr char kGuard = 0x7d;
constexpr int kOutOfMemory = 2;

struct Allocation {
  int device;
  char* start;
  std::size_t bytes;
  /// Empty for an array that a module owns.
  std::span<char> mapping;

  std::span<char> guard_before() const { return {start - kAlignment, kAlignment}; }
  std::span<char> guard_after() const { return {start + bytes, -bytes % kAlignment}; }
};

auto& allocations = *new std::map<Address, Allocation>;
auto& used_bytes = *new std::map<int, std::size_t>;

std::size_t round_up(std::size_t bytes, std::size_t step) {
  return (bytes + step - 1) / step * step;
}

Address address_of(const char* start) { return reinterpret_cast<Address>(start) | kDeviceBit; }

/// The end of an allocation counts as a part of it.
const Allocation* around(Address address) {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return nullptr;
  const auto& [start, allocation] = *--after;
  return address - start <= allocation.bytes ? &allocation : nullptr;
}

}  // namespace

std::size_t capacity() { return setting("STAND_IN_MEMORY", std::int64_t{1} << 32U); }

std::size_t used(int device) { return used_bytes[device]; }

Address allocate(int device, std::size_t bytes) {
  if (bytes == 0) throw Fault(kInvalidValue, "an allocation of no bytes");
  if (bytes > capacity() || used(device) > capacity() - bytes)
    throw Fault(kOutOfMemory, "out of memory");
  const std::size_t page = getpagesize();
  const std::size_t usable = round_up(bytes + 2 * kAlignment, page);
  const std::size_t mapped = usable + 2 * page;
  auto* base =
      static_cast<char*>(mmap(nullptr, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (base == MAP_FAILED || mprotect(base + page, usable, PROT_READ | PROT_WRITE) != 0)
    throw Fault(kOutOfMemory, "the host is out of memory");
  const Allocation allocation{
      device, base + page + usable - round_up(bytes, kAlignment), bytes, {base, mapped}};
  std::ranges::fill(allocation.guard_before(), kGuard);
  std::ranges::fill(allocation.guard_after(), kGuard);
  poison(allocation.start, allocation.start + bytes);
  used_bytes[device] += bytes;
  return allocations.emplace(address_of(allocation.start), allocation).first->first;
}

void free(Address address) {
  const auto found = allocations.find(address);
  if (found == allocations.end()) throw Fault(kInvalidValue, "freeing what is not allocated");
  const Allocation& allocation = found->second;
  used_bytes[allocation.device] -= allocation.bytes;
  munmap(allocation.mapping.data(), allocation.mapping.size());
  allocations.erase(found);
}

Address adopt(int device, void* start, std::size_t bytes) {
  const Allocation allocation{device, static_cast<char*>(start), bytes};
  return allocations.emplace(address_of(allocation.start), allocation).first->first;
}

void forget(Address address) { allocations.erase(address); }

char* resolve(int device, Address address, std::size_t bytes) {
  const Allocation* allocation = around(address);
  const std::size_t offset = allocation != nullptr ? address - address_of(allocation->start) : 0;
  if (allocation == nullptr || allocation->device != device || bytes > allocation->bytes - offset) {
    throw Fault(kIllegalAddress, fmt::format("{} bytes at {:#x} are not memory of device {}", bytes,
                                             address, device));
  }
  return allocation->start + offset;
}

Address translate(int device, Address address) {
  const bool is_on_a_device = (address & kDeviceBit) != 0;
  if (address == 0 || (is_on_a_device && around(address) == nullptr)) return address;
  return reinterpret_cast<Address>(resolve(device, address, 0));
}

void check_guards(Address address) {
  const Allocation* allocation = around(address);
  if (allocation == nullptr || allocation->mapping.empty()) return;
  for (const std::span<char> guard : {allocation->guard_before(), allocation->guard_after()}) {
    if (std::ranges::count(guard, kGuard) == std::ssize(guard)) continue;
    std::ranges::fill(guard, kGuard);
    throw Fault(kIllegalAddress, fmt::format("a write {} an allocation of {} bytes",
                                             guard.data() < allocation->start ? "before" : "beyond",
                                             allocation->bytes));
  }
}

void poison(char* begin, char* end) {
  for (char* at = begin; at < end; ++at)
    *at = reinterpret_cast<Address>(at) % 2 == 0 ? '\xff' : '\x7f';
}

}  // namespace stand_in::memory
