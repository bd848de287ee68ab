#include "function/executable.hpp"

#include <array>

#include "cache/store.hpp"
#include "function/pipeline.hpp"
#include "host/memory.hpp"
#include "ir/build.hpp"

namespace croton::compiler {

Executable::Executable(const ir::Program& program) : program_(program) {
  Loaded loaded =
      load_or_compile(ir::canonical_bytes(program), [&] { return loadable_source(program); });
  library_ = std::move(loaded.library);
  cache_hit_ = loaded.cache_hit;
  run_ = reinterpret_cast<decltype(run_)>(library_->symbol("croton_run"));
  workspace_bytes_ =
      reinterpret_cast<decltype(workspace_bytes_)>(library_->symbol("croton_workspace_bytes"));
}

void Executable::run(void* const* buffers, std::span<const std::int64_t> sizes) const {
  const runtime::Host& host = runtime::host();
  const std::int64_t bytes = workspace_bytes(sizes, host.workers);
  const std::shared_ptr<void> workspace = bytes > 0 ? runtime::allocate(bytes) : nullptr;
  std::array<std::int64_t, 3> failure;
  if (run_(buffers, sizes.data(), workspace.get(), &host, failure.data()) == 0) return;
  if (failure[0] == 0) throw IndexError("an index is out of range");
  ir::raise_failure(*program_.failures[failure[0] - 1], failure[1], failure[2]);
}

std::int64_t Executable::workspace_bytes(std::span<const std::int64_t> sizes, int workers) const {
  const std::int64_t bytes = workspace_bytes_(sizes.data(), workers);
  if (bytes < 0) throw ShapeError("these sizes need more temporary memory than can be addressed");
  return bytes;
}

std::int64_t Executable::kernels() const {
  return *static_cast<const std::int64_t*>(library_->symbol("croton_kernels"));
}

}  // namespace croton::compiler
