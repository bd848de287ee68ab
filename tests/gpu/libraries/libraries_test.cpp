// Libraries on the stand-ins, with the host's memory in the place of a device's.

#include "gpu/libraries.hpp"

#include <dlfcn.h>
#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <vector>

#include "croton/array.hpp"
#include "croton/error.hpp"

using namespace croton;
using runtime::gpu::Libraries;

namespace {

#include "gpu/c/calls.inc"
#include "gpu/c/services.inc"

/// Once a stand-in is open, it answers to the name of the real library.
std::string calls_of(const char* path) {
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  REQUIRE(library != nullptr);
  return reinterpret_cast<const char* (*)()>(dlsym(library, "stand_in_calls"))();
}

class Fixture {
 public:
  Fixture() {
    steer("");
    calls();
  }

  static void steer(const char* words) { setenv("STAND_IN_LIBRARIES", words, 1); }
  static std::string calls() { return calls_of(STAND_IN_CUBLAS) + calls_of(STAND_IN_CUDNN); }

  /// The calls, without their details.
  static std::string outline() {
    std::string text;
    for (std::string rest = calls(); !rest.empty(); rest.erase(0, rest.find('\n') + 1))
      text += rest.substr(0, std::min(rest.find(" status"), rest.find('\n'))) + "; ";
    return text;
  }

  Libraries::Allocate allocator() {
    return [this](std::size_t bytes) {
      allocations.push_back(bytes);
      if (bytes > free_bytes) throw DeviceError("out of memory");
      return std::shared_ptr<void>(std::malloc(bytes), std::free);
    };
  }

  template <class Call>
  static int make(Libraries& on, const Call& call, const Array& a, const Array& b,
                  const Array& to) {
    std::vector<std::int64_t> fields(sizeof call / sizeof(std::int64_t));
    std::memcpy(fields.data(), &call, sizeof call);
    std::vector operands{a.data(), b.data(), to.data()};
    if (call.kind == CT_LIB_POOLING) operands[1] = to.data();
    return on.call(fields.data(), static_cast<int>(fields.size()), operands.data());
  }

  /// A 4x4 image of ones under a 3x3 filter of twos. If that is done, it checks the result.
  static int convolve(Libraries& on, const ct_lib_windows& call) {
    const Array result = Array::zeros(float32, {call.batch * 4});
    const int outcome = make(on, call, Array::from(std::vector<float>(call.batch * 16, 1)),
                             Array::from(std::vector<float>(9, 2)), result);
    for (const float value : result.values<float>()) CHECK(value == (outcome == CT_DONE ? 18 : 0));
    return outcome;
  }
  int convolve() { return convolve(libraries, convolution); }

  std::size_t free_bytes = SIZE_MAX;
  std::vector<std::size_t> allocations;
  Libraries libraries{nullptr, allocator()};
  ct_lib_windows convolution{.kind = CT_LIB_CONVOLUTION,
                             .type = CT_LIB_FLOAT32,
                             .rank = 2,
                             .batch = 1,
                             .channels = 1,
                             .filters = 1,
                             .groups = 1,
                             .axes = {{4, 2, 3, 0, 1, 1}, {4, 2, 3, 0, 1, 1}},
                             .workspace_limit = -1,
                             .algorithm_count = 4,
                             .algorithms = {1, 0, 2, 6}};
};

std::int64_t at(const ct_lib_strides& strides, int item, int row, int column) {
  return item * strides.batch + row * strides.row + column * strides.column;
}

void check_product(Libraries& libraries, const ct_lib_product& call) {
  constexpr int kRoom = 128;
  std::vector<double> a(kRoom), b(kRoom), wanted(kRoom);
  for (int i = 0; i < kRoom; ++i) a[i] = i % 7 - 3, b[i] = i % 5 - 1;
  for (int i = 0; i < call.batch * call.rows * call.columns * call.depth; ++i) {
    const int k = i % call.depth, column = i / call.depth % call.columns;
    const int row = i / call.depth / call.columns % call.rows;
    const int item = i / call.depth / call.columns / call.rows;
    wanted[at(call.result, item, row, column)] +=
        a[at(call.a, item, row, k)] * b[at(call.b, item, k, column)];
  }
  const auto type = static_cast<DType>(call.operand_type);
  const Array result = Array::zeros(static_cast<DType>(call.result_type), {kRoom});
  REQUIRE(Fixture::make(libraries, call, Array::from(a).astype(type), Array::from(b).astype(type),
                        result) == CT_DONE);
  CHECK(std::ranges::equal(result.astype(float64).values<double>(), wanted));
}

/// By rows or by columns, with gaps. An axis of length 1 gets a stride that makes no sense.
ct_lib_strides layout(int rows, int columns, bool by_rows) {
  return {40, rows == 1 ? -9 : (by_rows ? columns + 1 : 1),
          columns == 1 ? 0 : (by_rows ? 1 : rows + 2)};
}

constexpr ct_lib_product kProduct{CT_LIB_PRODUCT, CT_LIB_FLOAT32, CT_LIB_FLOAT32, 0, 2, 3, 4, 5,
                                  {0, 5, 1},      {20, 4, 1},     {12, 4, 1}};

}  // namespace

