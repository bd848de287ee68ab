// CUDA C++'s built-ins for a host compiler, with no headers. Threads never run at the same time, so
// atomics are plain.

extern "C" {
extern char __start_stand_in_shared[], __stop_stand_in_shared[];
__attribute__((section("stand_in_shared"), used)) static char stand_in_first_shared;
StandInMachine stand_in_machine = {
    {}, {}, {}, {}, nullptr, nullptr, __start_stand_in_shared, __stop_stand_in_shared};
}

struct StandInArgument {
  long bits;
  template <class T>
  operator T() const { return (T)bits; }
};

#define __global__
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(n) __attribute__((aligned(n)))
#define __shared__ static __attribute__((section("stand_in_shared")))
#define threadIdx stand_in_machine.thread
#define blockIdx stand_in_machine.block
#define blockDim stand_in_machine.block_size
#define gridDim stand_in_machine.grid_size
#define __syncthreads() ((void)stand_in_machine.barrier(0, __LINE__))
#define __syncthreads_count(p) stand_in_machine.barrier((p) != 0, __LINE__)
#define __syncthreads_or(p) (__syncthreads_count(p) != 0)
#define __syncthreads_and(p) (__syncthreads_count(!(p)) == 0)

typedef __SIZE_TYPE__ size_t;

static inline int stand_in_lane() { return threadIdx.x % 32; }
template <class T>
static T stand_in_exchange(unsigned mask, T value, int lane) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8, "shuffles move 32 or 64 bits");
  if (mask != 0xffffffffu) __builtin_trap();
  long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  bits = stand_in_machine.exchange(bits, lane);
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}
// Narrow integers are promoted, as they are by CUDA's overloads.
template <class T>
static auto __shfl_sync(unsigned mask, T value, int lane, int width = 32) {
  return stand_in_exchange(mask, +value, (stand_in_lane() & -width) | (lane & (width - 1)));
}
template <class T>
static auto __shfl_xor_sync(unsigned mask, T value, int bits, int width = 32) {
  const int own = stand_in_lane(), lane = own ^ bits;
  return stand_in_exchange(mask, +value, lane > (own | (width - 1)) ? own : lane);
}
template <class T>
static auto __shfl_up_sync(unsigned mask, T value, int delta, int width = 32) {
  const int own = stand_in_lane();
  return stand_in_exchange(mask, +value, own % width < delta ? own : own - delta);
}
template <class T>
static auto __shfl_down_sync(unsigned mask, T value, int delta, int width = 32) {
  const int own = stand_in_lane();
  return stand_in_exchange(mask, +value, own % width + delta < width ? own + delta : own);
}
static inline unsigned __ballot_sync(unsigned mask, int p) { return stand_in_exchange(mask, p, -1); }
static inline int __any_sync(unsigned mask, int p) { return __ballot_sync(mask, p) != 0; }
static inline int __all_sync(unsigned mask, int p) { return __ballot_sync(mask, !p) == 0; }
static inline void __syncwarp(unsigned mask = 0xffffffffu) { __ballot_sync(mask, 0); }
static inline void __threadfence() {}
static inline void __threadfence_block() {}

// Only the overloads that CUDA has.
#define STAND_IN_ATOMIC(name, T, result) \
  static inline T name(T* at, T b) { const T a = *at; *at = (result); return a; }
#define STAND_IN_BITWISE(T)                  \
  STAND_IN_ATOMIC(atomicMax, T, a < b ? b : a) \
  STAND_IN_ATOMIC(atomicMin, T, b < a ? b : a) \
  STAND_IN_ATOMIC(atomicOr, T, a | b)        \
  STAND_IN_ATOMIC(atomicAnd, T, a & b)
#define STAND_IN_INTEGER(T)                                 \
  STAND_IN_BITWISE(T)                                       \
  STAND_IN_ATOMIC(atomicAdd, T, (T)((unsigned long)a + b))  \
  STAND_IN_ATOMIC(atomicExch, T, b)                         \
  static inline T atomicCAS(T* at, T old, T b) { const T a = *at; if (a == old) *at = b; return a; }
