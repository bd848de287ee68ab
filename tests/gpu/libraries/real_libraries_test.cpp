// Croton's declarations and descriptors, against the real cuBLAS and cuDNN. It needs no device.

#include <doctest/doctest.h>

#ifndef CROTON_HAS_TOOLKIT

TEST_CASE("skipped: the CUDA toolkit or cuDNN is not installed" * doctest::skip()) {}

#else

#include <random>
#include <type_traits>

#include "gpu/algorithm_report.hpp"

// The text of an emitted file, on the real headers.
#include "gpu/c/linked.inc"

namespace {

#include "gpu/c/calls.inc"
#include "gpu/c/services.inc"

#include "gpu/c/libraries.inc"

#include "gpu/c/cublas.inc"
#include "gpu/c/cudnn.inc"

#include "gpu/c/choosing.inc"
#include "gpu/c/graphs.inc"

#include "gpu/c/engines.inc"

#include "gpu/c/attention.inc"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names.
#define CROTON_ENUM(name) static_assert(std::is_enum_v<name> && sizeof(name) == sizeof(int));
#define CROTON_CONSTANT(name, value) static_assert(name == value);
#define CROTON_CUBLAS(Result, name, ...) \
  static_assert(std::is_pointer_v<decltype(static_cast<Result (*)(__VA_ARGS__)>(name))>);
#define CROTON_CUDNN CROTON_CUBLAS
#include "gpu/library_api.inc"
// NOLINTEND(bugprone-macro-parentheses)

template <class Real>
constexpr bool has_our_layout() {
  using Ours = croton::runtime::gpu::AlgorithmReport;
  return sizeof(Real) == sizeof(Ours) && offsetof(Real, algo) == offsetof(Ours, algo) &&
         offsetof(Real, status) == offsetof(Ours, status) &&
         offsetof(Real, determinism) == offsetof(Ours, determinism) &&
         offsetof(Real, mathType) == offsetof(Ours, mathType);
}
static_assert(has_our_layout<cudnnConvolutionFwdAlgoPerf_t>() &&
              has_our_layout<cudnnConvolutionBwdFilterAlgoPerf_t>() &&
              has_our_layout<cudnnConvolutionBwdDataAlgoPerf_t>());

class Fixture {
 public:
  Fixture() { REQUIRE(ct_lib_make_descriptors(&libraries_, &job) == CT_DONE); }
  Fixture(const Fixture&) = delete;
  Fixture& operator=(const Fixture&) = delete;
  ~Fixture() { ct_libraries_close(&libraries_); }

  int between(int least, int most) { return std::uniform_int_distribution(least, most)(random_); }

  int describe() { return ct_lib_describe(&libraries_, &job); }

  void draw(int kind) {
    const bool pools = kind == CT_LIB_POOLING;
    call = {kind, between(CT_LIB_FLOAT16, CT_LIB_FLOAT64), between(2, 3), between(1, 4)};
    call.groups = pools ? 1 : between(1, 3);
    call.channels = call.groups * between(1, 4);
    call.filters = pools ? call.channels : call.groups * between(1, 4);
    for (ct_lib_axis& axis : call.axes) {
      axis.length = between(1, 5);
      axis.padding = between(0, pools ? static_cast<int>(axis.length) - 1 : 6);
      axis.stride = between(1, 4);
      axis.dilation = pools ? 1 : between(1, 3);
      const std::int64_t span = (axis.length - 1) * axis.dilation + 1;
      axis.size = std::max<std::int64_t>(span - 2 * axis.padding, 1) + between(0, 9);
      for (axis.count = 0; axis.count * axis.stride + span <= axis.size + 2 * axis.padding;)
        ++axis.count;
    }
    call.tf32 = between(0, 1);
    call.algorithm_count = 1;
    call.algorithms[0] = between(0, 2);
  }

  ct_lib_windows call{};
  ct_lib_job job{&call};

 private:
  ct_libraries libraries_{};
  std::mt19937 random_{1};
};

}  // namespace

TEST_CASE_FIXTURE(Fixture, "the real cuDNN accepts the descriptors, and finds the same shapes") {
  for (int trial = 0; trial < 2000; ++trial) {
    CAPTURE(trial);
    draw(trial % 2 == 0 ? CT_LIB_CONVOLUTION : CT_LIB_POOLING);
    REQUIRE(ct_lib_cudnn_takes(&call));
    REQUIRE(describe() == CT_DONE);
    ++call.axes[1].count;
    REQUIRE(describe() == CT_DECLINED);
  }
}

TEST_CASE_FIXTURE(Fixture, "the real cuDNN reads back sums in float32, and TF32 only on request") {
  for (int trial = 0; trial < 64; ++trial) {
    draw(CT_LIB_CONVOLUTION);
    REQUIRE(describe() == CT_DONE);
    int rank = 0, groups = 0, padding[3], stride[3], dilation[3];
    cudnnConvolutionMode_t mode{};
    cudnnDataType_t precision{};
    cudnnMathType_t math{};
    cudnnGetConvolutionNdDescriptor(job.convolution, 3, &rank, padding, stride, dilation, &mode,
                                    &precision);
    cudnnGetConvolutionGroupCount(job.convolution, &groups);
    cudnnGetConvolutionMathType(job.convolution, &math);
    CHECK((rank == call.rank && groups == call.groups && mode == CUDNN_CROSS_CORRELATION));
    CHECK(precision == (call.type == CT_LIB_FLOAT64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT));
    CHECK((math == CUDNN_FMA_MATH) == (call.type == CT_LIB_FLOAT32 && call.tf32 == 0));
  }
}

TEST_CASE("an unknown call is declined") {
  ct_libraries libraries{};
  const std::int64_t call[] = {99};
  CHECK(ct_library_call(&libraries, call, 1, nullptr) == CT_DECLINED);
}

#endif
