#pragma once

// Files that users name. Failures throw Error, with the path and the cause.

#include "host/descriptor.hpp"

namespace croton::runtime {

class InputFile {
 public:
  explicit InputFile(std::string path);
  /// Gives the number of bytes read, which is 0 only at the end of the file.
  std::size_t read(char* to, std::size_t most) const;

 private:
  std::string path_;
  Descriptor file_;
};

/// Whatever happens, even a power cut, the file is afterwards as it was or holds all of `bytes`.
/// It keeps its permissions, and links are followed. A pipe or a device is simply written to.
void write_atomically(const std::string& path, std::string_view bytes);

}  // namespace croton::runtime
