/* Convolution and pooling through cuDNN. One set of descriptors is filled anew for every call. */
#ifndef CT_NO_CUDNN

/* A call, with what cuDNN's functions need for it. */
typedef struct {
  const ct_lib_windows *call;
  cudnnHandle_t handle;
  cudnnTensorDescriptor_t input, output;
  cudnnFilterDescriptor_t filter;
  cudnnConvolutionDescriptor_t convolution;
  cudnnPoolingDescriptor_t pooling;
  const void *first, *second;
  void *result;
} ct_lib_job;

/* Only "not supported" is a refusal: 9, or 6 for the architecture, up to version 8, and the 3000s
   since. To work around anything else would hide a broken installation or a full device. */
static int ct_lib_outcome(ct_libraries *libraries, const char *function, int status) {
  if (status == CUDNN_STATUS_SUCCESS) return CT_DONE;
  if (status == 6 || status == 9 || status / 1000 == 3) return CT_DECLINED;
  return ct_lib_fail(libraries, function, status);
}

/* Calls one of cuDNN's functions, and gives the outcome. CT_LIB_REQUIRE returns any but CT_DONE. */
#define CT_LIB_CUDNN(function, ...) ct_lib_outcome(libraries, #function, function(__VA_ARGS__))
#define CT_LIB_REQUIRE(step)                  \
  do {                                        \
    const int required = (step);              \
    if (required != CT_DONE) return required; \
  } while (0)

static int ct_lib_make_descriptors(ct_libraries *libraries, ct_lib_job *job) {
  job->input = (cudnnTensorDescriptor_t)libraries->input;
  job->output = (cudnnTensorDescriptor_t)libraries->output;
  job->filter = (cudnnFilterDescriptor_t)libraries->filter;
  job->convolution = (cudnnConvolutionDescriptor_t)libraries->convolution;
  job->pooling = (cudnnPoolingDescriptor_t)libraries->pooling;
  if (!job->input) CT_LIB_REQUIRE(CT_LIB_CUDNN(cudnnCreateTensorDescriptor, &job->input));
  libraries->input = job->input;
  if (!job->output) CT_LIB_REQUIRE(CT_LIB_CUDNN(cudnnCreateTensorDescriptor, &job->output));
  libraries->output = job->output;
  if (!job->filter) CT_LIB_REQUIRE(CT_LIB_CUDNN(cudnnCreateFilterDescriptor, &job->filter));
  libraries->filter = job->filter;
  if (!job->convolution)
    CT_LIB_REQUIRE(CT_LIB_CUDNN(cudnnCreateConvolutionDescriptor, &job->convolution));
  libraries->convolution = job->convolution;
  if (!job->pooling) CT_LIB_REQUIRE(CT_LIB_CUDNN(cudnnCreatePoolingDescriptor, &job->pooling));
  libraries->pooling = job->pooling;
  return CT_DONE;
}

static int ct_lib_open_cudnn(ct_libraries *libraries) {
  ct_lib_handle *cudnn = &libraries->cudnn;
  cudnnHandle_t handle = (cudnnHandle_t)cudnn->handle;
  cudnnStatus_t status;
  if (cudnn->unavailable) return CT_DECLINED;
  if (!handle) {
    if (!CT_LIB_LOAD_CUDNN()) return CT_DECLINED;
    status = cudnnCreate(&handle);
    if (status != CUDNN_STATUS_SUCCESS) {
      cudnn->unavailable = 1;
      ct_lib_fail(libraries, "cudnnCreate", status);
      return CT_DECLINED;
    }
    cudnn->handle = handle;
    cudnn->owned = 1;
  }
  if (!cudnn->has_stream || cudnn->stream != libraries->stream) {
    status = cudnnSetStream(handle, libraries->stream);
    if (status != CUDNN_STATUS_SUCCESS) return ct_lib_fail(libraries, "cudnnSetStream", status);
    cudnn->has_stream = 1;
    cudnn->stream = libraries->stream;
  }
  return CT_DONE;
}

