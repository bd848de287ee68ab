#pragma once

#include <stdexcept>
#include <string>

namespace croton {

/// A line of the user's program. `file` lives as long as the process.
struct Site {
  const char* file = nullptr;
  int line = 0;

  static constexpr Site here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
};

/// Every failure that Croton reports. Thrown as such when no class below fits.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message) : std::runtime_error(message) {}
  /// Puts "file:line: " before the message.
  Error(Site site, const std::string& message);
};

class ShapeError : public Error {
  using Error::Error;
};
class DTypeError : public Error {
  using Error::Error;
};
class IndexError : public Error {
  using Error::Error;
};
class FormatError : public Error {
  using Error::Error;
};
class CompileError : public Error {
  using Error::Error;
};
class DeviceError : public Error {
  using Error::Error;
};
class MemoryError : public Error {
  using Error::Error;
};

}  // namespace croton
