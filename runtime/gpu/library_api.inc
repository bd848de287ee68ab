// What Croton uses of cuBLAS and cuDNN, so that it builds without their headers. Whoever includes
// this defines the four macros. A test holds every line against the real headers.

CROTON_ENUM(cublasComputeType_t)
CROTON_ENUM(cublasGemmAlgo_t)
CROTON_ENUM(cublasMath_t)
CROTON_ENUM(cublasOperation_t)
CROTON_ENUM(cublasStatus_t)
CROTON_ENUM(cudaDataType)
CROTON_ENUM(cudnnBackendAttributeName_t)
CROTON_ENUM(cudnnBackendAttributeType_t)
CROTON_ENUM(cudnnBackendDescriptorType_t)
CROTON_ENUM(cudnnConvolutionBwdDataAlgo_t)
CROTON_ENUM(cudnnConvolutionBwdFilterAlgo_t)
CROTON_ENUM(cudnnConvolutionFwdAlgo_t)
CROTON_ENUM(cudnnConvolutionMode_t)
CROTON_ENUM(cudnnDataType_t)
CROTON_ENUM(cudnnMathType_t)
CROTON_ENUM(cudnnNanPropagation_t)
CROTON_ENUM(cudnnPointwiseMode_t)
CROTON_ENUM(cudnnPoolingMode_t)
CROTON_ENUM(cudnnReduceTensorOp_t)
CROTON_ENUM(cudnnStatus_t)
CROTON_ENUM(cudnnTensorFormat_t)

