#pragma once

// Files that users name. Failures throw Error, with the path and the cause.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace croton::runtime {

/// Reads some bytes and gives their number, which is 0 only at the end.
using Source = std::function<std::size_t(char* to, std::size_t most)>;

Source open_source(const std::string& path);
/// The room grows with what arrives, so a false `length` allocates nothing.
std::string read_up_to(const Source& source, std::size_t length = SIZE_MAX);

/// Whatever happens, even a power cut, the file is afterwards as it was or holds all of `bytes`.
/// It keeps its permissions, and links are followed. A pipe or a device is simply written to.
void write_atomically(const std::string& path, std::string_view bytes);

}  // namespace croton::runtime