STAND_IN_INTEGER(int)
STAND_IN_INTEGER(unsigned)
STAND_IN_INTEGER(unsigned long long)
STAND_IN_BITWISE(long long)
static inline float stand_in_flush(float x) { return __builtin_fabsf(x) < __FLT_MIN__ ? 0 * x : x; }
STAND_IN_ATOMIC(atomicAdd, float, stand_in_flush(stand_in_flush(a) + stand_in_flush(b)))
STAND_IN_ATOMIC(atomicAdd, double, a + b)

#define STAND_IN_CAST(name, To, From) \
  static inline To name(From x) { return __builtin_bit_cast(To, x); }
STAND_IN_CAST(__float_as_int, int, float)
STAND_IN_CAST(__float_as_uint, unsigned, float)
STAND_IN_CAST(__int_as_float, float, int)
STAND_IN_CAST(__uint_as_float, float, unsigned)
STAND_IN_CAST(__double_as_longlong, long long, double)
STAND_IN_CAST(__longlong_as_double, double, long long)

static inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long)a * b >> 32; }
static inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}
static inline int __popc(unsigned x) { return __builtin_popcount(x); }
static inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
static inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
static inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
static inline int __ffs(int x) { return __builtin_ffs(x); }
template <class T>
static T __ldg(const T* at) { return *at; }

#define STAND_IN_1(name) extern "C" { double name(double); float name##f(float); }
#define STAND_IN_2(name) extern "C" { double name(double, double); float name##f(float, float); }
STAND_IN_1(acos) STAND_IN_1(acosh) STAND_IN_1(asin) STAND_IN_1(asinh) STAND_IN_1(atan)
STAND_IN_1(atanh) STAND_IN_1(cbrt) STAND_IN_1(ceil) STAND_IN_1(cos) STAND_IN_1(cosh)
STAND_IN_1(erf) STAND_IN_1(erfc) STAND_IN_1(exp) STAND_IN_1(exp2) STAND_IN_1(expm1)
STAND_IN_1(fabs) STAND_IN_1(floor) STAND_IN_1(lgamma) STAND_IN_1(log) STAND_IN_1(log10)
STAND_IN_1(log1p) STAND_IN_1(log2) STAND_IN_1(nearbyint) STAND_IN_1(rint) STAND_IN_1(round)
STAND_IN_1(sin) STAND_IN_1(sinh) STAND_IN_1(sqrt) STAND_IN_1(tan) STAND_IN_1(tanh)
STAND_IN_1(tgamma) STAND_IN_1(trunc)
STAND_IN_2(atan2) STAND_IN_2(copysign) STAND_IN_2(fmax) STAND_IN_2(fmin) STAND_IN_2(fmod)
STAND_IN_2(hypot) STAND_IN_2(nextafter) STAND_IN_2(pow) STAND_IN_2(remainder)
extern "C" {
double fma(double, double, double), ldexp(double, int), scalbn(double, int), frexp(double, int*);
float fmaf(float, float, float), ldexpf(float, int), scalbnf(float, int), frexpf(float, int*);
int ilogb(double), ilogbf(float);
void *memcpy(void*, const void*, size_t), *memset(void*, int, size_t);
}
static inline float __fmul_rn(float a, float b) { return a * b; }
static inline float __fsub_rn(float a, float b) { return a - b; }
static inline double __dsub_rn(double a, double b) { return a - b; }
static inline float rsqrtf(float x) { return 1 / sqrtf(x); }
static inline double rsqrt(double x) { return 1 / sqrt(x); }
template <class T> static bool isnan(T x) { return __builtin_isnan(x); }
template <class T> static bool isinf(T x) { return __builtin_isinf(x); }
template <class T> static bool isfinite(T x) { return __builtin_isfinite(x); }
template <class T> static bool signbit(T x) { return __builtin_signbit(x); }
