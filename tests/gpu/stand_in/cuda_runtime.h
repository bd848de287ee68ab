// Enough of the CUDA runtime to run an emitted .cu on the CPU, with the driver stand-in's threads.
// Device memory is the host's here, and all work is done at once. Compile with
// -ftrivial-auto-var-init=zero, which is how a launch finds the end of its parameters.
#pragma once

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <vector>

#include "stand_in.hpp"

using stand_in::StandInMachine;
#include "prelude.inc"
#define __managed__

typedef struct CUstream_st* cudaStream_t;
enum cudaError_t { cudaSuccess, cudaErrorMemoryAllocation };
enum cudaMemcpyKind { cudaMemcpyDeviceToHost, cudaMemcpyDefault };
struct dim3 {
  dim3(unsigned x) : x(x) {}
  unsigned x;
};

static cudaError_t cudaGetLastError() { return cudaSuccess; }
static cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
static cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
static cudaError_t cudaFree(void* memory) { return free(memory), cudaSuccess; }
static cudaError_t cudaMalloc(void** memory, size_t bytes) {
  return (*memory = malloc(bytes)) ? cudaSuccess : cudaErrorMemoryAllocation;
}
static cudaError_t cudaMemset(void* to, int byte, size_t bytes) {
  return memset(to, byte, bytes), cudaSuccess;
}
static cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind,
                                   cudaStream_t = nullptr) {
  return memcpy(to, from, bytes), cudaSuccess;
}
#define cudaMemcpy cudaMemcpyAsync
static cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
  return *address = const_cast<void*>(symbol), cudaSuccess;
}

// Pointers and integers are passed alike, and a function ignores arguments beyond its own.
template <class T, T... kAt>
struct StandInCall {
  static void run(const long* a) { ((void (*)(decltype(+a[kAt])...))a[0])(a[kAt + 1]...); }
};

static cudaError_t cudaLaunchKernel(const void* kernel, dim3 blocks, dim3 threads,
                                    void** parameters, size_t, cudaStream_t) {
  constexpr int kMost = 64;
  std::vector<long> arguments(kMost + 1);
  arguments[0] = (long)kernel;
  for (int i = 0; parameters[i]; ++i) arguments.at(i + 1) = *(long*)parameters[i];
  stand_in::run_grid(stand_in_machine, {__make_integer_seq<StandInCall, int, kMost>::run}, blocks.x,
                     threads.x, arguments.data());
  return cudaSuccess;
}