static void ct_lib_close_cudnn(ct_libraries *libraries) {
  int i;
  if (libraries->input) cudnnDestroyTensorDescriptor((cudnnTensorDescriptor_t)libraries->input);
  if (libraries->output) cudnnDestroyTensorDescriptor((cudnnTensorDescriptor_t)libraries->output);
  if (libraries->filter) cudnnDestroyFilterDescriptor((cudnnFilterDescriptor_t)libraries->filter);
  if (libraries->convolution)
    cudnnDestroyConvolutionDescriptor((cudnnConvolutionDescriptor_t)libraries->convolution);
  if (libraries->pooling)
    cudnnDestroyPoolingDescriptor((cudnnPoolingDescriptor_t)libraries->pooling);
  if (libraries->cudnn.owned) cudnnDestroy((cudnnHandle_t)libraries->cudnn.handle);
  for (i = 0; i < libraries->block_count; ++i) CT_LIB_FREE(libraries, libraries->blocks[i]);
  for (i = 0; i < CT_LIB_BUCKETS; ++i) {
    while (libraries->rankings[i]) {
      ct_lib_ranking *ranking = libraries->rankings[i];
      libraries->rankings[i] = ranking->next;
      free(ranking);
    }
  }
}

/* Describing a call. */

static cudnnDataType_t ct_lib_cudnn_type(int64_t type) {
  if (type == CT_LIB_FLOAT16) return CUDNN_DATA_HALF;
  if (type == CT_LIB_BFLOAT16) return CUDNN_DATA_BFLOAT16;
  return type == CT_LIB_FLOAT32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
}

static cudnnMathType_t ct_lib_math_type(const ct_lib_windows *call) {
  if (call->type < CT_LIB_FLOAT32) return CUDNN_TENSOR_OP_MATH;
  /* From version 8 on, the default rounds float32 operands to TF32. */
  if (call->type == CT_LIB_FLOAT32 && !call->tf32 && cudnnGetVersion() >= 8000)
    return CUDNN_FMA_MATH;
  return CUDNN_DEFAULT_MATH;
}

static int ct_lib_cudnn_takes(const ct_lib_windows *call) {
  int i;
  if (call->type < CT_LIB_FLOAT16 || call->type > CT_LIB_FLOAT64) return 0;
  if (call->rank < 2 || call->rank > 3) return 0;
  if (call->algorithm_count < 1 || call->algorithm_count > CT_LIB_MOST_ALGORITHMS) return 0;
  for (i = 0; i < call->rank; ++i) {
    const ct_lib_axis *axis = &call->axes[i];
    if (!ct_lib_is_size(axis->size) || !ct_lib_is_size(axis->count) ||
        !ct_lib_is_size(axis->length) || !ct_lib_is_size(axis->stride) ||
        !ct_lib_is_size(axis->dilation) || axis->padding < 0 || axis->padding > INT32_MAX ||
        !ct_lib_is_size(axis->size + 2 * axis->padding) ||
        (axis->length - 1) * axis->dilation >= axis->size + 2 * axis->padding)
      return 0;
  }
  return ct_lib_is_size(call->batch) && ct_lib_is_size(call->channels) &&
         ct_lib_is_size(call->filters) && ct_lib_is_size(call->groups);
}

/* Fills in dense strides. Gives 0 if there are too many elements to count in int. */
static int ct_lib_dense_strides(const ct_lib_windows *call, const int *sizes, int *strides) {
  const int last = 1 + (int)call->rank;
  int64_t elements = 1;
  int place;
  for (place = last; place >= 0; --place) {
    const int axis = !call->channels_last || place == 0 ? place : (place == last ? 1 : place + 1);
    strides[axis] = (int)elements;
    elements *= sizes[axis];
    if (elements > INT32_MAX) return 0;
  }
  return 1;
}

static int ct_lib_set_tensor(ct_libraries *libraries, const ct_lib_windows *call,
                             cudnnTensorDescriptor_t tensor, const int *sizes) {
  int strides[5];
  if (!ct_lib_dense_strides(call, sizes, strides)) return CT_DECLINED;
  return CT_LIB_CUDNN(cudnnSetTensorNdDescriptor, tensor, ct_lib_cudnn_type(call->type),
                      2 + (int)call->rank, sizes, strides);
}

