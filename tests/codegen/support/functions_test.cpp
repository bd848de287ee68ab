#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <optional>
#include <random>
#include <vector>

#include "elementwise.hpp"
#include "values/number.hpp"

namespace croton::test {
namespace {

using codegen::Lanes;
using codegen::Support;
using runtime::Number;
using std::int64_t;
using std::uint64_t;
__extension__ using Wide = __int128;

constexpr std::array kIntegers = {int8, int16, int32, int64, uint8, uint16, uint32, uint64};
constexpr std::array kNumbers = {int8,   int16,  int32,  int64,   uint8,
                                 uint16, uint32, uint64, float32, float64};

using Column = std::vector<Number>;
/// The result at position i, given the three inputs and the number of lanes.
using Oracle =
    std::function<Number(const std::array<Column, 3>& in, std::size_t i, std::size_t lanes)>;

Wide wide(Number value, DType dtype) {
  return dtype == uint64 ? Wide{static_cast<uint64_t>(value.integer)} : Wide{value.integer};
}
Number both(int64_t value) { return {.real = static_cast<double>(value), .integer = value}; }

Column edges(DType dtype) {
  Column values;
  if (is_floating(dtype)) {
    for (const double value : {0.0, 0.5, 1.0, 2.5, 7.0, 127.9, 255.5, 65519.9, 65520.0, 0x1p31,
                               0x1p32, 0x1p63, 0x1p64, 0x1p-25, 0x3p-25, 1e-40, 1e300, HUGE_VAL})
      values.insert(values.end(), {{.real = value}, {.real = -value}});
    values.push_back({.real = NAN});
  } else {
    const auto bits = static_cast<int64_t>(itemsize(dtype)) * 8;
    const auto top = static_cast<int64_t>(uint64_t{1} << (bits - 1));
    for (const int64_t value :
         std::array<int64_t, 14>{0, 1, 2, 3, 7, -1, -2, -3, -7, bits - 1, bits, top, ~top,
                                 (int64_t{1} << 53) + (1 << 29) + 1})
      values.push_back({.integer = value});
  }
  return values;
}

/// Every pair of edge values, then values of every size. The length leaves a partial vector.
std::array<Column, 3> inputs(DType dtype) {
  std::array<Column, 3> in;
  std::mt19937_64 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const auto any = [&] {
    const int64_t integer = static_cast<int64_t>(random()) >> random() % 64;
    return Number{
        .real = std::ldexp(static_cast<double>(integer), -static_cast<int>(random() % 40)),
        .integer = integer};
  };
  const auto add = [&](Number a, Number b) {
    in[0].push_back(runtime::narrow(a, dtype));
    in[1].push_back(runtime::narrow(b, dtype));
    in[2].push_back(runtime::narrow(any(), dtype));
  };
  for (const Number a : edges(dtype))
    for (const Number b : edges(dtype)) add(a, b);
  // Vectors of 64 bits divide another way if all their lanes are small. These are next to
  // multiples.
  for (int i = 0; i < 96; ++i) {
    const int64_t divisor = (static_cast<int64_t>(random() >> 17U) >> random() % 47) + 1;
    const int64_t multiple = static_cast<int64_t>(random() >> 17U) / divisor * divisor;
    const int64_t sign = is_unsigned(dtype) ? 1 : 1 - i / 3 % 2 * 2;
    add(both(sign * (multiple + i % 3 - 1)), both(i % 12 < 6 ? divisor : sign * divisor));
  }
  for (int i = 0; i < 300 || in[0].size() % 16 != 15; ++i) add(any(), any());
  return in;
}

Array array_of(const Column& column, DType dtype) {
  Array array = Array::zeros(dtype, {std::ssize(column)});
  for (std::size_t i = 0; i < column.size(); ++i)
    runtime::store(array, static_cast<int64_t>(i), column[i]);
  return array;
}

bool same(Number x, Number y, bool signed_zeros) {
  if (std::isnan(x.real) || std::isnan(y.real)) return std::isnan(x.real) && std::isnan(y.real);
  return x.integer == y.integer && x.real == y.real &&
         (!signed_zeros || std::signbit(x.real) == std::signbit(y.real));
}

/// Expressions with their oracles, compiled together for one build.
class Checks {
 public:
  Checks(Build build, std::size_t turn) : build_(std::move(build)), turn_(turn) {}