TEST_CASE_FIXTURE(Fixture, "cuBLAS multiplies every layout that has one unit stride") {
  for (int choice = 0; choice < 128; ++choice) {
    const auto bit = [&](int which) { return (choice >> which & 1) != 0; };
    const int rows = bit(0) ? 3 : 1, columns = bit(1) ? 4 : 1, depth = bit(2) ? 5 : 1;
    CAPTURE(choice);
    check_product(libraries, {CT_LIB_PRODUCT, CT_LIB_FLOAT64, CT_LIB_FLOAT64, 0, bit(3) ? 3 : 1,
                              rows, columns, depth, layout(rows, depth, bit(4)),
                              layout(depth, columns, bit(5)), layout(rows, columns, bit(6))});
  }
  CHECK(allocations.size() == 1);
}

TEST_CASE_FIXTURE(Fixture, "cuBLAS gets halves as they are, and TF32 only for float32") {
  ct_lib_product call = kProduct;
  check_product(libraries, call);
  CHECK(calls() == "gemm dtype=float32 result=float32 items=2 m=4 n=3 k=5 tf32=0 workspace=1\n");
  call.tf32 = 1;
  check_product(libraries, call);
  CHECK(calls().find("tf32=1") != std::string::npos);
  for (const int type : {CT_LIB_FLOAT16, CT_LIB_BFLOAT16}) {
    call.operand_type = type;
    for (const int result : {type, +CT_LIB_FLOAT32}) {
      call.result_type = result;
      check_product(libraries, call);
      CHECK(calls().find("float16 result") != std::string::npos);
    }
  }
}

TEST_CASE_FIXTURE(Fixture, "a product that cuBLAS cannot take is declined before it is called") {
  std::vector<ct_lib_product> all(8, kProduct);
  all[0].a = {0, 10, 2};
  all[1].a = {0, 1, 1};
  all[2].b = {20, -4, 1};
  all[3].b.batch = -20;
  all[4].depth = 0;
  all[5].rows = INT64_C(1) << 31;
  all[6].operand_type = all[6].result_type = static_cast<int>(int32);
  all[7].result = {12, 0, 1};
  for (const ct_lib_product& call : all) CHECK(make(libraries, call, {}, {}, {}) == CT_DECLINED);
  CHECK(calls().empty());
}

TEST_CASE_FIXTURE(Fixture, "a library that refuses or cannot start declines, and a fault throws") {
  steer("fail=15");
  CHECK(make(libraries, kProduct, {}, {}, {}) == CT_DECLINED);
  steer("fail=13");
  CHECK_THROWS_WITH_AS(make(libraries, kProduct, {}, {}, {}),
                       "cublasGemmStridedBatchedEx failed with CUBLAS_STATUS_EXECUTION_FAILED",
                       DeviceError);
  steer("fail=5000");
  CHECK_THROWS_WITH_AS(
      convolve(), "cudnnConvolutionForward failed with CUDNN_STATUS_EXECUTION_FAILED", DeviceError);
  steer("start=1");
  Libraries other(nullptr, allocator());
  CHECK(make(other, kProduct, {}, {}, {}) == CT_DECLINED);
  CHECK(convolve(other, convolution) == CT_DECLINED);
}

TEST_CASE_FIXTURE(Fixture, "only 'not supported' is a refusal, and a failure is not remembered") {
  for (const char* words : {"fail=3", "fail=7"}) {
    steer(words);
    CHECK_THROWS_AS(make(libraries, kProduct, {}, {}, {}), DeviceError);
  }
  for (const char* words :
       {"fail_query=1008", "fail_query=1002", "fail_query=4004", "fail=4004", "fail=2000"}) {
    CAPTURE(words);
    steer(words);
    CHECK_THROWS_AS(convolve(), DeviceError);
  }
  steer("");
  CHECK(convolve() == CT_DONE);
  for (const char* words : {"fail=3002", "fail=9", "fail_query=3000"}) {
    CAPTURE(words);
    steer(words);
    ++convolution.batch;
    CHECK(convolve() == CT_DECLINED);
  }
}

