#include "toolchain/in_process.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "croton/error.hpp"
#include "host/fork_safe_mutex.hpp"
#include "host/memory.hpp"
#include "toolchain/detachable.hpp"
#include "toolchain/llvm/plugin.hpp"
#include "toolchain/plugin_config.hpp"

namespace croton::compiler {
namespace {

// lld keeps its state in globals, so one thread uses the plug-in at a time.
std::mutex& plugin_mutex() { return runtime::fork_safe_mutex<Toolchain>(); }
using Entry = decltype(&croton_llvm_compile_v1);
constinit std::atomic<Entry> plugin_entry = nullptr;

// The folder of the program or shared object that holds this code.
std::string own_folder() {
  Dl_info info{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_folder), &info, reinterpret_cast<void**>(&object),
          RTLD_DL_LINKMAP);
  const bool shared = object != nullptr && object->l_name[0] != '\0';
  std::error_code ignored;
  return std::filesystem::canonical(shared ? object->l_name : "/proc/self/exe", ignored)
      .parent_path();
}

std::vector<std::string> plugin_folders() {
  std::vector<std::string> folders;
  if (const std::string own = own_folder(); !own.empty()) {
    folders = {own, own + "/croton"};
    // Only for programs still inside the build folder: once that is gone, anyone may make it.
    const std::string build = std::string(kBuildRoot) + "/";
    if ((own + "/").starts_with(build)) folders.push_back(build + "compiler/toolchain/llvm");
  }
  folders.emplace_back(kInstalledPluginFolder);
  return folders;
}

std::vector<std::string> front_end_options(const Target& target) {
  std::vector<std::string> options = target.common_options();
  for (const std::string& feature : target.features) {
    options.insert(options.end(), {"-target-feature", "+" + feature});
  }
  options.insert(options.end(), {"-DCT_FREESTANDING", "-relaxed-aliasing", "-w"});
  return options;
}

// The loader would map such a file, and die of SIGBUS. The table of sections ends a whole one.
bool is_truncated(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  ElfW(Ehdr) header{};
  if (!file.read(reinterpret_cast<char*>(&header), sizeof header)) return false;
  const std::uint64_t size = file.seekg(0, std::ios::end).tellg();
  return size < header.e_shoff + std::uint64_t{header.e_shnum} * header.e_shentsize;
}

// LLVM does not survive running out of memory. It needs about 40 bytes for each of the source.
void require_room_for(std::string_view source) {
  const std::size_t megabytes = 64 + source.size() / 10'000;
  if (!runtime::has_room_for(megabytes << 20)) {
    throw MemoryError(fmt::format("compiling needs about {} MB of free memory", megabytes));
  }
}

}  // namespace

std::optional<Toolchain> find_plugin() {
  if (*kLlvmVersion == '\0') return std::nullopt;
  for (const std::string& folder : plugin_folders()) {
    const std::string path = folder + "/libcroton_llvm.so";
    if (access(path.c_str(), R_OK) == 0) {
      return Toolchain{Toolchain::Kind::in_process, path,
                       fmt::format("Clang {} in process", kLlvmVersion)};
    }
  }
  return std::nullopt;
}

std::optional<std::string> open_plugin(const Toolchain& plugin) {
  // Not behind the lock, which a compilation may hold for long.
  if (plugin_entry != nullptr) return std::nullopt;
  if (is_truncated(plugin.path)) {
    return fmt::format("the LLVM plug-in does not load: {} is truncated", plugin.path);
  }
  const std::scoped_lock lock(plugin_mutex());
  if (void* handle = dlopen(plugin.path.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
    plugin_entry = reinterpret_cast<Entry>(dlsym(handle, "croton_llvm_compile_v1"));
  }
  if (plugin_entry != nullptr) return std::nullopt;
  return fmt::format("the LLVM plug-in does not load: {}", dlerror());
}

std::string compile_in_process(const Toolchain& plugin, const Target& target,
                               std::string_view source) {
  require_room_for(source);
  if (const auto failure = open_plugin(plugin)) throw CompileError(*failure);
  const auto output = std::make_shared<std::string>();
  run_detachable(source.size(),
                 [output, options = front_end_options(target), text = std::string(source),
                  name = plugin.identity](const std::atomic<bool>& is_abandoned) {
                   const runtime::Host& host = runtime::host();
                   const std::scoped_lock lock(plugin_mutex());
                   if (!plugin_entry.load()(options, text, host, is_abandoned, *output))
                     throw CompileError(fmt::format("{} failed:\n{}", name, *output));
                 });
  return std::move(*output);
}

}  // namespace croton::compiler
