#include "cache/store.hpp"

#include <fmt/core.h>

#include "cache/entry.hpp"
#include "cache/folder.hpp"
#include "cache/hash.hpp"
#include "cache/resident.hpp"
#include "cache/settings.hpp"
#include "croton/error.hpp"
#include "function/progress.hpp"
#include "host/environment.hpp"
#include "toolchain/toolchain.hpp"

namespace croton::compiler {
namespace {

using runtime::Library;

// Null on any kind of miss. With no toolchain installed, any toolchain's entry will do.
std::shared_ptr<Library> load(const std::string& directory, const std::string& signature,
                              const std::optional<Toolchain>& toolchain) {
  try {
    const auto folder = Folder::open(directory);
    const std::string bytes = folder ? folder->read(signature) : "";
    const auto entry = decode_entry(signature, bytes);
    if (!entry || (toolchain && entry->toolchain != toolchain->identity)) return nullptr;
    return std::make_shared<Library>(entry->image);
  } catch (const Error& error) {
    // Otherwise compiling replaces the entry, or saving it reports the folder.
    if (!toolchain) runtime::warn_once(error.what());
    return nullptr;
  }
}

// Listing a full cache takes longer than compiling. So writers trim to a sixteenth under the
// limit, and only about 16 times while that margin fills, chosen by signature so that they need
// not coordinate. Entries over 1/256 of the limit always trim.
bool is_turn_to_trim(const std::string& signature, std::int64_t bytes, std::int64_t limit) {
  const std::int64_t writes_per_trim = limit / 256 / bytes + 1;
  return std::stoll(signature.substr(0, 15), nullptr, 16) % writes_per_trim == 0;
}

void save(const std::string& directory, const std::string& signature, const Entry& entry,
          std::int64_t limit) {
  try {
    const Folder folder = Folder::create(directory);
    const std::string bytes = encode_entry(signature, entry);
    const std::int64_t room = limit - limit / 16;
    if (std::ssize(bytes) <= room) folder.write(signature, bytes);
    if (limit > 0 && is_turn_to_trim(signature, std::ssize(bytes), limit)) folder.trim(room);
  } catch (const Error& error) {
    runtime::warn_once(fmt::format("{}; compiled functions will not be kept", error.what()));
  }
}

std::shared_ptr<Library> load_fresh(std::string_view image) {
  try {
    return std::make_shared<Library>(image);
  } catch (const Error& error) {
    throw CompileError(error.what());
  }
}

std::string note_signature(std::string_view name) { return hash_of({kSourceHash, name}); }

}  // namespace

Loaded load_or_compile(std::string_view canonical_graph,
                       const std::function<std::string()>& make_source, const Target& target,
                       const Usable& is_usable) {
  const auto if_usable = [&](const std::shared_ptr<Library>& library) {
    return library && (!is_usable || is_usable(*library)) ? library : nullptr;
  };
  const std::string signature = hash_of({kSourceHash, target.identity(), canonical_graph});
  const std::string directory = cache_directory();
  const std::int64_t limit = cache_limit();
  const std::optional<Toolchain> found = find_toolchain();

  const std::string key = hash_of({signature, directory, found ? found->identity : ""});
  if (auto library = if_usable(resident::find(key))) return {std::move(library), true};

  Loaded loaded{if_usable(load(directory, signature, found)), true};
  if (!loaded.library) {
    const Toolchain toolchain = open_toolchain();
    // A broken plug-in gives way to another toolchain, whose entry may be there after all.
    if (found && toolchain.identity != found->identity) {
      loaded.library = if_usable(load(directory, signature, toolchain));
    }
    if (!loaded.library) {
      const Progress progress;
      const std::string source = make_source();
      Progress::begin_stage("machine code");
      const std::string image = compile(toolchain, target, source);
      loaded = {load_fresh(image), false};
      save(directory, signature, {toolchain.identity, image}, limit);
    }
  }
  resident::remember(key, loaded.library);
  return loaded;
}

std::string load_note(std::string_view name) {
  const std::string signature = note_signature(name);
  try {
    const auto folder = Folder::open(cache_directory());
    const std::string bytes = folder ? folder->read(signature) : "";
    return std::string(decode_entry(signature, bytes).value_or(Entry{}).image);
  } catch (const Error&) {
    return "";  // Saving reports the folder.
  }
}

void save_note(std::string_view name, std::string_view text) {
  save(cache_directory(), note_signature(name), {"", text}, cache_limit());
}

}  // namespace croton::compiler
