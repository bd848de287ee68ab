#pragma once

#include "host/host.hpp"
#include "host/library.hpp"
#include "program/program.hpp"

namespace croton::compiler {

/// A program's machine code, from the cache or newly compiled.
class Executable {
 public:
  explicit Executable(const ir::Program& program);

  /// `buffers` holds one address per input and result of the program's graph.
  void run(void* const* buffers, std::span<const std::int64_t> sizes) const;

  std::int64_t workspace_bytes(std::span<const std::int64_t> sizes, int workers) const;
  std::int64_t kernels() const;
  bool cache_hit() const { return cache_hit_; }

 private:
  const ir::Program& program_;
  std::shared_ptr<runtime::Library> library_;
  bool cache_hit_ = false;
  int (*run_)(void* const* buffers, const std::int64_t* sizes, void* workspace,
              const runtime::Host* host, std::int64_t* failure) = nullptr;
  std::int64_t (*workspace_bytes_)(const std::int64_t* sizes, int workers) = nullptr;
};

}  // namespace croton::compiler
