// The runtime and the stand-ins themselves, on kernels written by hand.

#include <dlfcn.h>
#include <doctest/doctest.h>

#include <array>
#include <numeric>

#include "croton/croton.hpp"
#include "gpu/program.hpp"
#include "toolchain/nvrtc.hpp"
#include "values/placement.hpp"

namespace {

namespace ct = croton;
namespace gpu = ct::runtime::gpu;
using doctest::Contains;
using Ints = std::vector<std::int64_t>;

#include "gpu/c/services.inc"

void* const kDriver = dlopen(STAND_IN_DRIVER, RTLD_NOW);
[[maybe_unused]] void* const kNvrtc = dlopen(STAND_IN_NVRTC, RTLD_NOW);

std::int64_t calls_of(const char* entry) {
  std::int64_t count = 0;
  reinterpret_cast<int (*)(const char*, std::int64_t*)>(dlsym(kDriver, "stand_in_count"))(entry,
                                                                                          &count);
  return count;
}

class Setting {
 public:
  Setting(const char* name, const char* value) : name_(name) { setenv(name, value, 1); }
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;
  ~Setting() { unsetenv(name_); }

 private:
  const char* name_;
};

constexpr const char* kKernels = R"(
extern "C" __device__ const long ct_constants[] = {100};
extern "C" __global__ void __launch_bounds__(64) ct_kernel0(long *x, const long *added, long how) {
  __shared__ long seen[64];
  const int t = threadIdx.x;
  if (how == 0) x[t] += *added;
  if (how == 1) {
    long sum = x[t];
    for (int bit = 1; bit < 32; bit *= 2) sum += __shfl_xor_sync(0xffffffffu, sum, bit);
    seen[t] = sum;
    const int any = __syncthreads_or(t == 63);
    x[t] = any * (seen[0] + seen[32]);
  }
  if (how == 2) { seen[t] = t; x[t] = seen[t / 2]; }
  if (how == 3) x[t + 1] = 0;
  if (how == 4) x[t - 1] = 0;
  if (how == 5) x[t] = *(const long *)((const char *)x + 4);
  if (how == 6 && t < 8) __syncthreads();
  if (how == 6 && t >= 8) __syncthreads();
  if (how == 7 && t < 8) x[t] = __shfl_xor_sync(0xffffffffu, t, 16);
}
)";

/// `sizes` holds what the kernel does, and how often.
int launch(void* const* buffers, const std::int64_t* sizes, void*, const void* services,
           const ct::runtime::Watch*, std::int64_t*) {
  const auto& device = *static_cast<const ct_device*>(services);
  const std::array arguments{reinterpret_cast<std::int64_t>(buffers[0]),
                             reinterpret_cast<std::int64_t>(device.constants), sizes[0]};
  for (std::int64_t i = 0; i < sizes[1]; ++i) {
    if (const int status = device.launch(device.context, 0, 1, 64, arguments.data(), 3))
      return status;
  }
  return 0;
}

struct Loaded {
  static gpu::Code code() {
    static const std::string cubin = ct::compiler::compile_kernels(kKernels, "sm_90").bytes;
    return {cubin, 1, false, launch, [](void*, const void*, std::int64_t*) { return 0; }};
  }

  static ct::Array counting() {
    Ints values(64);
    std::iota(values.begin(), values.end(), 0);
    return ct::Array::from(values).to("cuda");
  }

  /// Gives the last element.
  std::int64_t run(const ct::Array& x, std::int64_t how, std::int64_t times = 1) {
    CHECK(program.run(std::array{x.data()}, std::array{how, times}, 0, nullptr, nullptr) == 0);
    gpu::Device::get(0).synchronize();
    return x.to("cpu").values<std::int64_t>().back();
  }

  gpu::Program program{gpu::Device::get(0), code()};
};

TEST_CASE_FIXTURE(Loaded, "shuffles and barriers give the same in both orders, and races do not") {
  CHECK(run(counting(), 1) == 63 * 64 / 2);
  CHECK(run(counting(), 2) == 31);
  const Setting reverse("STAND_IN_ORDER", "reverse");
  CHECK(run(counting(), 1) == 63 * 64 / 2);
  CHECK(run(counting(), 2) != 31);
}

