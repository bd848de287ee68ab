#pragma once

#include <string_view>

namespace croton::runtime {

/// A loaded shared object, which is unloaded on destruction. Share it through a shared_ptr.
class Library {
 public:
  /// Loads a private copy of the object's bytes, so that nothing that later happens to a file can
  /// reach running code. Throws Error.
  explicit Library(std::string_view image);
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library();

  /// The address of an exported name, or null.
  void* symbol(const char* name) const;

 private:
  void* handle_;
};

}  // namespace croton::runtime
