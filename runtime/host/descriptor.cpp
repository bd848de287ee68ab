#include "host/descriptor.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "croton/error.hpp"

namespace croton::runtime {

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Descriptor Descriptor::in_memory(std::string_view contents) {
  Descriptor file(memfd_create("croton", MFD_CLOEXEC));
  if (!file || !file.write_all(contents)) {
    throw Error("cannot make a file in memory: " + last_system_error());
  }
  return file;
}

std::string Descriptor::path() const {
  // The process's number rather than "self", which a debugger would take to mean itself.
  std::array<char, 32> process{};
  const bool known = readlink("/proc/self", process.data(), process.size() - 1) > 0;
  return std::string("/proc/") + (known ? process.data() : "self") + "/fd/" +
         std::to_string(number_);
}

std::string Descriptor::read_all() const {
  std::string bytes;
  std::array<char, 16384> chunk;
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(number_, chunk.data(), chunk.size()));
    if (count <= 0) return bytes;
    bytes.append(chunk.data(), count);
  }
}

bool Descriptor::write_all(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(number_, bytes.data(), bytes.size()));
    if (count < 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

std::string contents_of(const std::string& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)).read_all();
}

std::string last_system_error() { return std::generic_category().message(errno); }

}  // namespace croton::runtime
