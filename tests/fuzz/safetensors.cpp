// Safetensors files, and the checkpoints that they hold.

#include "host/descriptor.hpp"
#include "target.hpp"
#include "training.hpp"

namespace croton::fuzz {

void try_input(std::string_view bytes) {
  static Training training;
  const auto file = runtime::Descriptor::in_memory(bytes);
  nn::State arrays;
  if (!succeeds([&] { arrays = nn::load_safetensors(file.path()).arrays; })) return;
  const nn::Groups groups = training.groups();
  succeeds<Error>([&] { nn::load_checkpoint(file.path(), groups); });
  // No changed file passes the checksum, so each owner also gets its arrays directly.
  for (const auto& group : groups) {
    const std::string prefix = group.first + ".";
    nn::State own;
    for (const auto& [name, array] : arrays) {
      if (name.starts_with(prefix)) own[name.substr(prefix.size())] = array;
    }
    succeeds<Error>([&] { group.second.load_state(own); });
  }
  training.loader.next();
}

}  // namespace croton::fuzz