// TSan blocks all signals until a handler returns, and the stand-in's does not.
TEST_CASE_FIXTURE(Loaded, "the stand-in reports faulty kernels" *
                              doctest::skip(dlsym(RTLD_DEFAULT, "__tsan_init") != nullptr)) {
  CHECK_THROWS_WITH_AS(run(counting(), 3), Contains("outside the device's"), ct::DeviceError);
  CHECK_THROWS_WITH(run(counting(), 4), Contains("a write before an allocation"));
  CHECK_THROWS_WITH(run(counting(), 5), Contains("misaligned"));
  CHECK_THROWS_WITH(run(counting(), 6), Contains("different barriers"));
  CHECK_THROWS_WITH(run(counting(), 7), Contains("reads lane 16, which is absent"));
  CHECK_THROWS_WITH(run(counting().to("cpu"), 0), Contains("not memory of device 0"));
  CHECK_THROWS_WITH(run(counting().to("cuda:1"), 0), Contains("not memory of device 0"));
  CHECK(run(counting(), 0) == 163);
}

TEST_CASE_FIXTURE(Loaded, "a repeated call is captured once, and then replayed") {
  const ct::Array x = counting();
  const std::int64_t launches = calls_of("cuLaunchKernel");
  const std::int64_t replays = calls_of("cuGraphLaunch");
  for (int call = 1; call <= 5; ++call) CHECK(run(x, 0, 3) == 63 + call * 300);
  CHECK(calls_of("cuLaunchKernel") - launches == 6);
  CHECK(calls_of("cuGraphLaunch") - replays == 4);
  CHECK(run(x, 0, 2) == 1763);
  CHECK(run(counting(), 0, 3) == 363);
  CHECK(calls_of("cuGraphLaunch") - replays == 4);
}

TEST_CASE_FIXTURE(Loaded, "a call whose capture fails runs once, the plain way") {
  const Setting refuse("STAND_IN_REFUSE_CAPTURE", "1");
  const ct::Array x = counting();
  const std::int64_t captures = calls_of("cuStreamBeginCapture_v2");
  for (int call = 1; call <= 4; ++call) CHECK(run(x, 0, 2) == 63 + call * 200);
  CHECK(calls_of("cuStreamBeginCapture_v2") - captures == 1);
}

TEST_CASE("another library can hand over an array while a call is being captured") {
  const gpu::Device& device = gpu::Device::get(0);
  const gpu::Driver& api = device.api;
  const gpu::Device::Turn turn(gpu::Device::get(0));
  CUevent_st* event = nullptr;
  REQUIRE(api.cuEventCreate(&event, gpu::kEventWithoutTiming) == 0);
  REQUIRE(api.cuEventRecord(event, nullptr) == 0);
  REQUIRE(api.cuStreamBeginCapture(device.stream(), gpu::kRelaxedCapture) == 0);
  CHECK(api.cuStreamWaitEvent(device.inbox(), event, 0) == 0);
  CHECK(api.cuStreamWaitEvent(device.stream(), event, 0) != 0);
  CUgraph_st* graph = nullptr;
  REQUIRE(api.cuStreamEndCapture(device.stream(), &graph) == 0);
  api.cuGraphDestroy(graph);
}

TEST_CASE("graphs are bounded, and go with their program") {
  const auto alive = [] {
    return calls_of("cuGraphInstantiateWithFlags") - calls_of("cuGraphExecDestroy");
  };
  {
    Loaded loaded;
    const ct::Array x = Loaded::counting();
    for (int times = 4; times < 100; ++times) loaded.run(x, 0, times / 2);
    CHECK(alive() == 32);
  }
  CHECK(alive() == 0);
}

TEST_CASE("code for another architecture is refused with advice") {
  CHECK_THROWS_WITH_AS(gpu::Program(gpu::Device::get(1), Loaded::code()),
                       Contains("update the driver"), ct::DeviceError);
}

