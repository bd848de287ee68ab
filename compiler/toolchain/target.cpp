#include "toolchain/target.hpp"

#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>

#include "croton/error.hpp"
#include "host/environment.hpp"
#include "host/made_once.hpp"

namespace croton::compiler {
namespace {

// Compilers get this list rather than -march=native, so code can use nothing that the identity
// leaves out, and CPUs that differ only in what is of no use here share a cache.
std::vector<std::string> cpu_features() {
  std::vector<std::string> features;
#if defined(__x86_64__)
  __builtin_cpu_init();
#define CROTON_DETECT(name) \
  if (__builtin_cpu_supports(name)) features.emplace_back(name)
  CROTON_DETECT("ssse3");
  CROTON_DETECT("sse4.1");
  CROTON_DETECT("sse4.2");
  CROTON_DETECT("popcnt");
  CROTON_DETECT("avx");
  CROTON_DETECT("avx2");
  CROTON_DETECT("fma");
  CROTON_DETECT("bmi");
  CROTON_DETECT("bmi2");
  CROTON_DETECT("avx512f");
  CROTON_DETECT("avx512cd");
  CROTON_DETECT("avx512vl");
  CROTON_DETECT("avx512bw");
  CROTON_DETECT("avx512dq");
#undef CROTON_DETECT
#endif
  return features;
}

std::vector<std::string> narrow_units() {
  std::vector<std::string> units;
#if defined(__x86_64__)
  struct Leaf {
    unsigned a = 0, b = 0, c = 0, d = 0;
  } first, second;
  __builtin_cpu_init();
  __get_cpuid_count(7, 0, &first.a, &first.b, &first.c, &first.d);
  if (first.a >= 1) __get_cpuid_count(7, 1, &second.a, &second.b, &second.c, &second.d);
  const auto has = [](unsigned word, unsigned bit) { return (word >> bit & 1U) != 0; };
  if (__builtin_cpu_supports("avx2") && has(second.a, 4)) units.emplace_back("__AVXVNNI__");
  if (!__builtin_cpu_supports("avx512bw")) return units;
  if (has(first.c, 11)) units.emplace_back("__AVX512VNNI__");
  if (has(second.a, 5)) units.emplace_back("__AVX512BF16__");
  // Linux must be asked before a process uses AMX's registers, and may refuse.
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  if (has(first.d, 22) && has(first.d, 24) && has(first.d, 25) &&
      syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0)
    units.emplace_back("CT_AMX");
#endif
  return units;
}

int requested_lanes() {
  const std::string text = runtime::environment("CROTON_LANES");
  if (text.empty()) return 0;
  if (text != "1" && text != "4" && text != "8" && text != "16") {
    throw Error("CROTON_LANES is \"" + text + "\", but must be 1, 4, 8 or 16");
  }
  return std::stoi(text);
}

}  // namespace

Target Target::current() {
  return {cpu_features(), requested_lanes(), runtime::made_once([] { return narrow_units(); })};
}

bool Target::multiplies_bfloat16() const {
  return (lanes == 0 || lanes == 16) &&
         std::ranges::count(units, "CT_AMX") + std::ranges::count(units, "__AVX512BF16__") > 0;
}

std::string Target::identity() const {
  utsname system{};
  uname(&system);
  std::string text = system.machine;
  for (const std::string& feature : features) text += " " + feature;
  for (const std::string& unit : units) text += " " + unit;
  return lanes == 0 ? text : text + ", " + std::to_string(lanes) + " lanes";
}

std::vector<std::string> Target::common_options() const {
  std::vector<std::string> options{"-std=gnu99", "-ffp-contract=fast", "-fno-unroll-loops"};
  if (lanes != 0) options.push_back("-DCT_LANES=" + std::to_string(lanes));
  for (const std::string& unit : units) options.push_back("-D" + unit);
  // Otherwise 512-bit vectors are split in two on most CPUs that have them.
  if (std::ranges::count(features, "avx512f") > 0) {
    options.emplace_back("-mprefer-vector-width=512");
  }
  return options;
}

}  // namespace croton::compiler
