#include "toolchain/llvm/plugin.hpp"

#include <exception>

#include "toolchain/llvm/stages.hpp"

namespace croton::compiler::stages {
namespace {

using Context = Owned<LLVMContextRef, LLVMContextDispose>;

// A context serves one thread, so each part is read into its own.
std::vector<std::string> generate_in_parallel(const Parts& parts, const runtime::Host& host) {
  struct Job {
    const Parts& parts;
    std::vector<std::string> objects;
    std::vector<std::exception_ptr> failures;
  } job{parts, std::vector<std::string>(parts.count), std::vector<std::exception_ptr>(parts.count)};
  const runtime::Task task = [](void* shared, std::int64_t part, int /*worker*/) {
    Job& job = *static_cast<Job*>(shared);
    try {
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
                    const runtime::Host& host) {
  register_native_target();
  const Context context(LLVMContextCreate());
  const Module module = parse(context.get(), options, source);
  const Parts parts = split(module.get());
  return link(parts.count > 1 ? generate_in_parallel(parts, host)
                              : std::vector{generate_object(module.get())});
}

}  // namespace
}  // namespace croton::compiler::stages

bool croton_llvm_compile_v1(const std::vector<std::string>& options, std::string_view source,
                            const croton::runtime::Host& host, std::string& output) {
  try {
    output = croton::compiler::stages::compile(options, source, host);
    return true;
  } catch (const std::exception& error) {
    output = error.what();
    return false;
  }
}
