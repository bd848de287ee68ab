// lld and Clang refer to every target and extension that LLVM was built with. Empty stand-ins keep
// those out of the plug-in; the native target's own definitions override them.
#include <cstdint>

#define CROTON_STAND_IN(name) \
  extern "C" [[gnu::weak]] void LLVMInitialize##name() {}
#define LLVM_TARGET(name) \
  CROTON_STAND_IN(name##TargetInfo) CROTON_STAND_IN(name##Target) CROTON_STAND_IN(name##TargetMC)
#include <llvm/Config/Targets.def>
#define LLVM_ASM_PRINTER(name) CROTON_STAND_IN(name##AsmPrinter)
#include <llvm/Config/AsmPrinters.def>
#define LLVM_ASM_PARSER(name) CROTON_STAND_IN(name##AsmParser)
#include <llvm/Config/AsmParsers.def>

// Laid out as llvm::PassPluginLibraryInfo.
struct Extension {
  std::uint32_t interface_version;
  const char* name;
  const char* version;
  void (*register_passes)(void*);
};

Extension getPollyPluginInfo() {
  return {1, "none", "", [](void*) {}};
}