CROTON_CONSTANT(CUBLAS_COMPUTE_32F, 68)
CROTON_CONSTANT(CUBLAS_COMPUTE_32F_FAST_TF32, 77)
CROTON_CONSTANT(CUBLAS_COMPUTE_64F, 70)
CROTON_CONSTANT(CUBLAS_GEMM_DEFAULT, -1)
CROTON_CONSTANT(CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 16)
CROTON_CONSTANT(CUBLAS_OP_N, 0)
CROTON_CONSTANT(CUBLAS_OP_T, 1)
CROTON_CONSTANT(CUBLAS_STATUS_ARCH_MISMATCH, 8)
CROTON_CONSTANT(CUBLAS_STATUS_NOT_SUPPORTED, 15)
CROTON_CONSTANT(CUBLAS_STATUS_SUCCESS, 0)
CROTON_CONSTANT(CUDA_R_16BF, 14)
CROTON_CONSTANT(CUDA_R_16F, 2)
CROTON_CONSTANT(CUDA_R_32F, 0)
CROTON_CONSTANT(CUDA_R_64F, 1)
CROTON_CONSTANT(CUDNN_ATTR_ENGINECFG_ENGINE, 300)
CROTON_CONSTANT(CUDNN_ATTR_ENGINEHEUR_MODE, 200)
CROTON_CONSTANT(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, 201)
CROTON_CONSTANT(CUDNN_ATTR_ENGINEHEUR_RESULTS, 202)
CROTON_CONSTANT(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, 1303)
CROTON_CONSTANT(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, 401)
CROTON_CONSTANT(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, 400)
CROTON_CONSTANT(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 402)
CROTON_CONSTANT(CUDNN_ATTR_MATMUL_COMP_TYPE, 1500)
CROTON_CONSTANT(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, 800)
CROTON_CONSTANT(CUDNN_ATTR_OPERATIONGRAPH_OPS, 801)
CROTON_CONSTANT(CUDNN_ATTR_OPERATION_MATMUL_ADESC, 1520)
CROTON_CONSTANT(CUDNN_ATTR_OPERATION_MATMUL_BDESC, 1521)
CROTON_CONSTANT(CUDNN_ATTR_OPERATION_MATMUL_CDESC, 1522)
CROTON_CONSTANT(CUDNN_ATTR_OPERATION_MATMUL_DESC, 1523)
CROTON_CONSTANT(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, 752)
CROTON_CONSTANT(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, 750)
CROTON_CONSTANT(CUDNN_ATTR_OPERATION_POINTWISE_TDESC, 758)
CROTON_CONSTANT(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, 751)
CROTON_CONSTANT(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, 753)
CROTON_CONSTANT(CUDNN_ATTR_OPERATION_REDUCTION_DESC, 1612)
CROTON_CONSTANT(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, 1610)
CROTON_CONSTANT(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, 1611)
CROTON_CONSTANT(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, 2200)
CROTON_CONSTANT(CUDNN_ATTR_OPERATION_RESHAPE_YDESC, 2201)
CROTON_CONSTANT(CUDNN_ATTR_POINTWISE_AXIS, 9)
CROTON_CONSTANT(CUDNN_ATTR_POINTWISE_MATH_PREC, 1)
CROTON_CONSTANT(CUDNN_ATTR_POINTWISE_MODE, 0)
CROTON_CONSTANT(CUDNN_ATTR_REDUCTION_COMP_TYPE, 1601)
CROTON_CONSTANT(CUDNN_ATTR_REDUCTION_OPERATOR, 1600)
CROTON_CONSTANT(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 900)
CROTON_CONSTANT(CUDNN_ATTR_TENSOR_DATA_TYPE, 901)
CROTON_CONSTANT(CUDNN_ATTR_TENSOR_DIMENSIONS, 902)
CROTON_CONSTANT(CUDNN_ATTR_TENSOR_IS_BY_VALUE, 908)
CROTON_CONSTANT(CUDNN_ATTR_TENSOR_IS_VIRTUAL, 907)
CROTON_CONSTANT(CUDNN_ATTR_TENSOR_STRIDES, 903)
CROTON_CONSTANT(CUDNN_ATTR_TENSOR_UNIQUE_ID, 906)
CROTON_CONSTANT(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, 1001)
CROTON_CONSTANT(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, 1000)
CROTON_CONSTANT(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, 1003)
CROTON_CONSTANT(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, 3)
CROTON_CONSTANT(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, 4)
CROTON_CONSTANT(CUDNN_BACKEND_ENGINE_DESCRIPTOR, 2)
CROTON_CONSTANT(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, 5)
CROTON_CONSTANT(CUDNN_BACKEND_MATMUL_DESCRIPTOR, 18)
CROTON_CONSTANT(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, 15)
CROTON_CONSTANT(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR, 19)
CROTON_CONSTANT(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR, 13)
CROTON_CONSTANT(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR, 22)
CROTON_CONSTANT(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR, 31)
CROTON_CONSTANT(CUDNN_BACKEND_POINTWISE_DESCRIPTOR, 0)
CROTON_CONSTANT(CUDNN_BACKEND_REDUCTION_DESCRIPTOR, 21)
CROTON_CONSTANT(CUDNN_BACKEND_TENSOR_DESCRIPTOR, 17)
CROTON_CONSTANT(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, 16)
CROTON_CONSTANT(CUDNN_CROSS_CORRELATION, 1)
CROTON_CONSTANT(CUDNN_DATA_BFLOAT16, 9)
CROTON_CONSTANT(CUDNN_DATA_BOOLEAN, 11)
CROTON_CONSTANT(CUDNN_DATA_DOUBLE, 1)
CROTON_CONSTANT(CUDNN_DATA_FLOAT, 0)
CROTON_CONSTANT(CUDNN_DATA_HALF, 2)
CROTON_CONSTANT(CUDNN_DATA_INT32, 4)
CROTON_CONSTANT(CUDNN_DEFAULT_MATH, 0)
CROTON_CONSTANT(CUDNN_DETERMINISTIC, 1)
CROTON_CONSTANT(CUDNN_FMA_MATH, 3)
CROTON_CONSTANT(CUDNN_HEUR_MODE_A, 3)
CROTON_CONSTANT(CUDNN_POINTWISE_ADD, 0)
CROTON_CONSTANT(CUDNN_POINTWISE_BINARY_SELECT, 601)
CROTON_CONSTANT(CUDNN_POINTWISE_CMP_GE, 303)
CROTON_CONSTANT(CUDNN_POINTWISE_DIV, 6)
CROTON_CONSTANT(CUDNN_POINTWISE_EXP, 13)
CROTON_CONSTANT(CUDNN_POINTWISE_GEN_INDEX, 501)
CROTON_CONSTANT(CUDNN_POINTWISE_IDENTITY, 21)
CROTON_CONSTANT(CUDNN_POINTWISE_LOG, 15)
CROTON_CONSTANT(CUDNN_POINTWISE_MUL, 1)
CROTON_CONSTANT(CUDNN_POINTWISE_SUB, 9)
CROTON_CONSTANT(CUDNN_PROPAGATE_NAN, 1)
CROTON_CONSTANT(CUDNN_REDUCE_TENSOR_ADD, 0)
CROTON_CONSTANT(CUDNN_REDUCE_TENSOR_MAX, 3)
CROTON_CONSTANT(CUDNN_STATUS_SUCCESS, 0)
CROTON_CONSTANT(CUDNN_TENSOR_NCHW, 0)
CROTON_CONSTANT(CUDNN_TENSOR_NHWC, 1)
CROTON_CONSTANT(CUDNN_TENSOR_OP_MATH, 1)
CROTON_CONSTANT(CUDNN_TYPE_BACKEND_DESCRIPTOR, 15)
CROTON_CONSTANT(CUDNN_TYPE_BOOLEAN, 2)
CROTON_CONSTANT(CUDNN_TYPE_DATA_TYPE, 1)
CROTON_CONSTANT(CUDNN_TYPE_HANDLE, 0)
CROTON_CONSTANT(CUDNN_TYPE_HEUR_MODE, 8)
CROTON_CONSTANT(CUDNN_TYPE_INT64, 3)
CROTON_CONSTANT(CUDNN_TYPE_NUMERICAL_NOTE, 11)
CROTON_CONSTANT(CUDNN_TYPE_POINTWISE_MODE, 14)
CROTON_CONSTANT(CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, 18)
CROTON_CONSTANT(CUDNN_TYPE_VOID_PTR, 6)

