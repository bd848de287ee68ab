#pragma once

#include <array>

#include "cache/store.hpp"
#include "function/preparation.hpp"
#include "host/host.hpp"
#include "host/watch.hpp"
#include "program/program.hpp"

namespace croton::codegen {
struct Outline;
struct Source;
}  // namespace croton::codegen

namespace croton::compiler {

/// Who follows a call.
struct Audience {
  bool sees_prints = true;
  /// For code with marks. It must not throw.
  std::function<void(int kernel)> mark;
  /// If given, it gets the most that each room had to hold.
  std::vector<std::int64_t>* needs = nullptr;
};

/// What a program's code offers on every device.
class Compiled {
 public:
  std::int64_t workspace_bytes(std::span<const std::int64_t> sizes, int workers) const;
  std::int64_t kernels() const;
  bool cache_hit() const { return loaded_.cache_hit; }

 protected:
  Compiled(const ir::Program& program, Loaded loaded);

  const ir::Program& program() const { return program_; }
  template <class Pointer>
  Pointer symbol(const char* name) const {
    return reinterpret_cast<Pointer>(loaded_.library->symbol(name));
  }
  /// Gives the code a watch for one call, and throws if that fails.
  template <class Run>
  void run_watched(const Audience& audience, const Run& run) const {
    using runtime::kFailureElements;
    Context context{program_, audience};
    const runtime::Watch watch = watch_for(context);
    std::array<std::int64_t, kFailureElements> alone{};
    std::vector<std::int64_t> with_needs(
        program_.rooms.empty() ? 0 : kFailureElements + program_.rooms.size());
    std::int64_t* failure = with_needs.empty() ? alone.data() : with_needs.data();
    const int code = run(&watch, failure);
    if (context.thrown) std::rethrow_exception(context.thrown);
    if (code != 0) raise(code, failure);
    if (audience.needs != nullptr)
      audience.needs->assign(failure + kFailureElements,
                             failure + kFailureElements + program_.rooms.size());
  }

 private:
  struct Context {
    const ir::Program& program;
    const Audience& audience;
    /// By a callback.
    std::exception_ptr thrown;
  };

  runtime::Watch watch_for(Context& context) const;
  [[noreturn]] void raise(int code, const std::int64_t* failure) const;

  const ir::Program& program_;
  Loaded loaded_;
  std::int64_t (*workspace_bytes_)(const std::int64_t* sizes, int workers);
  bool can_stop_;
};

/// The C of the symbols that a Compiled looks up.
std::string common_exports(const codegen::Outline& outline);

/// A program's machine code for this CPU, from the cache or newly compiled.
class Executable : public Compiled {
 public:
  explicit Executable(const ir::Program& program, bool may_prepare = true);
  /// From these plans, whose call has been written as `source`.
  Executable(const ir::Program& program, Plans plans, const codegen::Source& source);

  /// `buffers` holds one address per input and result of the program's graph.
  void run(void* const* buffers, std::span<const std::int64_t> sizes, Weights weights,
           const Audience& audience) const;
  const Preparation& preparation() const { return preparation_; }

  /// The results of a preparation, from the program's shared values and constants.
  static ir::Arrays prepare_once(const ir::Program& program, const Plans& plans,
                                 const ir::Arrays& values);

 private:
  struct Request;

  Executable(const ir::Program& program, Request&& request);
  Executable(const ir::Program& program, Loaded loaded);
  void run_as_given(void* const* buffers, std::span<const std::int64_t> sizes,
                    const Audience& audience) const;

  int (*run_)(void* const* buffers, const std::int64_t* sizes, void* workspace,
              const runtime::Host* host, const runtime::Watch* watch, std::int64_t* failure);
  Preparation preparation_;
};

/// The C that an Executable loads, with comments.
std::string readable_source(const ir::Program& program);

}  // namespace croton::compiler
