#include "toolchain/toolchain.hpp"

#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <thread>

#include "croton/error.hpp"
#include "host/descriptor.hpp"
#include "host/host.hpp"
#include "host/library.hpp"
#include "host/thread_pool.hpp"
#include "runtime/process.hpp"
#include "toolchain/in_process.hpp"
#include "toolchain/plugin_config.hpp"
#include "toolchain/system_compiler.hpp"

using namespace croton::compiler;
using namespace croton::testing;
using croton::CompileError;
using croton::runtime::Library;
using doctest::Contains;

namespace {

std::vector<Toolchain> toolchains() {
  std::vector<Toolchain> all;
  for (const auto& found : {find_plugin(), find_system_compiler("cc")}) {
    if (found) all.push_back(*found);
  }
  REQUIRE_FALSE(all.empty());
  return all;
}

Library build(const Toolchain& toolchain, const std::string& source) {
  return Library(compile(toolchain, Target::current(), source));
}

template <class Signature>
Signature* f_in(const Library& library) {
  return reinterpret_cast<Signature*>(library.symbol("f"));
}

int value_of(const Toolchain& toolchain, const std::string& expression) {
  return f_in<int()>(build(toolchain, "int f(void) { return " + expression + "; }"))();
}

}  // namespace

TEST_CASE("a build with the plug-in finds it and prefers it") {
  const Setting unforced("CROTON_CC", "");
  CHECK((open_toolchain().kind == Toolchain::Kind::in_process) == (*kLlvmVersion != '\0'));
  CHECK(Contains(("in use: " + open_toolchain().path).c_str()) == describe_toolchains().c_str());
}

TEST_CASE("compiled code calls the C library, and keeps NaN") {
  for (const Toolchain& toolchain : toolchains()) {
    const Library library = build(toolchain, R"(
      double erf(double);
      double f(double *to, const double *from, unsigned long n) {
        __builtin_memcpy(to, from, n * sizeof *to);
        return erf(to[0]) + (to[1] != to[1]);
      })");
    const std::array<double, 2> from{0.5, NAN};
    std::array<double, 2> to{};
    CHECK(f_in<double(double*, const double*, std::size_t)>(library)(to.data(), from.data(), 2) ==
          std::erf(0.5) + 1);
    CHECK(library.symbol("absent") == nullptr);
  }
}

TEST_CASE("compiled code uses the host's table as a C struct") {
  const croton::runtime::ThreadPool pool(3);
  for (const Toolchain& toolchain : toolchains()) {
    const Library library = build(toolchain, R"(
      typedef void (*ct_task)(void *job, long task, int worker);
      typedef struct {
        void (*parallel_for)(void *context, ct_task task, void *job, long tasks);
        void *context;
        int workers;
      } ct_host;
      static void square(void *job, long task, int worker) { ((long *)job)[task] = task * task; }
      int f(const ct_host *host, long *out) {
        host->parallel_for(host->context, square, out, 4);
        return host->workers;
      })");
    std::array<long, 4> out{};
    CHECK(f_in<int(const void*, long*)>(library)(&pool.services(), out.data()) == 3);
    CHECK(out == std::array<long, 4>{0, 1, 4, 9});
  }
}

TEST_CASE("a source large enough to be compiled in parts shares its data and functions") {
  std::string source = R"(
    static unsigned total = 1;
    static const unsigned table[] = {3, 5, 7};
    static unsigned mix(unsigned x, int i) { return x * table[i % 3] + "abc"[i % 3]; }
  )";
  std::string steps;
  unsigned expected = 1;
  for (int step = 0; step < 12; ++step) {
    const std::string name = "step" + std::to_string(step);
    source += "static void " + name + "(int n) {";
    for (int i = 0; i < 40; ++i) {
      source += "total = mix(total, n + " + std::to_string(i) + ");";
      expected = expected * (3 + 2 * ((step + i) % 3)) + 'a' + (step + i) % 3;
    }
    source += "}\n";
    steps += name + ",";
  }
  source += "static void (*const steps[])(int) = {" + steps + "};";
  source += "unsigned f(void) { for (int i = 0; i < 12; ++i) steps[i](i); return total; }";
  for (const Toolchain& toolchain : toolchains()) {
    const Library library = build(toolchain, source);
    CHECK(f_in<unsigned()>(library)() == expected);
    CHECK(library.symbol("step1") == nullptr);
  }
}