CROTON_CUBLAS(cublasStatus_t, cublasCreate_v2, cublasHandle_t*)
CROTON_CUBLAS(cublasStatus_t, cublasDestroy_v2, cublasHandle_t)
CROTON_CUBLAS(cublasStatus_t, cublasSetMathMode, cublasHandle_t, cublasMath_t)
CROTON_CUBLAS(cublasStatus_t, cublasSetStream_v2, cublasHandle_t, cudaStream_t)
CROTON_CUBLAS(cublasStatus_t, cublasSetWorkspace_v2, cublasHandle_t, void*, size_t)
CROTON_CUBLAS(const char*, cublasGetStatusName, cublasStatus_t)
CROTON_CUBLAS(cublasStatus_t, cublasGemmEx, cublasHandle_t, cublasOperation_t, cublasOperation_t,
              int, int, int, const void*, const void*, cudaDataType, int, const void*, cudaDataType,
              int, const void*, void*, cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t)
CROTON_CUBLAS(cublasStatus_t, cublasGemmStridedBatchedEx, cublasHandle_t, cublasOperation_t,
              cublasOperation_t, int, int, int, const void*, const void*, cudaDataType, int,
              long long, const void*, cudaDataType, int, long long, const void*, void*,
              cudaDataType, int, long long, int, cublasComputeType_t, cublasGemmAlgo_t)

CROTON_CUDNN(size_t, cudnnGetVersion, void)
CROTON_CUDNN(const char*, cudnnGetErrorString, cudnnStatus_t)
CROTON_CUDNN(cudnnStatus_t, cudnnCreate, cudnnHandle_t*)
CROTON_CUDNN(cudnnStatus_t, cudnnDestroy, cudnnHandle_t)
CROTON_CUDNN(cudnnStatus_t, cudnnSetStream, cudnnHandle_t, cudaStream_t)

CROTON_CUDNN(cudnnStatus_t, cudnnCreateTensorDescriptor, cudnnTensorDescriptor_t*)
CROTON_CUDNN(cudnnStatus_t, cudnnDestroyTensorDescriptor, cudnnTensorDescriptor_t)
CROTON_CUDNN(cudnnStatus_t, cudnnSetTensorNdDescriptor, cudnnTensorDescriptor_t, cudnnDataType_t,
             int, const int*, const int*)
