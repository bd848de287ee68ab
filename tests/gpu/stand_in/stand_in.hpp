#pragma once

// The parts of the stand-in for the CUDA driver. One lock, taken by the entry points, guards all.

#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>

namespace stand_in {

#include "module.inc"

inline constexpr int kInvalidValue = 1;
inline constexpr int kIllegalAddress = 700;
inline constexpr int kLaunchFailed = 719;

/// Becomes an entry point's status, and the text that cuGetErrorString gives for it.
struct Fault : std::runtime_error {
  Fault(int status, const std::string& text) : runtime_error(text), status(status) {}
  int status;
};

/// The value of an environment variable.
std::int64_t setting(const char* name, std::int64_t otherwise);

/// Device memory. Its addresses have a high bit set, so the host faults if it reads through one.
namespace memory {

using Address = unsigned long long;

/// Poisoned, and between pages that cannot be touched.
Address allocate(int device, std::size_t bytes);
void free(Address address);
std::size_t capacity();
std::size_t used(int device);
/// Makes a module's array a part of the device's memory, until `forget`.
Address adopt(int device, void* start, std::size_t bytes);
void forget(Address address);

/// Where the bytes really are. Throws unless they lie in one allocation on `device`.
char* resolve(int device, Address address, std::size_t bytes);
/// The same for a kernel's pointer, which may be anywhere on the device as long as it is not used.
Address translate(int device, Address address);
/// Throws if the bytes next to the allocation around `address` were written.
void check_guards(Address address);
/// Fills with NaN of every width, which as integers are large.
void poison(char* begin, char* end);

}  // namespace memory

/// Runs one block after another, and in each one thread at a time until it has to wait.
/// STAND_IN_ORDER=reverse turns the order of both around.
void run_grid(StandInMachine& machine, const StandInKernel& kernel, unsigned blocks,
              unsigned threads, const long* arguments);

}  // namespace stand_in
