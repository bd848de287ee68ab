#include "toolchain/llvm/plugin.hpp"

#include <exception>
#include <stdexcept>

#include "toolchain/llvm/stages.hpp"

namespace croton::compiler::stages {
namespace {

using Context = Owned<LLVMContextRef, LLVMContextDispose>;

void require_wanted(const std::atomic<bool>& is_abandoned) {
  if (is_abandoned) throw std::runtime_error("abandoned");
}

// A context serves one thread, so each part is read into its own.
std::vector<std::string> generate_in_parallel(const Parts& parts, const runtime::Host& host,
                                              const std::atomic<bool>& is_abandoned) {
  struct Job {
    const Parts& parts;
    const std::atomic<bool>& is_abandoned;
    std::vector<std::string> objects;
    std::vector<std::exception_ptr> failures;
  } job{parts, is_abandoned, std::vector<std::string>(parts.count),
        std::vector<std::exception_ptr>(parts.count)};
  const runtime::Task task = [](void* shared, std::int64_t part, int /*worker*/) {
    Job& job = *static_cast<Job*>(shared);
    try {
      require_wanted(job.is_abandoned);
      const Context context(LLVMContextCreate());
      job.objects[part] = generate_object(extract(context.get(), job.parts, part).get());
    } catch (...) {
      job.failures[part] = std::current_exception();
    }
  };
  host.parallel_for(host.context, task, &job, std::ssize(job.objects));
  for (const std::exception_ptr& failure : job.failures) {
    if (failure) std::rethrow_exception(failure);
  }
  return std::move(job.objects);
}

std::string compile(const std::vector<std::string>& options, std::string_view source,
                    const runtime::Host& host, const std::atomic<bool>& is_abandoned) {
  register_native_target();
  const Context context(LLVMContextCreate());
  const Module module = parse(context.get(), options, source);
  require_wanted(is_abandoned);
  const Parts parts = split(module.get());
  return link(parts.count > 1 ? generate_in_parallel(parts, host, is_abandoned)
                              : std::vector{generate_object(module.get())});
}

}  // namespace
}  // namespace croton::compiler::stages

bool croton_llvm_compile_v1(const std::vector<std::string>& options, std::string_view source,
                            const croton::runtime::Host& host,
                            const std::atomic<bool>& is_abandoned, std::string& output) {
  try {
    output = croton::compiler::stages::compile(options, source, host, is_abandoned);
    return true;
  } catch (const std::exception& error) {
    output = error.what();
    return false;
  }
}
