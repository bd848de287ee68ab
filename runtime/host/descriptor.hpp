#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace croton::runtime {

/// Owns a file descriptor. A negative one, as a failed `open` returns, tests false.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  /// A file that holds `contents` and lives in memory alone. Throws Error.
  static Descriptor in_memory(std::string_view contents);

  explicit operator bool() const { return number_ >= 0; }
  int number() const { return number_; }
  /// A name by which this process can open the same file again.
  std::string path() const;

  /// Everything up to the end of the file, or up to the first failure.
  std::string read_all() const;
  /// On failure, returns false and leaves the cause in `errno`.
  bool write_all(std::string_view bytes) const;

 private:
  int number_;
};

/// A file's contents; empty when it cannot be read.
std::string contents_of(const std::string& path);

/// The text for `errno`.
std::string last_system_error();

}  // namespace croton::runtime
