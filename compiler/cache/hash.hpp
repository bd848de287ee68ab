#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>

namespace croton::compiler {

/// A hash of Croton's own sources, made by the build.
extern const char* const kSourceHash;

inline constexpr std::size_t kHashDigits = 32;

/// A 128-bit hash of the parts and of where they divide, in lower-case hexadecimal.
std::string hash_of(std::initializer_list<std::string_view> parts);

}  // namespace croton::compiler
