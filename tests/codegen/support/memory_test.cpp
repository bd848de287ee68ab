#include <doctest/doctest.h>

#include <array>
#include <cstring>
#include <vector>

#include "elementwise.hpp"

namespace croton::test {
namespace {

using codegen::Lanes;
using std::int64_t;

/// How a vector's elements lie in memory.
struct Access {
  const char* load;
  const char* store;
  const char* argument;  // What follows the pointer in a call.
  int64_t stride;
};
constexpr std::array kAccesses = {
    Access{"load", "store", "", 1},
    Access{"load_strided", "store_strided", "stride, ", -3},
    Access{"load_strided", "store_strided", "-1, ", -1},
    Access{"load_strided", "store_strided", "2, ", 2},
    Access{"gather", nullptr, "index, ", 3},
    Access{"gather_listed", nullptr, "indices, 1, ", 3},
    Access{"gather_listed32", nullptr, "narrow, 1, ", 3},
};

struct Case {
  DType dtype;
  Lanes lanes;
  Access access;
  std::string name;
};
/// Loads a vector, copies all its lanes to `whole`, and stores it again.
using Move = void(const void* from, void* whole, void* to, const int64_t* indices, int64_t stride,
                  int64_t n);

std::string move_source(codegen::Support& support, const Case& move) {
  const auto& [dtype, lanes, access, name] = move;
  return fmt::format(
      "{0}void {1}(const {2} *from, void *whole, {2} *to, const int64_t *indices, int64_t stride, "
      "int64_t n) {{\n"
      "  {3} index = {4}(indices, {5});\n"
      "  int32_t narrow[{5}];\n"
      "  for (int i = 0; i < {5}; ++i) narrow[i] = i < n ? (int32_t)indices[i] : 1 << 30;\n"
      "  {6} v = {7}(from, {8}n);\n"
      "  CT_BUILTIN(memcpy)(whole, &v, sizeof v);\n"
      "  {9}(to, {10}v, n);\n"
      "  (void)index, (void)narrow, (void)stride;\n"
      "}}\n",
      kExport, name, support.type(dtype, Lanes::one), support.type(int64, lanes),
      support.function("load", int64, lanes), codegen::Support::lane_count(lanes),
      support.type(dtype, lanes), support.function(access.load, dtype, lanes), access.argument,
      support.function(access.store ? access.store : "store_strided", dtype, lanes),
      access.store ? access.argument : "stride, ");
}

void check_move(Move* move, int64_t size, int64_t lanes, int64_t stride, int64_t n,
                Fenced::Side fence) {
  const int64_t count = std::min(n, lanes);
  const int64_t bytes = ((count - 1) * std::abs(stride) + 1) * size;
  const int64_t start = stride < 0 ? bytes - size : 0;
  const Fenced from(bytes, fence);
  const Fenced to(bytes, fence);
  for (int64_t i = 0; i < bytes; ++i) from.data<char>()[i] = static_cast<char>(1 + i % 113);

  std::vector<int64_t> indices(lanes, int64_t{1} << 40);  // Missing lanes point nowhere.
  std::string expected_whole(lanes * size, 0);
  std::string expected_to(bytes, 0);
  for (int64_t i = 0; i < count; ++i) {
    indices[i] = i * stride;
    const int64_t at = start + i * stride * size;
    std::memcpy(&expected_whole[i * size], from.data<char>() + at, size);
    std::memcpy(&expected_to[at], from.data<char>() + at, size);
  }
  std::string whole(lanes * size, '?');
  move(from.data<char>() + start, whole.data(), to.data<char>() + start, indices.data(), stride, n);
  CHECK(whole == expected_whole);
  CHECK(std::string(to.data<char>(), bytes) == expected_to);
}

TEST_CASE("loads and stores move n elements and touch nothing beyond them") {
  for (const Build& build : runnable_builds()) {
    codegen::Support support;
    std::vector<Case> cases;
    std::string source;
    const auto add = [&](DType dtype, Lanes lanes, const Access& access) {
      cases.push_back({dtype, lanes, access, fmt::format("move{}", cases.size())});
      source += move_source(support, cases.back());
    };
    for (const DType dtype : {bool_, float16, float32, int64}) {
      for (const Lanes lanes : {Lanes::of32, build.lanes == 1 ? Lanes::one : Lanes::of64}) {
        for (const Access& access : kAccesses) add(dtype, lanes, access);
      }
    }
    add(bool_, Lanes::of8, kAccesses[0]);
    add(float16, Lanes::of16, kAccesses[0]);
    const Library library(build, support.text() + source);
    for (const Case& move : cases) {
      const auto lanes = static_cast<int64_t>(lane_count(move.lanes, build));
      for (int64_t n = 1; n <= lanes + 1; ++n) {
        INFO(fmt::format("{} {} of {} {} in {} lanes, stride {}", build.command, move.access.load,
                         n, name_of(move.dtype), lanes, move.access.stride));
        for (const auto fence : {Fenced::Side::after, Fenced::Side::before})
          check_move(library.function<Move>(move.name), static_cast<int64_t>(itemsize(move.dtype)),
                     lanes, move.access.stride, n, fence);
      }
    }
  }
}

}  // namespace
}  // namespace croton::test
