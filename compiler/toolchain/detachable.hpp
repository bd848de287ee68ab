#pragma once

#include <atomic>
#include <functional>

namespace croton::compiler {

/// Owns all that it uses. It may give up, once the flag is set.
using DetachableJob = std::function<void(const std::atomic<bool>& is_abandoned)>;

/// Runs a compiler in this process, which cannot be stopped at any moment. If an interrupt may come
/// and the source is long, the job gets a thread of its own, which an interrupt leaves behind.
void run_detachable(std::size_t source_bytes, DetachableJob job);

}  // namespace croton::compiler