  /// In the expression, `{f}` is the function and `{M}` the mask type.
  void add(const char* function, const char* expression, DType dtype, Oracle oracle,
           std::optional<Lanes> width = {}) {
    const Lanes lanes = width.value_or(next_width(itemsize(dtype)));
    Support& support = program_.support;
    add_expression(fmt::format(fmt::runtime(expression),
                               fmt::arg("f", support.function(function, dtype, lanes)),
                               fmt::arg("M", support.mask_type(dtype, lanes)),
                               fmt::arg("splat", support.function("splat", dtype, lanes))),
                   dtype, dtype, lanes, std::move(oracle));
  }

  void add_cast(DType from, DType to) {
    const Lanes lanes = next_width(std::max(itemsize(from), itemsize(to)));
    add_expression(program_.support.convert(from, to, lanes) + "(a)", from, to, lanes,
                   [=](const auto& in, std::size_t i, std::size_t) {
                     return runtime::convert(in[0][i], from, to);
                   });
  }

  void run() const {
    INFO(build_.command);
    const Library library(build_, program_.source());
    std::array<std::array<Column, 3>, 13> columns;
    for (const Check& check : checks_) {
      auto& in = columns.at(static_cast<std::size_t>(check.from));
      if (in[0].empty()) in = inputs(check.from);
      const Array out = array_of(Column(in[0].size()), check.to);
      library.function<Elementwise::Loop>(check.loop)(
          array_of(in[0], check.from).data(), array_of(in[1], check.from).data(),
          array_of(in[2], check.from).data(), out.data(), std::ssize(in[0]));
      // Which of two zeros is the greater is left open.
      const bool signed_zeros = check.expression.find("imum") == std::string::npos;
      for (std::size_t i = 0; i < in[0].size(); ++i) {
        const Number actual = runtime::load(out, static_cast<int64_t>(i));
        const Number expected = runtime::narrow(check.oracle(in, i, check.lanes), check.to);
        if (same(actual, expected, signed_zeros)) continue;
        FAIL_CHECK(fmt::format("{} at {}: a = {} {}, b = {} {} gave {} {}, not {} {}",
                               check.expression, i, in[0][i].real, in[0][i].integer, in[1][i].real,
                               in[1][i].integer, actual.real, actual.integer, expected.real,
                               expected.integer));
        break;
      }
    }
  }

 private:
  struct Check {
    std::string expression, loop;
    DType from, to;
    std::size_t lanes;
    Oracle oracle;
  };

  Lanes next_width(std::size_t bytes) { return width_in_turn(turn_++, bytes); }

  void add_expression(const std::string& expression, DType from, DType to, Lanes lanes,
                      Oracle oracle) {
    checks_.push_back({expression, program_.add(expression, from, to, lanes), from, to,
                       lane_count(lanes, build_), std::move(oracle)});
  }

