// What an emitted .cu needs around its kernels: the services, over the CUDA runtime.

#include "c/text.hpp"
#include "emit/parts.hpp"
#include "gpu/libraries.hpp"
#include "ir/build.hpp"

namespace croton::emit {
namespace {

constexpr const char* kContext = R"(
struct CUstream_st;
struct cublasContext;
struct cudnnContext;

/* Zero it, then set what you like. It serves one device, and one call at a time. */
typedef struct {0}_context {{
  struct CUstream_st *stream;   /* A cudaStream_t. Null is the default stream. */
  struct cublasContext *cublas; /* A cublasHandle_t. If null, one is made when first needed. */
  struct cudnnContext *cudnn;   /* A cudnnHandle_t, likewise. Keep both until the release. */
  void *internal;
}} {0}_context;
)";

constexpr const char* kServices = R"(
static int ct_serve_launch(void *context, int kernel, int64_t blocks, int threads, const int64_t *arguments, int count) {{
static const void *const kernels[] = {{{kernels}}};
void *parameters[4096];
if (blocks > INT32_MAX || count > 4096) return CT_DEVICE_FAILED;
for (int i = 0; i < count; ++i) parameters[i] = (void *)(arguments + i);
const cudaStream_t stream = (({name}_context *)context)->stream;
return cudaLaunchKernel(kernels[kernel], dim3((unsigned)blocks), dim3(threads), parameters, 0, stream) == cudaSuccess ? CT_DONE : CT_DEVICE_FAILED;
}}

static int ct_serve_read(void *context, void *to, const void *from, int64_t bytes) {{
const cudaStream_t stream = (({name}_context *)context)->stream;
if (cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream) != cudaSuccess) return CT_DEVICE_FAILED;
return cudaStreamSynchronize(stream) == cudaSuccess ? CT_DONE : CT_DEVICE_FAILED;
}}

static int ct_serve_post(void *, const void *, int64_t) {{ return CT_DONE; }}
)";

constexpr const char* kLibraryService = R"(
static int ct_serve_library(void *context, const int64_t *call, int count, void *const *operands) {{
{0}_context *given = ({0}_context *)context;
if (!given->internal) given->internal = calloc(1, sizeof(ct_libraries));
ct_libraries *libraries = (ct_libraries *)given->internal;
if (!libraries) return CT_DECLINED;
libraries->stream = given->stream;
if (!libraries->cublas.handle) libraries->cublas.handle = given->cublas;
if (!libraries->cudnn.handle) libraries->cudnn.handle = given->cudnn;
/* The user may since have given their own handles another stream. */
if (!libraries->cublas.owned) libraries->cublas.has_stream = 0;
if (!libraries->cudnn.owned) libraries->cudnn.has_stream = 0;
return ct_library_call(libraries, call, count, operands);
}}
)";

constexpr const char* kRelease = R"(if (!context->internal) return;
ct_libraries_close((ct_libraries *)context->internal);
free(context->internal);
context->internal = NULL;
)";

constexpr const char* kLocate = R"(
/* Where a __device__ array is on the current device. */
static char *ct_locate(const void *symbol, int *failed) {
  void *address = NULL;
  if (cudaGetSymbolAddress(&address, symbol) != cudaSuccess) *failed = 1;
  return (char *)address;
}
)";

std::vector<std::string> kernel_names(const codegen::GpuSource& core) {
  std::vector<std::string> names(core.functions);
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = fmt::format("ct_kernel{}", i);
  return names;
}

}  // namespace

std::string link_options(const codegen::GpuSource& core) {
  return std::string(core.uses_cublas ? " -lcublas" : "") + (core.uses_cudnn ? " -lcudnn" : "");
}

void add_cuda_core(const Interface& interface, const codegen::GpuSource& core, Code& code) {
  const std::string& name = interface.name;
  std::string& source = code.source;
  source += "#include <cuda_runtime.h>\n#include <math.h>\n#include <stdlib.h>\n\n";
  source += "/* These are external, and other emitted functions may be linked with this one. */\n";
  std::vector<std::string> kernels = kernel_names(core);
  for (const std::string& symbol : ir::joined(kernels, std::vector<std::string>{"ct_constants"}))
    source += fmt::format("#define {1} {1}_of_{0}\n", name, symbol);
  source += "\n" + core.device + "\n" + core.host;

  for (std::string& kernel : kernels) kernel.insert(0, "(const void *)");
  std::string services =
      fmt::format(kServices, fmt::arg("name", name),
                  fmt::arg("kernels", kernels.empty() ? "NULL" : codegen::join(kernels)));
  const bool uses_libraries = core.uses_cublas || core.uses_cudnn;
  if (uses_libraries) {
    if (!core.uses_cublas) source += "#undef CT_NO_CUBLAS\n#define CT_NO_CUBLAS\n";
    if (!core.uses_cudnn) source += "#undef CT_NO_CUDNN\n#define CT_NO_CUDNN\n";
    source += runtime::gpu::libraries_source();
    services += fmt::format(kLibraryService, name);
  } else {
    services += "\n#define ct_serve_library NULL\n";
  }
  source += codegen::indented(services) + kLocate;

  code.header += fmt::format(kContext, name);
  code.add_function(
      "Frees the handles and the memory that calls have made. Wait for the stream first.", "void ",
      name + "_context_release", {variable(name + "_context *", "context")},
      uses_libraries ? kRelease : "(void)context;\n");
}

}  // namespace croton::emit
