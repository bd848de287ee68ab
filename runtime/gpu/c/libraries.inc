/* The `library` service, over cuBLAS and cuDNN.

   To use it: zero a ct_libraries, set its `stream` (which may change between calls), pass it to
   ct_library_call, and end with ct_libraries_close. With CT_NO_CUBLAS or CT_NO_CUDNN defined, that
   library need not be linked, and its calls are declined.

   Before this text come services.inc, calls.inc, the libraries' declarations and these macros, as
   in linked.inc. After it come cublas.inc, cudnn.inc, choosing.inc, graphs.inc, engines.inc and
   attention.inc.

     CT_LIB_ALLOCATE(libraries, bytes)            device memory, or null
     CT_LIB_FREE(libraries, memory)
     CT_LIB_LOAD_CUBLAS(), CT_LIB_LOAD_CUDNN()    whether the library can be called
     CT_LIB_RECALL(libraries, call)               the winner of an earlier timing, or -1
     CT_LIB_REMEMBER(libraries, call, algorithm) */

/* The algorithms that accepted one call, best first, and the workspace that each needs. */
typedef struct ct_lib_ranking {
  struct ct_lib_ranking *next;
  ct_lib_windows call;
  int count;
  int refused; /* So many, from the first, have since refused to run. */
  int algorithms[CT_LIB_MOST_ALGORITHMS];
  size_t bytes[CT_LIB_MOST_ALGORITHMS];
} ct_lib_ranking;

typedef struct {
  /* Null until first needed. The user may put a handle here, which then stays the user's. */
  void *handle;
  int owned;
  int unavailable; /* It loaded, but did not start. */
  int has_stream;
  cudaStream_t stream;
} ct_lib_handle;

enum { CT_LIB_BUCKETS = 61, CT_LIB_MOST_BLOCKS = 64 };

typedef struct {
  cudaStream_t stream;
  ct_lib_handle cublas, cudnn;
  void *owner;

  /* The last function that failed, or null, and its status. */
  const char *failed_function;
  int failed_status;
  /* Set instead when a named algorithm could not run. */
  const ct_lib_ranking *failed_ranking;

  void *cublas_workspace;
  void *input, *filter, *output, *convolution, *pooling; /* cuDNN's descriptors. */
  ct_lib_ranking *rankings[CT_LIB_BUCKETS];
  struct ct_lib_engine *engines;
  /* cuDNN's workspace is the last block. Outgrown ones stay, since a CUDA graph may use them. */
  void *blocks[CT_LIB_MOST_BLOCKS];
  int block_count;
  size_t block_bytes;
} ct_libraries;

static int ct_lib_fail(ct_libraries *libraries, const char *function, int status) {
  libraries->failed_function = function;
  libraries->failed_status = status;
  return CT_DEVICE_FAILED;
}

/* Both libraries count in int, and take nothing empty. */
static int ct_lib_is_size(int64_t size) { return size >= 1 && size <= INT32_MAX; }

#ifndef CT_NO_CUBLAS
static int ct_lib_multiply(ct_libraries *libraries, const ct_lib_product *call, const void *a,
                           const void *b, void *result);
static void ct_lib_close_cublas(ct_libraries *libraries);
#endif
#ifndef CT_NO_CUDNN
static int ct_lib_slide(ct_libraries *libraries, const ct_lib_windows *call, void *const *operands);
static int ct_lib_attend(ct_libraries *libraries, const ct_lib_attention *call,
                         void *const *operands);
static void ct_lib_close_engines(ct_libraries *libraries);
static void ct_lib_close_cudnn(ct_libraries *libraries);
#endif

/* A call that has been made before neither allocates nor waits. */
static int ct_library_call(ct_libraries *libraries, const int64_t *call, int count,
                           void *const *operands) {
  const size_t bytes = (size_t)count * sizeof *call;
  libraries->failed_function = 0;
  libraries->failed_ranking = 0;
#ifndef CT_NO_CUBLAS
  if (bytes == sizeof(ct_lib_product) && call[0] == CT_LIB_PRODUCT) {
    ct_lib_product product;
    memcpy(&product, call, sizeof product);
    return ct_lib_multiply(libraries, &product, operands[0], operands[1], operands[2]);
  }
#endif
#ifndef CT_NO_CUDNN
  if (bytes == sizeof(ct_lib_windows) && call[0] > CT_LIB_PRODUCT && call[0] <= CT_LIB_POOLING) {
    ct_lib_windows windows;
    memcpy(&windows, call, sizeof windows);
    return ct_lib_slide(libraries, &windows, operands);
  }
  if (bytes == sizeof(ct_lib_attention) && call[0] >= CT_LIB_ATTENTION) {
    ct_lib_attention attention;
    memcpy(&attention, call, sizeof attention);
    return ct_lib_attend(libraries, &attention, operands);
  }
#endif
  return CT_DECLINED;
}

/* Leaves `libraries` zeroed. */
static void ct_libraries_close(ct_libraries *libraries) {
#ifndef CT_NO_CUBLAS
  ct_lib_close_cublas(libraries);
#endif
#ifndef CT_NO_CUDNN
  ct_lib_close_engines(libraries);
  ct_lib_close_cudnn(libraries);
#endif
  memset(libraries, 0, sizeof *libraries);
}