  Build build_;
  std::size_t turn_;
  Elementwise program_;
  std::vector<Check> checks_;
};

/// Fills and runs a set of checks for each build.
void for_each_build(const std::function<void(Checks&)>& fill) {
  std::size_t turn = 0;
  for (const Build& build : runnable_builds()) {
    Checks checks(build, turn++);
    fill(checks);
    checks.run();
  }
}

Wide floor_divide(Wide a, Wide b) {
  if (b == 0) return 0;
  const Wide quotient = a / b;
  return quotient * b != a && (a < 0) != (b < 0) ? quotient - 1 : quotient;
}

Wide power(Wide a, Wide b) {
  if (b < 0) return a * a == 1 ? power(a, -b) : 0;
  if (b == 0) return 1;
  const auto half = static_cast<uint64_t>(power(a, b / 2));
  return static_cast<uint64_t>(half * half * (b % 2 == 0 ? 1 : static_cast<uint64_t>(a)));
}

TEST_CASE("integer arithmetic wraps and is defined everywhere") {
  using Rule = Wide (*)(Wide a, Wide b, int bits);
  const std::vector<std::tuple<const char*, const char*, Rule>> rules = {
      {"add", "{f}(a, b)", [](Wide a, Wide b, int) { return a + b; }},
      {"subtract", "{f}(a, b)", [](Wide a, Wide b, int) { return a - b; }},
      {"multiply", "{f}(a, b)",
       [](Wide a, Wide b, int) { return Wide{static_cast<int64_t>(a)} * static_cast<int64_t>(b); }},
      {"negative", "{f}(a)", [](Wide a, Wide, int) { return -a; }},
      {"abs", "{f}(a)", [](Wide a, Wide, int) { return a < 0 ? -a : a; }},
      {"maximum", "{f}(a, b)", [](Wide a, Wide b, int) { return std::max(a, b); }},
      {"minimum", "{f}(a, b)", [](Wide a, Wide b, int) { return std::min(a, b); }},
      {"floor_divide", "{f}(a, b)", [](Wide a, Wide b, int) { return floor_divide(a, b); }},
      {"remainder", "{f}(a, b)",
       [](Wide a, Wide b, int) { return b == 0 ? 0 : a - floor_divide(a, b) * b; }},
      {"fmod", "{f}(a, b)", [](Wide a, Wide b, int) { return b == 0 ? 0 : a % b; }},
      {"floor_divide_by_constant", "{f}(a, {splat}(7))",
       [](Wide a, Wide, int) { return floor_divide(a, 7); }},
      {"remainder_by_constant", "{f}(a, {splat}(100))",
       [](Wide a, Wide, int) { return a - floor_divide(a, 100) * 100; }},
      {"pow", "{f}(a, b)", [](Wide a, Wide b, int) { return power(a, b); }},
      {"shift_left", "{f}(a, b)",
       [](Wide a, Wide b, int bits) { return b < 0 || b >= bits ? 0 : a << b; }},
      {"shift_right", "{f}(a, b)",
       [](Wide a, Wide b, int bits) { return a >> (b < 0 || b >= bits ? 100 : b); }},
  };
  for_each_build([&](Checks& checks) {
    for (const auto& [function, expression, rule] : rules) {
      for (const DType dtype : kIntegers) {
        checks.add(function, expression, dtype,
                   [dtype, apply = rule](const auto& in, std::size_t i, std::size_t) {
                     return Number{.integer = static_cast<int64_t>(
                                       apply(wide(in[0][i], dtype), wide(in[1][i], dtype),
                                             8 * static_cast<int>(itemsize(dtype))))};
                   });
      }
    }
  });
}

TEST_CASE("casts follow the rules of astype") {
  for_each_build([](Checks& checks) {
    for (const DType from : kNumbers)
      for (const DType to : kNumbers) checks.add_cast(from, to);
    for (int width = 0; width < 3; ++width)
      for (const DType half : {float16, bfloat16})
        checks.add_cast(half, float32), checks.add_cast(float32, half);
  });
}

Number extreme(Number a, Number b, DType dtype, bool greatest) {
  if (std::isnan(a.real) || std::isnan(b.real)) return {.real = NAN};
  const bool less = is_floating(dtype) ? a.real < b.real : wide(a, dtype) < wide(b, dtype);
  return less == greatest ? b : a;
}

/// Python's divmod, which NumPy follows, in the precision of T.
template <class T>
std::array<T, 2> divmod(T a, T b) {
  if (b == 0) return {a / b, NAN};
  const T truncated = std::fmod(a, b);
  const bool crosses = truncated != 0 && std::signbit(truncated) != std::signbit(b);
  const T rough = (a - truncated) / b - (crosses ? 1 : 0);
  const T quotient = std::floor(rough) + (rough - std::floor(rough) > 0.5 ? 1 : 0);
  return {rough == 0 ? std::copysign(T{0}, a / b) : quotient,
          crosses ? truncated + b : std::copysign(truncated, b)};
}

TEST_CASE("exact float operations keep NaN and the signs of zeros") {
  for_each_build([](Checks& checks) {
    for (const DType dtype : {float32, float64}) {
      const auto add = [&](const char* function, auto rule) {
        for (const Lanes lanes : {Lanes::one, Lanes::of32, Lanes::of64})
          checks.add(
              function, "{f}(a, b)", dtype,
              [=](const auto& in, std::size_t i, std::size_t) { return rule(in[0][i], in[1][i]); },
              lanes);
      };
      add("maximum", [=](Number a, Number b) { return extreme(a, b, dtype, true); });
      add("minimum", [=](Number a, Number b) { return extreme(a, b, dtype, false); });
      add("copysign",
          [](Number a, Number b) { return Number{.real = std::copysign(a.real, b.real)}; });
      for (const std::size_t part : {0, 1}) {
        add(part == 0 ? "floor_divide" : "remainder", [=](Number a, Number b) {
          return Number{
              .real =
                  dtype == float64
                      ? divmod(a.real, b.real).at(part)
                      : divmod(static_cast<float>(a.real), static_cast<float>(b.real)).at(part)};
        });
      }
    }
  });
}

/// Folds the vector that holds position i, as a tree that pairs the two halves. Missing lanes are
/// zero.
Oracle folding(DType dtype, const std::function<Number(Number, Number)>& combine) {
  return [=](const std::array<Column, 3>& in, std::size_t i, std::size_t lanes) {
    Column values(lanes);
    for (std::size_t lane = 0, at = i - i % lanes; lane < lanes && at < in[0].size(); ++lane)
      values[lane] = in[0][at++];
    for (std::size_t half = lanes / 2; half > 0; half /= 2)
      for (std::size_t lane = 0; lane < half; ++lane)
        values[lane] = runtime::narrow(combine(values[lane], values[lane + half]), dtype);
    return values[0];
  };
}

TEST_CASE("lanes are built, chosen and folded") {
  for_each_build([](Checks& checks) {
    for (const DType dtype : {int8, uint16, int32, uint64, float32, float64}) {
      checks.add("iota", "((void)a, {f}())", dtype,
                 [](const auto&, std::size_t i, std::size_t lanes) {
                   return both(static_cast<int64_t>(i % lanes));
                 });
      checks.add("first", "{f}(a, b, 3)", dtype,
                 [](const auto& in, std::size_t i, std::size_t lanes) {
                   return in[i % lanes < 3 ? 0 : 1][i];
                 });
      checks.add(
          "select", "{f}(({M})(a < b), b, c)", dtype,
          [=](const auto& in, std::size_t i, std::size_t) {
            return in[in[0][i].real < in[1][i].real || wide(in[0][i], dtype) < wide(in[1][i], dtype)
                          ? 1
                          : 2][i];
          });
      const auto reduce = [&](const char* function, auto combine) {
        checks.add(function, "{splat}({f}(a))", dtype, folding(dtype, combine));
      };
      reduce("reduce_add", [](Number a, Number b) {
        return Number{a.real + b.real, static_cast<int64_t>(Wide{a.integer} + b.integer)};
      });
      reduce("reduce_multiply", [](Number a, Number b) {
        return Number{a.real * b.real, static_cast<int64_t>(Wide{a.integer} * b.integer)};
      });
      reduce("reduce_maximum", [=](Number a, Number b) { return extreme(a, b, dtype, true); });
      reduce("reduce_minimum", [=](Number a, Number b) { return extreme(a, b, dtype, false); });
    }
  });
}

/// Philox4x32-10 as its authors define it: Salmon, Moraes, Dror and Shaw, SC11.
uint64_t philox(uint64_t key, uint64_t high, uint64_t low) {
  using Word = std::uint32_t;
  std::array<Word, 4> x = {Word(low), Word(low >> 32U), Word(high), Word(high >> 32U)};
  for (Word round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * x[0];
    const uint64_t second = uint64_t{0xCD9E8D57} * x[2];
    x = {Word(second >> 32U) ^ x[1] ^ (Word(key) + round * 0x9E3779B9), Word(second),
         Word(first >> 32U) ^ x[3] ^ (Word(key >> 32U) + round * 0xBB67AE85), Word(first)};
  }
  return x[0] | uint64_t{x[1]} << 32U;
}

TEST_CASE("philox gives the published stream") {
  REQUIRE(philox(0, 0, 0) == 0xe169c58d'6627e8d5);
  REQUIRE(philox(0x299f31d0'a4093822, 0x03707344'13198a2e, 0x85a308d3'243f6a88) ==
          0x94fdcceb'd16cfe09);
  for_each_build([](Checks& checks) {
    for (const Lanes lanes : {Lanes::one, Lanes::of32, Lanes::of64}) {
      checks.add(
          "philox", "{f}(a, b, c)", uint64,
          [](const auto& in, std::size_t i, std::size_t) {
            return Number{.integer = static_cast<int64_t>(
                              philox(in[0][i].integer, in[1][i].integer, in[2][i].integer))};
          },
          lanes);
    }
  });
}

}  // namespace
}  // namespace croton::test
