#pragma once

#include <llvm-c/Core.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

/// The steps from C to a shared object. Each throws CompileError with its diagnostics.
namespace croton::compiler::stages {

template <auto dispose>
struct Disposer {
  void operator()(auto* object) const { dispose(object); }
};
/// Owns a handle of LLVM's C interface, whose headers compile in a fraction of the time.
template <class Handle, auto dispose>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Disposer<dispose>>;
using Message = Owned<char*, LLVMDisposeMessage>;
using Module = Owned<LLVMModuleRef, LLVMDisposeModule>;

Module parse(LLVMContextRef context, const std::vector<std::string>& options,
             std::string_view source);

/// A module divided so that threads can optimise it and generate its code.
struct Parts {
  std::size_t count = 1;
  std::string bitcode;
};
/// Leaves a module that is too small to gain as it is, in one part with no bitcode.
Parts split(LLVMModuleRef module);
Module extract(LLVMContextRef context, const Parts& parts, std::size_t part);

void register_native_target();
std::string generate_object(LLVMModuleRef module);
std::string link(const std::vector<std::string>& objects);

}  // namespace croton::compiler::stages
