#include "toolchain/target.hpp"

#include <sys/utsname.h>

#include <algorithm>

#include "croton/error.hpp"
#include "host/environment.hpp"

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

int requested_lanes() {
  const std::string text = runtime::environment("CROTON_LANES");
  if (text.empty()) return 0;
  if (text != "1" && text != "4" && text != "8" && text != "16") {
    throw Error("CROTON_LANES is \"" + text + "\", but must be 1, 4, 8 or 16");
  }
  return std::stoi(text);
}

}  // namespace

Target Target::current() { return {cpu_features(), requested_lanes()}; }

std::string Target::identity() const {
  utsname system{};
  uname(&system);
  std::string text = system.machine;
  for (const std::string& feature : features) text += " " + feature;
  return lanes == 0 ? text : text + ", " + std::to_string(lanes) + " lanes";
}

std::vector<std::string> Target::common_options() const {
  std::vector<std::string> options{"-std=gnu99", "-ffp-contract=fast", "-fno-unroll-loops"};
  if (lanes != 0) options.push_back("-DCT_LANES=" + std::to_string(lanes));
  // Otherwise 512-bit vectors are split in two on most CPUs that have them.
  if (std::ranges::count(features, "avx512f") > 0) {
    options.emplace_back("-mprefer-vector-width=512");
  }
  return options;
}

}  // namespace croton::compiler