CROTON_CUDNN(cudnnStatus_t, cudnnCreateFilterDescriptor, cudnnFilterDescriptor_t*)
CROTON_CUDNN(cudnnStatus_t, cudnnDestroyFilterDescriptor, cudnnFilterDescriptor_t)
CROTON_CUDNN(cudnnStatus_t, cudnnSetFilterNdDescriptor, cudnnFilterDescriptor_t, cudnnDataType_t,
             cudnnTensorFormat_t, int, const int*)
CROTON_CUDNN(cudnnStatus_t, cudnnCreateConvolutionDescriptor, cudnnConvolutionDescriptor_t*)
CROTON_CUDNN(cudnnStatus_t, cudnnDestroyConvolutionDescriptor, cudnnConvolutionDescriptor_t)
CROTON_CUDNN(cudnnStatus_t, cudnnSetConvolutionNdDescriptor, cudnnConvolutionDescriptor_t, int,
             const int*, const int*, const int*, cudnnConvolutionMode_t, cudnnDataType_t)
CROTON_CUDNN(cudnnStatus_t, cudnnSetConvolutionGroupCount, cudnnConvolutionDescriptor_t, int)
CROTON_CUDNN(cudnnStatus_t, cudnnSetConvolutionMathType, cudnnConvolutionDescriptor_t,
             cudnnMathType_t)
CROTON_CUDNN(cudnnStatus_t, cudnnGetConvolutionNdForwardOutputDim, cudnnConvolutionDescriptor_t,
             cudnnTensorDescriptor_t, cudnnFilterDescriptor_t, int, int*)
CROTON_CUDNN(cudnnStatus_t, cudnnCreatePoolingDescriptor, cudnnPoolingDescriptor_t*)
CROTON_CUDNN(cudnnStatus_t, cudnnDestroyPoolingDescriptor, cudnnPoolingDescriptor_t)
CROTON_CUDNN(cudnnStatus_t, cudnnSetPoolingNdDescriptor, cudnnPoolingDescriptor_t,
             cudnnPoolingMode_t, cudnnNanPropagation_t, int, const int*, const int*, const int*)
CROTON_CUDNN(cudnnStatus_t, cudnnGetPoolingNdForwardOutputDim, cudnnPoolingDescriptor_t,
             cudnnTensorDescriptor_t, int, int*)
CROTON_CUDNN(cudnnStatus_t, cudnnPoolingForward, cudnnHandle_t, cudnnPoolingDescriptor_t,
             const void*, cudnnTensorDescriptor_t, const void*, const void*,
             cudnnTensorDescriptor_t, void*)

CROTON_CUDNN(cudnnStatus_t, cudnnGetConvolutionForwardWorkspaceSize, cudnnHandle_t,
             cudnnTensorDescriptor_t, cudnnFilterDescriptor_t, cudnnConvolutionDescriptor_t,
             cudnnTensorDescriptor_t, cudnnConvolutionFwdAlgo_t, size_t*)
CROTON_CUDNN(cudnnStatus_t, cudnnGetConvolutionForwardAlgorithm_v7, cudnnHandle_t,
             cudnnTensorDescriptor_t, cudnnFilterDescriptor_t, cudnnConvolutionDescriptor_t,
             cudnnTensorDescriptor_t, int, int*, cudnnConvolutionFwdAlgoPerf_t*)
CROTON_CUDNN(cudnnStatus_t, cudnnFindConvolutionForwardAlgorithmEx, cudnnHandle_t,
             cudnnTensorDescriptor_t, const void*, cudnnFilterDescriptor_t, const void*,
             cudnnConvolutionDescriptor_t, cudnnTensorDescriptor_t, void*, int, int*,
             cudnnConvolutionFwdAlgoPerf_t*, void*, size_t)
CROTON_CUDNN(cudnnStatus_t, cudnnConvolutionForward, cudnnHandle_t, const void*,
             cudnnTensorDescriptor_t, const void*, cudnnFilterDescriptor_t, const void*,
             cudnnConvolutionDescriptor_t, cudnnConvolutionFwdAlgo_t, void*, size_t, const void*,
             cudnnTensorDescriptor_t, void*)

CROTON_CUDNN(cudnnStatus_t, cudnnGetConvolutionBackwardFilterWorkspaceSize, cudnnHandle_t,
             cudnnTensorDescriptor_t, cudnnTensorDescriptor_t, cudnnConvolutionDescriptor_t,
             cudnnFilterDescriptor_t, cudnnConvolutionBwdFilterAlgo_t, size_t*)