TEST_CASE_FIXTURE(Fixture, "cuDNN's heuristic orders what is allowed, once for each shape") {
  steer("estimate=4,6,1");
  CHECK(convolve() == CT_DONE);
  CHECK(convolve() == CT_DONE);
  CHECK(outline() == "estimate direction=fwd; fwd algorithm=6; fwd algorithm=6; ");
  CHECK(allocations == std::vector<std::size_t>{6000});
}

TEST_CASE_FIXTURE(Fixture, "a refusal moves on to the next algorithm, and in the end declines") {
  steer("estimate=6,2,1 refuse=6,2");
  CHECK(convolve() == CT_DONE);
  CHECK(outline() == "estimate direction=fwd; fwd algorithm=6; fwd algorithm=2; fwd algorithm=1; ");
  steer("refuse=1,0");
  CHECK(convolve() == CT_DECLINED);
  CHECK(convolve() == CT_DECLINED);
  CHECK(outline() == "fwd algorithm=1; fwd algorithm=0; ");
}

TEST_CASE_FIXTURE(Fixture, "the limit, the free memory and determinism each rule algorithms out") {
  steer("estimate=6,2,1 varying=6");
  SUBCASE("limit") { convolution.workspace_limit = 2000; }
  SUBCASE("memory") { free_bytes = 2000; }
  SUBCASE("determinism") { convolution.deterministic = 1; }
  CHECK(convolve() == CT_DONE);
  CHECK(outline() == "estimate direction=fwd; fwd algorithm=2; ");
}

TEST_CASE_FIXTURE(Fixture, "a winner is timed once, and can be handed to another process") {
  convolution.choice = CT_LIB_TIMED;
  steer("fastest=4,2");
  convolve();
  convolve();
  CHECK(outline() == "race direction=fwd workspace=6000; fwd algorithm=2; fwd algorithm=2; ");
  CHECK(libraries.timings() == 1);

  steer("fastest=6");
  Libraries later(nullptr, allocator());
  later.seed("damaged\n:\n1 2:99\n" + libraries.winners() + "cut short:");
  CHECK(later.winners() == libraries.winners());
  convolve(later, convolution);
  CHECK(outline() == "fwd algorithm=2; ");
  CHECK(later.timings() == 0);

  SUBCASE("another shape is timed") {
    convolution.batch = 2;
    convolve(later, convolution);
  }
  SUBCASE("another cuDNN is timed") {
    steer("fastest=6 version=92000");
    Libraries newer(nullptr, allocator());
    newer.seed(libraries.winners());
    convolve(newer, convolution);
  }
  CHECK(outline() == "race direction=fwd workspace=6000; fwd algorithm=6; ");
}

TEST_CASE_FIXTURE(Fixture, "an algorithm is ranked by the arithmetic that it will run in") {
  convolution.choice = CT_LIB_TIMED;
  steer("fastest=6,2 fastest_in_tf32=2");
  convolve();
  CHECK(outline() == "race direction=fwd workspace=6000; fwd algorithm=6; ");
  convolution.tf32 = 1;
  convolve();
  CHECK(outline() == "race direction=fwd workspace=6000; fwd algorithm=2; ");
}

TEST_CASE_FIXTURE(Fixture, "timing makes do with the memory that there is") {
  convolution.choice = CT_LIB_TIMED;
  free_bytes = 1500;
  steer("fastest=6,2,1");
  convolve();
  CHECK(outline() == "race direction=fwd workspace=1000; fwd algorithm=1; ");
}

TEST_CASE_FIXTURE(Fixture, "a named algorithm runs, or the error lists those that can") {
  convolution.choice = CT_LIB_NAMED;
  std::ranges::copy(std::vector{6, 1, 0, 2}, convolution.algorithms);
  convolve();
  CHECK(outline() == "fwd algorithm=6; ");
  convolution.workspace_limit = 1000;
  CHECK_THROWS_WITH_AS(convolve(),
                       "conv: cuDNN cannot run the fwd algorithm 'winograd' on the input [1, 1, 4, "
                       "4] and the kernel [1, 1, 3, 3] in a workspace of 1000 bytes; these can "
                       "work: small, none",
                       DeviceError);
}

TEST_CASE_FIXTURE(Fixture, "empty, huge and mismatched convolutions are declined") {
  std::vector<ct_lib_windows> all(4, convolution);
  all[0].batch = 0;
  all[1].batch = INT64_C(1) << 28;
  all[2].axes[1].count = 1;
  all[3].algorithm_count = 0;
  for (const ct_lib_windows& call : all) CHECK(make(libraries, call, {}, {}, {}) == CT_DECLINED);
  CHECK(calls().empty());
}
