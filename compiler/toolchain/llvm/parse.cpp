#include <clang/Basic/DiagnosticOptions.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/Lex/PreprocessorOptions.h>
#include <llvm/IR/Module.h>
#include <llvm/TargetParser/Host.h>

#include "croton/error.hpp"
#include "toolchain/llvm/stages.hpp"

namespace croton::compiler::stages {

Module parse(LLVMContextRef context, const std::vector<std::string>& options,
             std::string_view source) {
  constexpr const char* kFile = "function.c";
  const std::string triple = llvm::sys::getProcessTriple();
  const std::string cpu = llvm::sys::getHostCPUName().str();
  // clang-format off
  std::vector<const char*> arguments{
      "-triple", triple.c_str(), "-tune-cpu", cpu.c_str(),
#if defined(__x86_64__)
      "-target-cpu", "x86-64",
#elif defined(__aarch64__)
      "-target-feature", "+neon",
#endif
      "-mrelocation-model", "pic", "-pic-level", "2", "-nostdsysteminc", "-nobuiltininc",
      "-fgnuc-version=4.2.1", "-ferror-limit", "10", "-fno-caret-diagnostics",
      "-O2", "-disable-llvm-passes", "-disable-llvm-verifier", "-discard-value-names",
      "-x", "c", kFile};
  // clang-format on
  for (const std::string& option : options) arguments.push_back(option.c_str());

  std::string diagnostics;
  llvm::raw_string_ostream stream(diagnostics);
  clang::TextDiagnosticPrinter printer(stream, new clang::DiagnosticOptions);
  clang::CompilerInstance clang;
  clang.createDiagnostics(&printer, /*ShouldOwnClient=*/false);
  if (!clang::CompilerInvocation::CreateFromArgs(clang.getInvocation(), arguments,
                                                 clang.getDiagnostics())) {
    throw CompileError(diagnostics);
  }
  clang.createDiagnostics(&printer, /*ShouldOwnClient=*/false);  // Now with the parsed options.
  clang.getPreprocessorOpts().addRemappedFile(
      kFile, llvm::MemoryBuffer::getMemBufferCopy(source, kFile).release());

  clang::EmitLLVMOnlyAction action(llvm::unwrap(context));
  if (!clang.ExecuteAction(action)) throw CompileError(diagnostics);
  return Module(llvm::wrap(action.takeModule().release()));
}

}  // namespace croton::compiler::stages
