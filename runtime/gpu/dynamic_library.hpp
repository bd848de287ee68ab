#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

namespace croton::runtime::gpu {

/// Names the folders `nvidia` of pip's packages, whose `*/lib` are searched. Call it before any
/// library is opened.
void set_package_roots(const std::vector<std::string>& roots);
/// How many shared libraries this process has ever loaded.
std::uint64_t libraries_loaded();

/// One of NVIDIA's libraries, opened at run time so that one build runs with or without it. It is
/// never closed.
class DynamicLibrary {
 public:
  /// Opens the first of `sonames` that is found where the system looks, in pip's packages, or in
  /// the toolkit under CUDA_HOME, CUDA_PATH or /usr/local/cuda. Without any, throws a DeviceError
  /// that names `title` and ends with `remedy`, such as "install cuDNN 9".
  DynamicLibrary(std::string title, std::initializer_list<const char*> sonames, std::string remedy);

  /// The address of an exported name, or null.
  void* find(const char* name) const;
  /// Points `function` at an exported name. Throws DeviceError if there is none.
  template <class Function>
  void bind(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(require(name));
  }

  /// The file that was opened.
  std::string path() const;

 private:
  void* require(const char* name) const;

  std::string title_;
  std::string remedy_;
  void* handle_ = nullptr;
};

}  // namespace croton::runtime::gpu
