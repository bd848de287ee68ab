#include "support/support.hpp"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "build_c.hpp"
#include "croton/error.hpp"

namespace croton::test {
namespace {

using codegen::Lanes;
using codegen::Support;

bool contains(const std::string& text, const char* part) {
  return text.find(part) != std::string::npos;
}

/// The functions whose text depends on the target, with a table that makes the compiler build them.
std::string target_specific_source(DType dtype) {
  Support support;
  std::string table =
      "(void (*)(void))" + support.function("multiply_block", dtype, codegen::native_lanes(dtype));
  for (const Lanes lanes : {Lanes::of32, Lanes::of64})
    for (const char* name : {"load", "store", "sqrt", "floor", "reduce_maximum", "tanh", "fmod"})
      table += ", (void (*)(void))" + support.function(name, dtype, lanes);
  return fmt::format("{}void (*table[])(void) = {{{}}};\n", support.text(), table);
}

TEST_CASE("only what was asked for is emitted, once, and the same every time") {
  const auto emit = [](int repeats) {
    Support support;
    for (int i = 0; i < repeats; ++i) support.function("exp", float32, Lanes::of32);
    return support.text();
  };
  CHECK(emit(1) == emit(3));
  CHECK(contains(emit(1), "ct_exp_series_f32v"));
  for (const char* absent : {"ct_log", "double", "$", "//"}) CHECK_FALSE(contains(emit(1), absent));
  CHECK(emit(0).size() < 2000);
  CHECK(emit(1).size() < 5000);
}

TEST_CASE("scalar functions bring no vector code") {
  Support support;
  for (const char* name : {"sqrt", "floor", "maximum", "tanh", "reduce_add"})
    support.function(name, float64, Lanes::one);
  CHECK_FALSE(contains(support.text(), "__asm__"));
  CHECK_FALSE(contains(support.text(), "shuffle"));
}

TEST_CASE("types are named for their storage") {
  Support support;
  CHECK(support.type(bool_, Lanes::one) == "uint8_t");
  CHECK(support.type(bfloat16, Lanes::of32) == support.type(uint16, Lanes::of32));
  CHECK(support.mask_type(float64, Lanes::of32) == support.type(int64, Lanes::of32));
  CHECK(support.mask_type(float64, Lanes::one) == "int");
}

TEST_CASE("a function that does not exist is refused by name") {
  Support support;
  CHECK_THROWS_WITH_AS(support.function("exp", int32, Lanes::one),
                       "no C function computes exp of int32", Error);
  CHECK_THROWS_WITH_AS(support.function("add", float16, Lanes::of32),
                       "no C function computes add of float16", Error);
  CHECK_THROWS_WITH_AS(support.function("f(); g", float32, Lanes::one),
                       "'f(); g' cannot name a C function", Error);
  CHECK_THROWS_WITH_AS(support.convert(float16, int8, Lanes::one),
                       "a cast from float16 to int8 must go through float32", Error);
}

TEST_CASE("float32 code never computes in double") {
  Support support;
  for (const Lanes lanes : {Lanes::one, Lanes::of32}) {
    for (const char* name : {"exp", "expm1", "tanh", "log1p", "sin", "erf", "pow", "rint",
                             "floor_divide", "tan", "log10", "exp2", "cbrt", "tgamma"})
      support.function(name, float32, lanes);
    for (const DType to : {int64, uint8, float16}) support.convert(float32, to, lanes);
    support.convert(float16, float32, lanes);
  }
  check_compiles(
      "gcc -std=c99 -fsyntax-only -DCT_LANES=1 -Wdouble-promotion -Wunsuffixed-float-constants",
      support.text());
}

TEST_CASE("the code builds for machines that the tests may not be running on") {
  const std::string bare = "clang-19 -std=c99 -c -ffreestanding -DCT_FREESTANDING --target=";
  std::vector<std::string> commands = {
      bare + "x86_64-linux-gnu -march=skylake-avx512", bare + "aarch64-linux-gnu",
      bare + "armv7a-none-eabihf -mfpu=neon", bare + "thumbv7em-none-eabihf"};
#ifdef __x86_64__
  commands.insert(commands.end(),
                  {"gcc -std=c99 -c -march=skylake-avx512", "clang++-19 -xc++ -c -msse4.1"});
#endif
  for (const DType dtype : {float32, float64})
    for (const std::string& command : commands)
      check_compiles(command, target_specific_source(dtype));
}

}  // namespace
}  // namespace croton::test
