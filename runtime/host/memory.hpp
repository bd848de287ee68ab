#pragma once

#include <cstddef>
#include <memory>

namespace croton::runtime {

/// Uninitialised memory, aligned to 64 bytes and never null. Throws MemoryError if there is none.
/// Large blocks return to a bounded pool, so that asking again costs no page faults.
std::shared_ptr<void> allocate(std::size_t bytes);

/// Whether the process's limits allow so much more, if need be once the pool has been emptied.
bool has_room_for(std::size_t bytes);

/// Gives the blocks that wait in the pool back to the system.
void release_idle();

/// The size of the blocks that wait in the pool.
std::size_t idle_bytes();

}  // namespace croton::runtime
