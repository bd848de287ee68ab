#pragma once

#include <array>
#include <mutex>

#include "cache/store.hpp"
#include "host/fork_safe_mutex.hpp"
#include "host/host.hpp"
#include "program/program.hpp"

namespace croton::compiler {

/// What a program's code offers on every device.
class Compiled {
 public:
  std::int64_t workspace_bytes(std::span<const std::int64_t> sizes, int workers) const;
  std::int64_t kernels() const;
  bool cache_hit() const { return loaded_.cache_hit; }

 protected:
  /// The number of the node that failed, and its two values.
  using Failure = std::array<std::int64_t, 3>;

  Compiled(const ir::Program& program, Loaded loaded);

  const ir::Program& program() const { return program_; }
  template <class Pointer>
  Pointer symbol(const char* name) const {
    return reinterpret_cast<Pointer>(loaded_.library->symbol(name));
  }
  [[noreturn]] void raise(const Failure& failure) const;

 private:
  const ir::Program& program_;
  Loaded loaded_;
  std::int64_t (*workspace_bytes_)(const std::int64_t* sizes, int workers);
};

struct Plans;

/// A program's machine code for this CPU, from the cache or newly compiled.
class Executable : public Compiled {
 public:
  explicit Executable(const ir::Program& program, bool may_prepare = true);
  /// From these plans, whose call has been written as `source`.
  Executable(const ir::Program& program, Plans plans, const std::string& source);

  /// `buffers` holds one address per input and result of the program's graph. The shared values
  /// must be locked.
  void run(void* const* buffers, std::span<const std::int64_t> sizes,
           const runtime::Host& host = runtime::host()) const;

 private:
  struct Prepared;
  struct Request;

  Executable(const ir::Program& program, Request&& request);
  Executable(const ir::Program& program, Loaded loaded);
  void run_as_given(void* const* buffers, std::span<const std::int64_t> sizes,
                    const runtime::Host& host) const;
  std::shared_ptr<const Prepared> prepare(void* const* buffers,
                                          std::span<const std::int64_t> sizes) const;

  int (*run_)(void* const* buffers, const std::int64_t* sizes, void* workspace,
              const runtime::Host* host, std::int64_t* failure);
  /// Null unless the call takes values that are worked out beforehand.
  std::unique_ptr<const Executable> preparation_;
  mutable runtime::SharedMutex mutex_;
  mutable std::shared_ptr<const Prepared> prepared_;
};

}  // namespace croton::compiler