TEST_CASE("memory is used again, and the pool is emptied before memory runs out") {
  gpu::Device& device = gpu::Device::get(0);
  const Setting memory("STAND_IN_MEMORY", "3000000");
  void* const first = device.allocate(2'000'000).get();
  const std::int64_t allocations = calls_of("cuMemAlloc_v2");
  CHECK(device.allocate(1'999'000).get() == first);
  CHECK(calls_of("cuMemAlloc_v2") == allocations);
  const auto held = device.allocate(1'500'000);
  CHECK_THROWS_WITH_AS(device.allocate(1'500'000), Contains("cuda:0 is out of memory"),
                       ct::DeviceError);
}

TEST_CASE("a block that was lent is used again only after the whole device is idle") {
  gpu::Device& device = gpu::Device::get(0);
  device.release_idle();
  auto block = device.allocate(4000);
  void* const address = block.get();
  CHECK(device.is_private(address));
  device.lend(static_cast<char*>(address) + 8, nullptr);
  CHECK(!device.is_private(address));
  block.reset();
  const std::int64_t waits = calls_of("cuCtxSynchronize");
  CHECK(device.allocate(4000).get() == address);
  CHECK(calls_of("cuCtxSynchronize") == waits + 1);
  CHECK(device.is_private(address));
}

TEST_CASE("every operation on an array works on a GPU, or says that it cannot") {
  const ct::Array x = ct::Array::from(Ints{0, 1, 2, 3, 4, 5}).to("cuda:1");
  const auto elements = [](const ct::Array& array) {
    CHECK(array.device() == "cuda:1");
    const ct::Array host = array.astype(ct::int64).to("cuda").to("cpu");
    return Ints(host.values<std::int64_t>().begin(), host.values<std::int64_t>().end());
  };
  CHECK(x.to("cuda:1").data() == x.data());
  CHECK(x.copy().data() != x.data());
  CHECK(elements(x.copy().reshape({2, 3}).astype(ct::bfloat16)) == Ints{0, 1, 2, 3, 4, 5});
  const Ints shape{3, 2};
  const ct::ArrayView turned{ct::int64, shape, static_cast<char*>(x.data()) + 16, 1};
  CHECK(elements(ct::Array::copy_of(turned, Ints{-8, 24})) == Ints{2, 5, 1, 4, 0, 3});
  CHECK(elements(ct::Array::empty(ct::int8, {0, 2}).to("cuda:1")).empty());
  CHECK_THROWS_WITH_AS(x.values<std::int64_t>(), Contains("is on cuda:1"), ct::DeviceError);
  CHECK_THROWS_WITH_AS(x.to("cuda:2"), Contains("cuda:0 to cuda:1"), ct::DeviceError);
  CHECK_THROWS_AS(x.to("cuda:-1"), ct::DeviceError);
}

TEST_CASE("a refused `out` of data-dependent shape changes no shared value") {
  const ct::Shared total = ct::shared(ct::Array::scalar<std::int64_t>(0));
  const ct::Tensor x = ct::vector("x", ct::int64);
  const ct::Array given = ct::Array::from(Ints{7, 7, 3});
  std::int64_t calls = 0;
  for (const char* device : {"cpu", "cuda"}) {
    const ct::Function f = ct::function({x}, {ct::unique_values(x)},
                                        {.updates = {{total, total + 1}}, .device = device});
    CHECK_THROWS_AS(f({given}, {ct::Array::empty(ct::int64, {3})}), ct::ShapeError);
    CHECK(total.get_value().values<std::int64_t>()[0] == calls);
    for (const char* place : {"cpu", "cuda:0", "cuda:1"}) {
      const ct::Array out = ct::Array::zeros(ct::int64, {2}).to(place);
      f({given.to(place)}, {out});
      CHECK(out.to("cpu").values<std::int64_t>()[1] == 7);
      CHECK(total.get_value().values<std::int64_t>()[0] == ++calls);
    }
  }
}

}  // namespace
