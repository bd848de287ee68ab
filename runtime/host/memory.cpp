#include "host/memory.hpp"

#include <cstdlib>
#include <string>

#include "croton/error.hpp"

namespace croton::runtime {

std::shared_ptr<void> allocate(std::size_t bytes) {
  void* block = std::aligned_alloc(64, bytes / 64 * 64 + 64);
  if (block == nullptr) throw Error("cannot allocate " + std::to_string(bytes) + " bytes");
  return {block, std::free};
}

}  // namespace croton::runtime