/* Declines unless cuDNN agrees about the output's shape. */
static int ct_lib_describe(ct_libraries *libraries, const ct_lib_job *job) {
  const ct_lib_windows *call = job->call;
  const cudnnDataType_t type = ct_lib_cudnn_type(call->type);
  const int rank = (int)call->rank;
  int input[5] = {(int)call->batch, (int)call->channels};
  int output[5] = {(int)call->batch, (int)call->filters};
  int filter[5] = {(int)call->filters, (int)(call->channels / call->groups)};
  int padding[3], stride[3], dilation[3], found[5], i;
  for (i = 0; i < rank; ++i) {
    input[2 + i] = (int)call->axes[i].size;
    output[2 + i] = (int)call->axes[i].count;
    filter[2 + i] = (int)call->axes[i].length;
    padding[i] = (int)call->axes[i].padding;
    stride[i] = (int)call->axes[i].stride;
    dilation[i] = (int)call->axes[i].dilation;
  }
  CT_LIB_REQUIRE(ct_lib_set_tensor(libraries, call, job->input, input));
  CT_LIB_REQUIRE(ct_lib_set_tensor(libraries, call, job->output, output));
  if (call->kind == CT_LIB_POOLING) {
    CT_LIB_REQUIRE(CT_LIB_CUDNN(cudnnSetPoolingNdDescriptor, job->pooling,
                                (cudnnPoolingMode_t)call->algorithms[0], CUDNN_PROPAGATE_NAN, rank,
                                filter + 2, padding, stride));
    CT_LIB_REQUIRE(
        CT_LIB_CUDNN(cudnnGetPoolingNdForwardOutputDim, job->pooling, job->input, 2 + rank, found));
  } else {
    if (!ct_lib_dense_strides(call, filter, found)) return CT_DECLINED;
    CT_LIB_REQUIRE(CT_LIB_CUDNN(cudnnSetFilterNdDescriptor, job->filter, type,
                                call->channels_last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW,
                                2 + rank, filter));
    CT_LIB_REQUIRE(CT_LIB_CUDNN(cudnnSetConvolutionNdDescriptor, job->convolution, rank, padding,
                                stride, dilation, CUDNN_CROSS_CORRELATION,
                                type == CUDNN_DATA_DOUBLE ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT));
    CT_LIB_REQUIRE(
        CT_LIB_CUDNN(cudnnSetConvolutionGroupCount, job->convolution, (int)call->groups));
    CT_LIB_REQUIRE(
        CT_LIB_CUDNN(cudnnSetConvolutionMathType, job->convolution, ct_lib_math_type(call)));
    CT_LIB_REQUIRE(CT_LIB_CUDNN(cudnnGetConvolutionNdForwardOutputDim, job->convolution, job->input,
                                job->filter, 2 + rank, found));
  }
  return memcmp(found, output, (size_t)(2 + rank) * sizeof *found) == 0 ? CT_DONE : CT_DECLINED;
}

/* What cuDNN has three of, one for each direction. */

static int ct_lib_workspace_bytes(ct_libraries *libraries, const ct_lib_job *job, int algorithm,
                                  size_t *bytes) {
  if (job->call->kind == CT_LIB_CONVOLUTION)
    return CT_LIB_CUDNN(cudnnGetConvolutionForwardWorkspaceSize, job->handle, job->input,
                        job->filter, job->convolution, job->output,
                        (cudnnConvolutionFwdAlgo_t)algorithm, bytes);
  if (job->call->kind == CT_LIB_FILTER_GRADIENT)
    return CT_LIB_CUDNN(cudnnGetConvolutionBackwardFilterWorkspaceSize, job->handle, job->input,
                        job->output, job->convolution, job->filter,
                        (cudnnConvolutionBwdFilterAlgo_t)algorithm, bytes);
  return CT_LIB_CUDNN(cudnnGetConvolutionBackwardDataWorkspaceSize, job->handle, job->filter,
                      job->output, job->convolution, job->input,
                      (cudnnConvolutionBwdDataAlgo_t)algorithm, bytes);
}

/* An algorithm may be listed once for each type of arithmetic. The three layouts are the same. */
enum { CT_LIB_MOST_REPORTS = 2 * CT_LIB_MOST_ALGORITHMS };
typedef union {
  cudnnConvolutionFwdAlgoPerf_t forward[CT_LIB_MOST_REPORTS];
  cudnnConvolutionBwdFilterAlgoPerf_t filter[CT_LIB_MOST_REPORTS];
  cudnnConvolutionBwdDataAlgoPerf_t data[CT_LIB_MOST_REPORTS];
} ct_lib_reports;

