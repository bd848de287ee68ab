#include "function/executable.hpp"

#include "function/pipeline.hpp"
#include "host/memory.hpp"
#include "ir/build.hpp"
#include "ir/shared_state.hpp"

namespace croton::compiler {

Compiled::Compiled(const ir::Program& program, Loaded loaded)
    : program_(program),
      loaded_(std::move(loaded)),
      workspace_bytes_(symbol<decltype(workspace_bytes_)>("croton_workspace_bytes")) {}

std::int64_t Compiled::workspace_bytes(std::span<const std::int64_t> sizes, int workers) const {
  const std::int64_t bytes = workspace_bytes_(sizes.data(), workers);
  if (bytes < 0) throw ShapeError("these sizes need more temporary memory than can be addressed");
  return bytes;
}

std::int64_t Compiled::kernels() const { return *symbol<const std::int64_t*>("croton_kernels"); }

void Compiled::raise(const Failure& failure) const {
  if (failure[0] == 0) throw IndexError("an index is out of range");
  ir::raise_failure(*program_.failures.at(failure[0] - 1), failure[1], failure[2]);
}

struct Executable::Prepared {
  /// The sum of the read-only shared values' counts of changes.
  std::uint64_t changes = 0;
  /// One block, which can then have huge pages.
  std::shared_ptr<void> memory;
  std::vector<void*> values;
};

/// The call and its preparation are two entries of the cache. The passes run only if one is
/// missing.
struct Executable::Request {
  Plans& plans(const ir::Program& program) {
    if (!made) made = may_prepare ? plan_with_preparation(program) : Plans{plan_program(program)};
    return *made;
  }

  std::string key;
  std::optional<Plans> made;
  std::string source;
  bool may_prepare = true;
};

Executable::Executable(const ir::Program& program, bool may_prepare)
    : Executable(program,
                 Request{.key = ir::canonical_bytes(program) + (may_prepare ? "" : "unprepared"),
                         .may_prepare = may_prepare}) {}

Executable::Executable(const ir::Program& program, Plans plans, const std::string& source)
    : Executable(program,
                 Request{ir::canonical_bytes(program) + source, std::move(plans), source}) {}

Executable::Executable(const ir::Program& program, Request&& request)
    : Executable(program, load_or_compile(request.key, [&] {
                   if (!request.source.empty()) return request.source;
                   Plans& plans = request.plans(program);
                   return loadable(source_of(program, std::move(plans.call)), plans.prepared_bytes);
                 })) {
  if (*symbol<const std::int64_t*>("croton_prepared_bytes") < 0) return;
  const auto source = [&] {
    return loadable(source_of(program, std::move(request.plans(program).preparation)));
  };
  preparation_.reset(new Executable(program, load_or_compile(request.key + "preparation", source)));
}

Executable::Executable(const ir::Program& program, Loaded loaded)
    : Compiled(program, std::move(loaded)), run_(symbol<decltype(run_)>("croton_run")) {}

void Executable::run(void* const* buffers, std::span<const std::int64_t> sizes,
                     const runtime::Host& host) const {
  if (!preparation_) return run_as_given(buffers, sizes, host);
  const std::shared_ptr<const Prepared> prepared = prepare(buffers, sizes);
  void* const* results = buffers + program().graph.inputs.size();
  std::vector<void*> all(buffers, results);
  all.insert(all.end(), prepared->values.begin(), prepared->values.end());
  all.insert(all.end(), results, results + program().result_count());
  run_as_given(all.data(), sizes, host);
}

std::shared_ptr<const Executable::Prepared> Executable::prepare(
    void* const* buffers, std::span<const std::int64_t> sizes) const {
  std::uint64_t changes = 0;
  for (std::size_t i = program().updated; i < program().shared.size(); ++i)
    changes += ir::node_of(program().shared[i]).attributes.state->changes;
  {
    const std::scoped_lock lock(mutex_);
    if (prepared_ && prepared_->changes == changes) return prepared_;
    prepared_ = nullptr;
  }
  // Threads that race each do the work, so that no lock is held across a fork.
  auto prepared = std::make_shared<Prepared>(Prepared{changes});
  std::vector<std::int64_t> offsets{0};
  for (const auto* bytes = symbol<const std::int64_t*>("croton_prepared_bytes"); *bytes >= 0;
       ++bytes)
    offsets.push_back(offsets.back() + passes::padded_bytes(*bytes).value());
  prepared->memory = runtime::allocate(offsets.back());
  offsets.pop_back();
  for (const std::int64_t offset : offsets)
    prepared->values.push_back(static_cast<char*>(prepared->memory.get()) + offset);
  const auto all = ir::joined({buffers, buffers + program().graph.inputs.size()}, prepared->values);
  preparation_->run_as_given(all.data(), sizes, runtime::host());
  const std::scoped_lock lock(mutex_);
  return prepared_ = std::move(prepared);
}

void Executable::run_as_given(void* const* buffers, std::span<const std::int64_t> sizes,
                              const runtime::Host& host) const {
  const std::int64_t bytes = workspace_bytes(sizes, host.workers);
  const std::shared_ptr<void> workspace = bytes > 0 ? runtime::allocate(bytes) : nullptr;
  Failure failure;
  if (run_(buffers, sizes.data(), workspace.get(), &host, failure.data()) != 0) raise(failure);
}

}  // namespace croton::compiler
