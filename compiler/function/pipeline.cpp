#include "function/pipeline.hpp"

#include "croton/function.hpp"

namespace croton::compiler {

std::string loadable_source(const ir::Program& /*program*/) {
  throw CompileError("there is no code generator yet: use mode=\"interpret\"");
}
std::string explain(const ir::Program& program) { return loadable_source(program); }

}  // namespace croton::compiler

void croton::Function::emit(const std::string& /*folder*/, const EmitOptions& /*options*/) const {
  source();
}