static int ct_lib_estimate(ct_libraries *libraries, const ct_lib_job *job, ct_lib_reports *reports,
                           int *count) {
  if (job->call->kind == CT_LIB_CONVOLUTION)
    return CT_LIB_CUDNN(cudnnGetConvolutionForwardAlgorithm_v7, job->handle, job->input,
                        job->filter, job->convolution, job->output, CT_LIB_MOST_REPORTS, count,
                        reports->forward);
  if (job->call->kind == CT_LIB_FILTER_GRADIENT)
    return CT_LIB_CUDNN(cudnnGetConvolutionBackwardFilterAlgorithm_v7, job->handle, job->input,
                        job->output, job->convolution, job->filter, CT_LIB_MOST_REPORTS, count,
                        reports->filter);
  return CT_LIB_CUDNN(cudnnGetConvolutionBackwardDataAlgorithm_v7, job->handle, job->filter,
                      job->output, job->convolution, job->input, CT_LIB_MOST_REPORTS, count,
                      reports->data);
}

static int ct_lib_race(ct_libraries *libraries, const ct_lib_job *job, void *workspace,
                       size_t bytes, ct_lib_reports *reports, int *count) {
  if (job->call->kind == CT_LIB_CONVOLUTION)
    return CT_LIB_CUDNN(cudnnFindConvolutionForwardAlgorithmEx, job->handle, job->input, job->first,
                        job->filter, job->second, job->convolution, job->output, job->result,
                        CT_LIB_MOST_REPORTS, count, reports->forward, workspace, bytes);
  if (job->call->kind == CT_LIB_FILTER_GRADIENT)
    return CT_LIB_CUDNN(cudnnFindConvolutionBackwardFilterAlgorithmEx, job->handle, job->input,
                        job->first, job->output, job->second, job->convolution, job->filter,
                        job->result, CT_LIB_MOST_REPORTS, count, reports->filter, workspace, bytes);
  return CT_LIB_CUDNN(cudnnFindConvolutionBackwardDataAlgorithmEx, job->handle, job->filter,
                      job->second, job->output, job->first, job->convolution, job->input,
                      job->result, CT_LIB_MOST_REPORTS, count, reports->data, workspace, bytes);
}

static int ct_lib_run(ct_libraries *libraries, const ct_lib_job *job, int algorithm,
                      void *workspace, size_t bytes) {
  static const float floats[] = {0, 1};
  static const double doubles[] = {0, 1};
  const int is_double = job->call->type == CT_LIB_FLOAT64;
  const void *zero = is_double ? (const void *)doubles : (const void *)floats;
  const void *one = is_double ? (const void *)(doubles + 1) : (const void *)(floats + 1);
  if (job->call->kind == CT_LIB_CONVOLUTION)
    return CT_LIB_CUDNN(cudnnConvolutionForward, job->handle, one, job->input, job->first,
                        job->filter, job->second, job->convolution,
                        (cudnnConvolutionFwdAlgo_t)algorithm, workspace, bytes, zero, job->output,
                        job->result);
  if (job->call->kind == CT_LIB_FILTER_GRADIENT)
    return CT_LIB_CUDNN(cudnnConvolutionBackwardFilter, job->handle, one, job->input, job->first,
                        job->output, job->second, job->convolution,
                        (cudnnConvolutionBwdFilterAlgo_t)algorithm, workspace, bytes, zero,
                        job->filter, job->result);
  if (job->call->kind == CT_LIB_DATA_GRADIENT)
    return CT_LIB_CUDNN(cudnnConvolutionBackwardData, job->handle, one, job->filter, job->second,
                        job->output, job->first, job->convolution,
                        (cudnnConvolutionBwdDataAlgo_t)algorithm, workspace, bytes, zero,
                        job->input, job->result);
  return CT_LIB_CUDNN(cudnnPoolingForward, job->handle, job->pooling, one, job->input, job->first,
                      zero, job->output, job->result);
}

#endif
