/* What the host side of a GPU program may ask for. All work goes, in order, onto one stream. Each
   service gives CT_DONE or CT_DEVICE_FAILED, and a library may also give CT_DECLINED, having
   written nothing, after which generated kernels do the work. */
enum { CT_DONE = 0, CT_DECLINED = -1, CT_DEVICE_FAILED = 4 };

typedef struct {
  void *context;
  /* The address on the device of the kernels' `ct_constants`. */
  char *constants;
  /* Runs ct_kernel<kernel> on a grid of one axis. Every parameter is a pointer or an int64_t. */
  int (*launch)(void *context, int kernel, int64_t blocks, int threads, const int64_t *arguments,
                int count);
  /* Waits for all earlier work, then copies from the device to the host. */
  int (*read)(void *context, void *to, const void *from, int64_t bytes);
  /* Says that no later work changes the error at `from`, so reading it need not wait for that. */
  int (*post)(void *context, const void *from, int64_t bytes);
  /* Has cuBLAS or cuDNN do the work that `call` describes in the terms of calls.inc. */
  int (*library)(void *context, const int64_t *call, int count, void *const *operands);
} ct_device;
