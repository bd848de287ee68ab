#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/InstrTypes.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <map>

#include "croton/error.hpp"
#include "toolchain/llvm/stages.hpp"

namespace croton::compiler::stages {
namespace {

// A part costs about 2 ms to set up, which is as long as this many instructions take to compile.
constexpr std::size_t kSetUpWeight = 300;
constexpr const char* kPartAttribute = "croton-part";

// A root is compiled in one part. Other functions may be inlined, so every part has them.
bool is_root(const llvm::Function& function) {
  return !function.isDeclaration() &&
         (!function.hasLocalLinkage() || function.hasFnAttribute(llvm::Attribute::NoInline) ||
          function.hasAddressTaken());
}

// The number of instructions, once all that may be inlined is.
std::size_t weigh(const llvm::Function& function,
                  llvm::DenseMap<const llvm::Function*, std::size_t>& known) {
  if (const auto [found, fresh] = known.try_emplace(&function, 0); !fresh) return found->second;
  std::size_t weight = 0;
  for (const llvm::Instruction& instruction : llvm::instructions(function)) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    const llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
    weight += 1 + (callee != nullptr && !is_root(*callee) ? weigh(*callee, known) : 0);
  }
  return known[&function] = weight;
}

void share_between_parts(llvm::GlobalObject& object) {
  if (!object.hasLocalLinkage()) return;
  object.setLinkage(llvm::GlobalValue::ExternalLinkage);
  object.setVisibility(llvm::GlobalValue::HiddenVisibility);
}

}  // namespace

Parts split(LLVMModuleRef handle) {
  llvm::Module& module = *llvm::unwrap(handle);
  std::multimap<std::size_t, llvm::Function*, std::greater<>> roots;  // The heaviest first.
  llvm::DenseMap<const llvm::Function*, std::size_t> known;
  std::size_t total = 0;
  for (llvm::Function& function : module) {
    if (is_root(function)) total += roots.emplace(weigh(function, known), &function)->first;
  }
  // The count depends on the source alone, so the code is the same on any number of threads.
  // It doubles as the work grows eightfold, which keeps set-up a small share on few cores.
  std::size_t count = 1;
  while (2 * count <= roots.size() && total >= 3 * kSetUpWeight * count * count * count) count *= 2;
  const bool plain =
      module.alias_empty() && module.getModuleInlineAsm().empty() &&
      llvm::none_of(module.globals(), [](auto& v) { return v.hasAppendingLinkage(); });
  if (count == 1 || !plain) return {};

  std::vector<std::size_t> loads(count);
  for (const auto& [weight, function] : roots) {
    const auto lightest = std::ranges::min_element(loads);
    *lightest += weight;
    function->addFnAttr(kPartAttribute, std::to_string(lightest - loads.begin()));
    share_between_parts(*function);
  }
  for (llvm::GlobalVariable& variable : module.globals()) share_between_parts(variable);

  Parts parts{.count = count};
  llvm::raw_string_ostream stream(parts.bitcode);
  llvm::WriteBitcodeToFile(module, stream);
  return parts;
}

Module extract(LLVMContextRef context, const Parts& parts, std::size_t part) {
  llvm::unwrap(context)->setDiscardValueNames(true);
  auto read = llvm::getLazyBitcodeModule({parts.bitcode, "function"}, *llvm::unwrap(context));
  if (!read) throw CompileError(llvm::toString(read.takeError()));
  llvm::Module& module = **read;
  for (llvm::Function& function : module) {
    const llvm::Attribute home = function.getFnAttribute(kPartAttribute);
    if (home.isValid() && home.getValueAsString() != std::to_string(part)) function.deleteBody();
  }
  if (auto error = module.materializeAll()) throw CompileError(llvm::toString(std::move(error)));
  // The first part defines the data. The others may still fold its constants.
  for (llvm::GlobalVariable& variable : module.globals()) {
    if (part > 0 && !variable.isDeclaration()) {
      variable.setLinkage(llvm::GlobalValue::AvailableExternallyLinkage);
    }
  }
  return Module(llvm::wrap(read->release()));
}

}  // namespace croton::compiler::stages
