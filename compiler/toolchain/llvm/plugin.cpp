#include "toolchain/llvm/plugin.hpp"

#include <exception>

#include "toolchain/llvm/stages.hpp"

bool croton_llvm_compile_v1(const std::vector<std::string>& options, std::string_view source,
                            std::string& output) {
  namespace stages = croton::compiler::stages;
  try {
    const stages::Owned<LLVMContextRef, LLVMContextDispose> context(LLVMContextCreate());
    const stages::Module module = stages::parse(context.get(), options, source);
    output = stages::link(stages::generate_object(module.get()));
    return true;
  } catch (const std::exception& error) {
    output = error.what();
    return false;
  }
}
