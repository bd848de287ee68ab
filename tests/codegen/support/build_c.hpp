#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

namespace croton::test {

/// A compiler with its flags, and the number of 32-bit lanes that they select.
struct Build {
  std::string command;
  int lanes;
};

/// Strict builds that this machine can run. Between them they cover each compiler and lane count.
std::vector<Build> runnable_builds();

/// Whether the command is installed. The Clang and GCC of runnable_builds() are required.
bool installed(const std::string& program);

/// Runs the compiler command on the source. Fails the test, with the diagnostics, unless it is
/// silent.
void check_compiles(const std::string& command, const std::string& source);

/// C source, compiled and loaded.
class Library {
 public:
  Library(const Build& build, const std::string& source);

  template <class Signature>
  [[nodiscard]] Signature* function(const std::string& name) const {
    return reinterpret_cast<Signature*>(symbol(name));
  }

 private:
  [[nodiscard]] void* symbol(const std::string& name) const;
  std::shared_ptr<void> handle_;
};

/// Memory that lies against an inaccessible page, so that an overrun stops the test.
class Fenced {
 public:
  enum class Side : bool { after, before };
  explicit Fenced(std::size_t bytes, Side fence = Side::after);

  template <class T = void>
  [[nodiscard]] T* data() const {
    return static_cast<T*>(data_);
  }

 private:
  std::shared_ptr<void> pages_;
  void* data_;
};

/// Put before a function of the C source to find it by name, even when that is compiled as C++.
inline constexpr const char* kExport = "\n#ifdef __cplusplus\nextern \"C\"\n#endif\n";

}  // namespace croton::test
