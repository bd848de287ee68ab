/* Matrix products through cuBLAS. */
#ifndef CT_NO_CUBLAS

/* With a workspace of its own, cuBLAS allocates nothing while a CUDA graph is captured. */
enum { CT_LIB_CUBLAS_WORKSPACE = 32 << 20 };

static int ct_lib_open_cublas(ct_libraries *libraries) {
  ct_lib_handle *cublas = &libraries->cublas;
  cublasHandle_t handle = (cublasHandle_t)cublas->handle;
  cublasStatus_t status;
  if (cublas->unavailable) return CT_DECLINED;
  if (!handle) {
    if (!CT_LIB_LOAD_CUBLAS()) return CT_DECLINED;
    status = cublasCreate_v2(&handle);
    if (status != CUBLAS_STATUS_SUCCESS) {
      cublas->unavailable = 1;
      ct_lib_fail(libraries, "cublasCreate", status);
      return CT_DECLINED;
    }
    cublas->handle = handle;
    cublas->owned = 1;
    /* Otherwise partial sums may be rounded to the type of a half result. */
    cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    libraries->cublas_workspace = CT_LIB_ALLOCATE(libraries, CT_LIB_CUBLAS_WORKSPACE);
  }
  if (cublas->has_stream && cublas->stream == libraries->stream) return CT_DONE;
  status = cublasSetStream_v2(handle, libraries->stream);
  if (status != CUBLAS_STATUS_SUCCESS) return ct_lib_fail(libraries, "cublasSetStream", status);
  cublas->has_stream = 1;
  cublas->stream = libraries->stream;
  /* Setting the stream resets the workspace. */
  if (libraries->cublas_workspace)
    cublasSetWorkspace_v2(handle, libraries->cublas_workspace, CT_LIB_CUBLAS_WORKSPACE);
  return CT_DONE;
}

static void ct_lib_close_cublas(ct_libraries *libraries) {
  if (libraries->cublas.owned) cublasDestroy_v2((cublasHandle_t)libraries->cublas.handle);
  if (libraries->cublas_workspace) CT_LIB_FREE(libraries, libraries->cublas_workspace);
}

static cudaDataType ct_lib_cublas_type(int64_t type) {
  if (type == CT_LIB_FLOAT16) return CUDA_R_16F;
  if (type == CT_LIB_BFLOAT16) return CUDA_R_16BF;
  return type == CT_LIB_FLOAT32 ? CUDA_R_32F : CUDA_R_64F;
}

static ct_lib_strides ct_lib_transposed(ct_lib_strides strides) {
  const ct_lib_strides result = {strides.batch, strides.column, strides.row};
  return result;
}

/* The leading dimension of a matrix that is stored by columns, or else 0. */
static int ct_lib_by_columns(int64_t rows, int64_t columns, ct_lib_strides strides) {
  const int64_t leading = columns == 1 ? rows : strides.column;
  const int fits = (rows == 1 || strides.row == 1) && leading >= rows && leading <= INT32_MAX;
  return fits ? (int)leading : 0;
}

/* An operand as cuBLAS takes it. Its `leading` is 0 if it cannot. */
typedef struct {
  cublasOperation_t operation;
  int leading;
} ct_lib_operand;

static ct_lib_operand ct_lib_operand_of(int64_t rows, int64_t columns, ct_lib_strides strides) {
  ct_lib_operand operand = {CUBLAS_OP_N, ct_lib_by_columns(rows, columns, strides)};
  if (operand.leading == 0) {
    operand.operation = CUBLAS_OP_T;
    operand.leading = ct_lib_by_columns(columns, rows, ct_lib_transposed(strides));
  }
  return operand;
}

static int ct_lib_cublas_takes(const ct_lib_product *call) {
  const int64_t type = call->operand_type;
  const int widens = type < CT_LIB_FLOAT32 && call->result_type == CT_LIB_FLOAT32;
  return type >= CT_LIB_FLOAT16 && type <= CT_LIB_FLOAT64 &&
         (call->result_type == type || widens) && ct_lib_is_size(call->batch) &&
         ct_lib_is_size(call->rows) && ct_lib_is_size(call->columns) &&
         ct_lib_is_size(call->depth) &&
         (call->batch == 1 || (call->a.batch >= 0 && call->b.batch >= 0 && call->result.batch > 0));
}

/* For a result that is stored by columns. */
static int ct_lib_gemm(ct_libraries *libraries, const ct_lib_product *call, const void *a,
                       const void *b, void *result) {
  static const float floats[] = {0, 1};
  static const double doubles[] = {0, 1};
  const int is_double = call->operand_type == CT_LIB_FLOAT64;
  const void *zero = is_double ? (const void *)doubles : (const void *)floats;
  const void *one = is_double ? (const void *)(doubles + 1) : (const void *)(floats + 1);
  const int tf32 = call->tf32 && call->operand_type == CT_LIB_FLOAT32;
  const cublasComputeType_t single = tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  const cublasComputeType_t compute = is_double ? CUBLAS_COMPUTE_64F : single;
  const cudaDataType from = ct_lib_cublas_type(call->operand_type);
  const cudaDataType to = ct_lib_cublas_type(call->result_type);
  const int m = (int)call->rows, n = (int)call->columns, k = (int)call->depth;
  const ct_lib_operand left = ct_lib_operand_of(m, k, call->a);
  const ct_lib_operand right = ct_lib_operand_of(k, n, call->b);
  const int leading = ct_lib_by_columns(m, n, call->result);
  cublasHandle_t handle;
  cublasStatus_t status;
  int opened;
  if (left.leading == 0 || right.leading == 0 || leading == 0) return CT_DECLINED;
  opened = ct_lib_open_cublas(libraries);
  if (opened != CT_DONE) return opened;
  handle = (cublasHandle_t)libraries->cublas.handle;
  if (call->batch == 1) {
    status = cublasGemmEx(handle, left.operation, right.operation, m, n, k, one, a, from,
                          left.leading, b, from, right.leading, zero, result, to, leading, compute,
                          CUBLAS_GEMM_DEFAULT);
  } else {
    status = cublasGemmStridedBatchedEx(handle, left.operation, right.operation, m, n, k, one, a,
                                        from, left.leading, call->a.batch, b, from, right.leading,
                                        call->b.batch, zero, result, to, leading,
                                        call->result.batch, (int)call->batch, compute,
                                        CUBLAS_GEMM_DEFAULT);
  }
  if (status == CUBLAS_STATUS_SUCCESS) return CT_DONE;
  if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH)
    return CT_DECLINED;
  return ct_lib_fail(libraries, call->batch == 1 ? "cublasGemmEx" : "cublasGemmStridedBatchedEx",
                     status);
}

static int ct_lib_multiply(ct_libraries *libraries, const ct_lib_product *call, const void *a,
                           const void *b, void *result) {
  ct_lib_product flipped = *call;
  if (!ct_lib_cublas_takes(call)) return CT_DECLINED;
  if (ct_lib_by_columns(call->rows, call->columns, call->result))
    return ct_lib_gemm(libraries, call, a, b, result);
  /* A result stored by rows is its transpose stored by columns, and (AB)' = B'A'. */
  flipped.rows = call->columns;
  flipped.columns = call->rows;
  flipped.a = ct_lib_transposed(call->b);
  flipped.b = ct_lib_transposed(call->a);
  flipped.result = ct_lib_transposed(call->result);
  return ct_lib_gemm(libraries, &flipped, b, a, result);
}

#endif