TEST_CASE("CROTON_LANES reaches the source and the identity at each compile") {
  const Setting unset("CROTON_LANES", "");
  const std::string plain = Target::current().identity();
  for (const int lanes : {4, 16}) {
    const Setting setting("CROTON_LANES", std::to_string(lanes));
    CHECK(Target::current().identity() != plain);
    for (const Toolchain& toolchain : toolchains()) CHECK(value_of(toolchain, "CT_LANES") == lanes);
  }
  const Setting bad("CROTON_LANES", "3");
  CHECK_THROWS_WITH_AS(Target::current(), Contains("CROTON_LANES"), croton::Error);
}

#if defined(__x86_64__)
TEST_CASE("512-bit vectors stay whole, and multiply-adds fuse") {
  const Target target{{"avx2", "fma", "avx512f", "avx512vl"}};
  for (const Toolchain& toolchain : toolchains()) {
    const std::string image = compile(toolchain, target, R"(
      typedef float vector __attribute__((vector_size(64)));
      void f(vector *v) { vector product = v[0] * v[1]; v[3] = product + v[2]; })");
    // vfmadd...ps on zmm: the EVEX prefix, the vector length in its last byte, then the opcode.
    bool found = false;
    for (std::size_t i = 0; i + 4 < image.size(); ++i) {
      found |= image[i] == 0x62 && (image[i + 3] & 0x60) == 0x40 &&
               std::string_view("\x98\xa8\xb8").find(image[i + 4]) != std::string_view::npos;
    }
    CHECK(found);
  }
}
#endif

TEST_CASE("bad source gives the diagnostics, and the next compile works") {
  for (const Toolchain& toolchain : toolchains()) {
    CHECK_THROWS_WITH_AS(value_of(toolchain, "no_such_name"), Contains("no_such_name"),
                         CompileError);
    CHECK_THROWS_WITH_AS(build(toolchain, "int missing(void); int f(void) { return missing(); }"),
                         Contains("missing"), croton::Error);
    CHECK_THROWS_AS(build(toolchain, R"(void f(void) { __asm__("nonsense"); })"), CompileError);
    CHECK(value_of(toolchain, "6 * 7") == 42);
  }
}

TEST_CASE("threads compile at once, while the process forks") {
  for (const Toolchain& toolchain : toolchains()) {
    std::array<int, 3> values{};
    std::vector<std::thread> threads;
    for (const int i : {0, 1, 2}) {
      threads.emplace_back([&, i] { values.at(i) = value_of(toolchain, std::to_string(i + 1)); });
    }
    for (int i = 0; i < 3; ++i) {
      CHECK(succeeded(start_child([&] { return value_of(toolchain, "9") == 9; })));
    }
    for (std::thread& thread : threads) thread.join();
    CHECK(values == std::array{1, 2, 3});
  }
}

TEST_CASE("compiling leaves signal handlers alone, and works with SIGCHLD ignored") {
  for (const Toolchain& toolchain : toolchains()) {
    CHECK(succeeded(start_child([&] {
      signal(SIGCHLD, SIG_IGN);
      return value_of(toolchain, "1") == 1 && signal(SIGUSR2, SIG_DFL) == SIG_DFL;
    })));
  }
}

TEST_CASE("CROTON_CC is one program's name, never a shell command") {
  const TemporaryFolder folder;
  const auto program = folder.path / "my cc; $(false)";
  write_file(program, "#!/bin/sh\nexec cc -DMARK=5 \"$@\"\n");
  std::filesystem::permissions(program, std::filesystem::perms::owner_all);
  const Setting forced("CROTON_CC", program);
  const TemporaryFolder scratch;
  const Setting temporary("TMPDIR", scratch.path);
  CHECK(value_of(open_toolchain(), "MARK") == 5);
  CHECK(std::filesystem::is_empty(scratch.path));

  const Setting missing("CROTON_CC", "cc -O3");
  CHECK_THROWS_WITH_AS(open_toolchain(), Contains("CROTON_CC is \"cc -O3\""), CompileError);
  const Setting useless("CROTON_CC", "true");
  CHECK_THROWS_WITH_AS(value_of(open_toolchain(), "1"), Contains("made nothing"), CompileError);
}

TEST_CASE("libraries loaded together stay apart, and unload") {
  const auto mappings = [] {
    const std::string maps = croton::runtime::contents_of("/proc/self/maps");
    return maps.find("memfd:croton") != std::string::npos;
  };
  const bool mapped_before = mappings();
  {
    const Library one = build(toolchains().front(), "int f(void) { return 1; }");
    const Library two = build(toolchains().front(), "int f(void) { return 2; }");
    CHECK(f_in<int()>(one)() == 1);
    CHECK(f_in<int()>(two)() == 2);
    CHECK(mappings());
  }
  CHECK(mappings() == mapped_before);
  CHECK_THROWS_WITH_AS(Library("not an object"), Contains("cannot load"), croton::Error);
}
