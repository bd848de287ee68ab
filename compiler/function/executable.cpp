#include "function/executable.hpp"

#include "function/pipeline.hpp"
#include "host/memory.hpp"
#include "ir/build.hpp"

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

Executable::Executable(const ir::Program& program)
    : Compiled(program, load_or_compile(ir::canonical_bytes(program),
                                        [&] { return loadable_source(program); })),
      run_(symbol<decltype(run_)>("croton_run")) {}

void Executable::run(void* const* buffers, std::span<const std::int64_t> sizes) const {
  const runtime::Host& host = runtime::host();
  const std::int64_t bytes = workspace_bytes(sizes, host.workers);
  const std::shared_ptr<void> workspace = bytes > 0 ? runtime::allocate(bytes) : nullptr;
  Failure failure;
  if (run_(buffers, sizes.data(), workspace.get(), &host, failure.data()) != 0) raise(failure);
}

}  // namespace croton::compiler
