// What is known of where buffers begin, so that most packs move without a test of their address.

#include "gpu/launch.hpp"

namespace croton::codegen {

using namespace passes;

bool Launches::is_aligned(BufferId id, int elements) const {
  const Buffer& buffer = unit.plan.buffers[unit.plan.resolve(id)];
  switch (buffer.home) {
    case Buffer::Home::argument: return has_aligned_arguments;
    case Buffer::Home::row:
      return buffer.elements % elements == 0 && is_aligned(buffer.index, elements);
    case Buffer::Home::kernel: return buffer.elements % elements == 0;
    default: return true;
  }
}

}  // namespace croton::codegen
