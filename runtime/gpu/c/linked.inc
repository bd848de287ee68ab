/* What libraries.inc needs around it, in a program that is linked with the libraries. */
#include <cuda_runtime.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#ifndef CT_NO_CUBLAS
#include <cublas_v2.h>
#endif
#ifndef CT_NO_CUDNN
#include <cudnn.h>
#endif

static void *ct_lib_allocate(size_t bytes) {
  void *memory;
  if (cudaMalloc(&memory, bytes) == cudaSuccess) return memory;
  cudaGetLastError(); /* Less may do, so this is no error of the program's. */
  return 0;
}

#define CT_LIB_ALLOCATE(libraries, bytes) ct_lib_allocate(bytes)
#define CT_LIB_FREE(libraries, memory) cudaFree(memory)
#define CT_LIB_LOAD_CUBLAS() 1
#define CT_LIB_LOAD_CUDNN() 1
#define CT_LIB_RECALL(libraries, call) ((void)(libraries), -1)
#define CT_LIB_REMEMBER(libraries, call, algorithm) ((void)0)
