#include <llvm-c/Error.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include "croton/error.hpp"
#include "toolchain/llvm/stages.hpp"

namespace croton::compiler::stages {
namespace {

// The source is already vectorised and fused. On such code these passes take about half the time
// of -O1 or -O2, and the result runs as fast. Only loops that carry a pragma are unrolled.
constexpr const char* kPasses =
    "always-inline,globaldce,function(lower-expect,simplifycfg,sroa,early-cse),"
    "cgscc(inline,function-attrs,function("
    "sroa,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(licm,loop-rotate,licm),loop(indvars,loop-deletion,loop-unroll-full),"
    "sroa,early-cse<memssa>,jump-threading,instcombine<no-verify-fixpoint>,simplifycfg,adce)),"
    "elim-avail-extern,globaldce";

using Machine = Owned<LLVMTargetMachineRef, LLVMDisposeTargetMachine>;

// The CPU and its features are attributes of each function.
Machine machine_for(LLVMModuleRef module) {
  const char* triple = LLVMGetTarget(module);
  LLVMTargetRef target = nullptr;
  char* failure = nullptr;
  if (LLVMGetTargetFromTriple(triple, &target, &failure) != 0) {
    throw CompileError(Message(failure).get());
  }
  return Machine(LLVMCreateTargetMachine(target, triple, "", "", LLVMCodeGenLevelLess, LLVMRelocPIC,
                                         LLVMCodeModelDefault));
}

void optimize(LLVMModuleRef module, LLVMTargetMachineRef machine) {
  const Owned<LLVMPassBuilderOptionsRef, LLVMDisposePassBuilderOptions> options(
      LLVMCreatePassBuilderOptions());
  if (LLVMErrorRef error = LLVMRunPasses(module, kPasses, machine, options.get())) {
    throw CompileError(Owned<char*, LLVMDisposeErrorMessage>(LLVMGetErrorMessage(error)).get());
  }
}

// Without a handler, LLVM ends the process on an error.
void collect_error(LLVMDiagnosticInfoRef diagnostic, void* errors) {
  if (LLVMGetDiagInfoSeverity(diagnostic) != LLVMDSError) return;
  static_cast<std::string*>(errors)->append(Message(LLVMGetDiagInfoDescription(diagnostic)).get());
}

}  // namespace

void register_native_target() {
  LLVMInitializeNativeTarget();
  LLVMInitializeNativeAsmPrinter();
  LLVMInitializeNativeAsmParser();
}

std::string generate_object(LLVMModuleRef module) {
  std::string errors;
  LLVMContextSetDiagnosticHandler(LLVMGetModuleContext(module), collect_error, &errors);
  const Machine machine = machine_for(module);
  optimize(module, machine.get());

  char* failure = nullptr;
  LLVMMemoryBufferRef bytes = nullptr;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine.get(), module, LLVMObjectFile, &failure,
                                          &bytes) != 0) {
    throw CompileError(Message(failure).get());
  }
  const Owned<LLVMMemoryBufferRef, LLVMDisposeMemoryBuffer> object(bytes);
  if (!errors.empty()) throw CompileError(errors);
  return {LLVMGetBufferStart(bytes), LLVMGetBufferSize(bytes)};
}

}  // namespace croton::compiler::stages
