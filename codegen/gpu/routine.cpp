#include "gpu/launch.hpp"

namespace croton::codegen {

void add_routine(Launches& /*launches*/, const passes::Step& step) {
  throw CompileError(fmt::format("{} has no GPU kernel", step.node->primitive->name));
}

}  // namespace croton::codegen
