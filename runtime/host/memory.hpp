#pragma once

#include <cstddef>
#include <memory>

namespace croton::runtime {

/// Uninitialised memory, aligned to 64 bytes and never null. Throws Error when memory runs out.
std::shared_ptr<void> allocate(std::size_t bytes);

}  // namespace croton::runtime