CROTON_CUDNN(cudnnStatus_t, cudnnGetConvolutionBackwardFilterAlgorithm_v7, cudnnHandle_t,
             cudnnTensorDescriptor_t, cudnnTensorDescriptor_t, cudnnConvolutionDescriptor_t,
             cudnnFilterDescriptor_t, int, int*, cudnnConvolutionBwdFilterAlgoPerf_t*)
CROTON_CUDNN(cudnnStatus_t, cudnnFindConvolutionBackwardFilterAlgorithmEx, cudnnHandle_t,
             cudnnTensorDescriptor_t, const void*, cudnnTensorDescriptor_t, const void*,
             cudnnConvolutionDescriptor_t, cudnnFilterDescriptor_t, void*, int, int*,
             cudnnConvolutionBwdFilterAlgoPerf_t*, void*, size_t)
CROTON_CUDNN(cudnnStatus_t, cudnnConvolutionBackwardFilter, cudnnHandle_t, const void*,
             cudnnTensorDescriptor_t, const void*, cudnnTensorDescriptor_t, const void*,
             cudnnConvolutionDescriptor_t, cudnnConvolutionBwdFilterAlgo_t, void*, size_t,
             const void*, cudnnFilterDescriptor_t, void*)

CROTON_CUDNN(cudnnStatus_t, cudnnGetConvolutionBackwardDataWorkspaceSize, cudnnHandle_t,
             cudnnFilterDescriptor_t, cudnnTensorDescriptor_t, cudnnConvolutionDescriptor_t,
             cudnnTensorDescriptor_t, cudnnConvolutionBwdDataAlgo_t, size_t*)
CROTON_CUDNN(cudnnStatus_t, cudnnGetConvolutionBackwardDataAlgorithm_v7, cudnnHandle_t,
             cudnnFilterDescriptor_t, cudnnTensorDescriptor_t, cudnnConvolutionDescriptor_t,
             cudnnTensorDescriptor_t, int, int*, cudnnConvolutionBwdDataAlgoPerf_t*)
CROTON_CUDNN(cudnnStatus_t, cudnnFindConvolutionBackwardDataAlgorithmEx, cudnnHandle_t,
             cudnnFilterDescriptor_t, const void*, cudnnTensorDescriptor_t, const void*,
             cudnnConvolutionDescriptor_t, cudnnTensorDescriptor_t, void*, int, int*,
             cudnnConvolutionBwdDataAlgoPerf_t*, void*, size_t)
CROTON_CUDNN(cudnnStatus_t, cudnnConvolutionBackwardData, cudnnHandle_t, const void*,
             cudnnFilterDescriptor_t, const void*, cudnnTensorDescriptor_t, const void*,
             cudnnConvolutionDescriptor_t, cudnnConvolutionBwdDataAlgo_t, void*, size_t,
             const void*, cudnnTensorDescriptor_t, void*)

CROTON_CUDNN(cudnnStatus_t, cudnnBackendCreateDescriptor, cudnnBackendDescriptorType_t,
             cudnnBackendDescriptor_t*)
CROTON_CUDNN(cudnnStatus_t, cudnnBackendDestroyDescriptor, cudnnBackendDescriptor_t)
CROTON_CUDNN(cudnnStatus_t, cudnnBackendSetAttribute, cudnnBackendDescriptor_t,
             cudnnBackendAttributeName_t, cudnnBackendAttributeType_t, int64_t, const void*)
CROTON_CUDNN(cudnnStatus_t, cudnnBackendGetAttribute, cudnnBackendDescriptor_t,
             cudnnBackendAttributeName_t, cudnnBackendAttributeType_t, int64_t, int64_t*, void*)
CROTON_CUDNN(cudnnStatus_t, cudnnBackendFinalize, cudnnBackendDescriptor_t)
CROTON_CUDNN(cudnnStatus_t, cudnnBackendExecute, cudnnHandle_t, cudnnBackendDescriptor_t,
             cudnnBackendDescriptor_t)

#undef CROTON_ENUM
#undef CROTON_CONSTANT
#undef CROTON_CUBLAS
#undef CROTON_CUDNN
