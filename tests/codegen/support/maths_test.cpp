#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <map>
#include <numbers>
#include <random>
#include <vector>

#include "elementwise.hpp"

namespace croton::test {
namespace {

using codegen::Lanes;
using Real = long double;

struct Function {
  const char* name;
  Real (*unary)(Real);
  double low, high;  // Where most of the action is.
  double ulps;       // The bound that docs/numerics.md states.
  Real (*binary)(Real, Real) = nullptr;
  /// Then the scalar is the C library's, which may have a larger error.
  bool has_libm_scalar = false;
};

template <class T>
constexpr std::array kFunctions = {
    Function{"exp", expl, -110, 90, 2.5},
    Function{"expm1", expm1l, -20, 20, 2.5},
    Function{"tanh", tanhl, -10, 10, sizeof(T) == 4 ? 7 : 3},
    Function{"log", logl, 0, 4, 1.5},
    Function{"log1p", log1pl, -1, 3, 2},
    Function{"sin", sinl, -7000, 7000, 2.5},
    Function{"cos", cosl, -7000, 7000, 2.5},
    Function{"erf", erfl, -6.5, 6.5, 2},
    Function{"pow", nullptr, -20, 20, 2.5, powl},
    Function{"sqrt", sqrtl, 0, 4, 0.5001},
    Function{"floor", floorl, -9, 9, 0},
    Function{"ceil", ceill, -9, 9, 0},
    Function{"trunc", truncl, -9, 9, 0},
    Function{"rint", rintl, -9, 9, 0},
    Function{"abs", fabsl, -9, 9, 0},
    Function{"exp2", exp2l, -160, 130, 1},
    Function{"log2", log2l, 0, 4, 1},
    Function{"log10", log10l, 0, 4, 1, nullptr, true},
    Function{"cbrt", cbrtl, -9, 9, 1, nullptr, true},
    Function{"tgamma", tgammal, -190, 180, 8},
    Function{"fmod", nullptr, -9, 9, 0, fmodl},
    // It goes to libm, so the bound shows only that the right function was called.
    Function{"atan", atanl, -9, 9, 2},
};

template <class T>
std::vector<T> edges() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values = {0,
                           0.5,
                           1,
                           1.5,
                           2,
                           2.5,
                           3,
                           20,
                           6400,
                           1600000,
                           1 / Limits::epsilon(),
                           Limits::denorm_min(),
                           Limits::min(),
                           Limits::max(),
                           Limits::infinity(),
                           std::log(Limits::max()),
                           std::log(Limits::min()),
                           std::log(Limits::denorm_min())};
  for (const T value : std::vector<T>(values)) {
    values.push_back(std::nextafter(value, T{0}));
    values.push_back(std::nextafter(value, Limits::infinity()));
  }
  for (const T value : std::vector<T>(values)) values.push_back(-value);
  values.push_back(Limits::quiet_NaN());
  return values;
}

/// Arguments, with the true results.
template <class T>
struct Samples {
  std::vector<T> a, b;
  std::vector<Real> expected;

  Samples(const Function& function, int count) {
    using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
    const auto add = [&](Real x, Real y) {
      a.push_back(static_cast<T>(x));
      b.push_back(static_cast<T>(y));
      expected.push_back(function.unary ? function.unary(a.back())
                                        : function.binary(a.back(), b.back()));
    };
    for (const T x : edges<T>())
      for (const T y : function.unary ? std::vector<T>{0} : edges<T>()) add(x, y);
    std::mt19937_64 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    const auto between = [&](Real low, Real high) {
      return std::uniform_real_distribution<Real>(low, high)(random);
    };
    const Real largest = std::log(std::numeric_limits<T>::max()) * 1.2;
    for (int i = 0; i < count / 5; ++i) {
      add(between(function.low, function.high), std::round(between(function.low, function.high)));
      add(between(-2, 2), between(function.low, function.high));
      add(between(-largest, largest) / (i % 2 == 0 ? 1 : 30), between(-2, 2));
      // Any bits at all; then the zeros of sin and cos. The exponents take pow over its whole
      // range.
      for (const Real x : {Real{std::bit_cast<T>(static_cast<Bits>(random()))},
                           function.unary ? i * std::numbers::pi_v<Real> / 2 : between(0.5, 2)})
        add(x, between(-largest, largest) / std::log(std::fabs(x)));
    }
  }
};

/// The error in units of the last place. A wrong NaN, infinity or sign of zero is infinitely wrong.
template <class T>
double ulps(T actual, Real expected) {
  using Limits = std::numeric_limits<T>;
  constexpr double kWrong = std::numeric_limits<double>::infinity();
  if (std::isnan(actual) || std::isnan(expected))
    return std::isnan(actual) && std::isnan(expected) ? 0 : kWrong;
  if (std::signbit(actual) != std::signbit(expected)) return kWrong;
  if (expected == 0 || std::isinf(expected)) return actual == expected ? 0 : kWrong;
  // Overflow counts as one step past the largest value.
  const Real limit = std::ldexp(Real{1}, Limits::max_exponent - 1) * 2;
  expected = std::min(std::fabs(expected), limit);
  const int exponent =
      std::clamp(std::ilogb(expected), Limits::min_exponent - 1, Limits::max_exponent - 1);
  const Real error = std::fabs(std::min(Real{std::fabs(actual)}, limit) - expected);
  return static_cast<double>(std::ldexp(error, Limits::digits - 1 - exponent));
}

/// CROTON_MATHS_SAMPLES asks for a longer run, which prints what it measures.
const char* requested_samples() {
  return std::getenv("CROTON_MATHS_SAMPLES");
}  // NOLINT(concurrency-mt-unsafe)

template <class T>
void check_errors(const Function& function,
                  const std::vector<std::pair<std::string, Elementwise::Loop*>>& loops) {
  const Samples<T> samples(function, requested_samples() ? std::stoi(requested_samples()) : 10000);
  std::vector<T> results(samples.a.size());
  for (const auto& [label, loop] : loops) {
    loop(samples.a.data(), samples.b.data(), nullptr, results.data(), std::ssize(results));
    double worst = 0;
    std::size_t where = 0;
    for (std::size_t i = 0; i < results.size(); ++i) {
      const double error = ulps(results[i], samples.expected[i]);
      if (error > worst) worst = error, where = i;
    }
    const std::string report = fmt::format("{} {}: {:.2f} ULP at ({}, {}) -> {}, {}", function.name,
                                           name_of(dtype_of<T>()), worst, samples.a[where],
                                           samples.b[where], results[where], label);
    if (requested_samples()) fmt::print("{}\n", report);
    CHECK_MESSAGE(worst <= function.ulps, report);
  }
}

TEST_CASE_TEMPLATE("the maths keeps to its stated errors", T, float, double) {
  std::vector<Library> libraries;
  std::array<std::vector<std::pair<std::string, Elementwise::Loop*>>, kFunctions<T>.size()> loops;
  for (const Build& build : runnable_builds()) {
    // Each build has the type's own width, and the others in turn.
    const Lanes native = sizeof(T) == 4 ? Lanes::of32 : Lanes::of64;
    const Lanes foreign = sizeof(T) == 4 ? Lanes::of64 : Lanes::of32;
    Elementwise program;
    std::vector<std::tuple<std::size_t, Lanes, std::string>> names;
    for (std::size_t i = 0; i < kFunctions<T>.size(); ++i) {
      const Function& function = kFunctions<T>.at(i);
      for (const Lanes lanes :
           {native, build.lanes == 1 && !function.has_libm_scalar ? Lanes::one : foreign})
        names.emplace_back(
            i, lanes,
            program.add_call(function.name, function.unary ? 1 : 2, dtype_of<T>(), lanes));
    }
    const Library& library = libraries.emplace_back(build, program.source());
    for (const auto& [i, lanes, name] : names) {
      loops.at(i).emplace_back(
          fmt::format("width {} with {}", codegen::Support::lane_count(lanes), build.command),
          library.function<Elementwise::Loop>(name));
    }
  }
  for (std::size_t i = 0; i < kFunctions<T>.size(); ++i)
    check_errors<T>(kFunctions<T>.at(i), loops.at(i));
}

TEST_CASE_TEMPLATE("landmark values are exact", T, float, double) {
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
  const std::vector<std::tuple<const char*, T, T>> landmarks = {
      {"exp", 0, 1}, {"exp", -kInfinity, 0},  {"exp", -800, 0},  {"exp", 800, kInfinity},
      {"log", 1, 0}, {"cos", 0, 1},           {"tanh", 20, 1},   {"tanh", -kInfinity, -1},
      {"erf", 6, 1}, {"erf", -kInfinity, -1}, {"expm1", -50, -1}};
  Elementwise program;
  std::vector<std::string> names;
  names.reserve(landmarks.size());
  for (const auto& [function, x, y] : landmarks)
    names.push_back(program.add_call(function, 1, dtype_of<T>(), Lanes::of32));
  const Library library(runnable_builds().front(), program.source());
  for (std::size_t i = 0; i < names.size(); ++i) {
    T result = -7;
    library.function<Elementwise::Loop>(names[i])(&std::get<1>(landmarks[i]), nullptr, nullptr,
                                                  &result, 1);
    CHECK_MESSAGE(result == std::get<2>(landmarks[i]), std::string(std::get<0>(landmarks[i])));
  }
}

TEST_CASE_TEMPLATE("powers, their inverses and factorials are exact", T, float, double) {
  using Limits = std::numeric_limits<T>;
  std::map<std::string, std::pair<std::vector<T>, std::vector<T>>> cases;
  const auto add = [&](const char* function, Real x, Real y) {
    if (static_cast<T>(x) != x || static_cast<T>(y) != y) return;
    cases[function].first.push_back(static_cast<T>(x));
    cases[function].second.push_back(static_cast<T>(y));
  };
  for (int k = Limits::min_exponent - Limits::digits; k < Limits::max_exponent; ++k) {
    add("exp2", k, std::ldexp(Real{1}, k));
    add("log2", std::ldexp(Real{1}, k), k);
  }
  Real power = 1;
  Real factorial = 1;
  for (int k = 0; k < 25; power *= 10, factorial *= ++k) {
    add("log10", power, k);
    add("tgamma", k + 1, factorial);
  }
  for (Real root = -20000; root <= 20000; root += 0.5) add("cbrt", root * root * root, root);

  Elementwise program;
  std::map<std::string, std::string> loops;
  for (const auto& [function, values] : cases)
    loops[function] = program.add_call(function, 1, dtype_of<T>(), Lanes::of32);
  for (const Build& build : runnable_builds()) {
    const Library library(build, program.source());
    for (const auto& [function, values] : cases) {
      std::vector<T> results(values.first.size());
      library.function<Elementwise::Loop>(loops[function])(values.first.data(), nullptr, nullptr,
                                                           results.data(), std::ssize(results));
      INFO(fmt::format("{} with {}", function, build.command));
      CHECK(results == values.second);
    }
  }
}

TEST_CASE_TEMPLATE("a whole power that the type can hold is exact", T, float, double) {
  std::vector<T> bases, exponents, powers;
  for (int base = -300; base <= 300; ++base) {
    Real power = 1;
    for (int exponent = 0; exponent < 100 && static_cast<T>(power) == power;
         ++exponent, power *= base) {
      bases.push_back(static_cast<T>(base));
      exponents.push_back(static_cast<T>(exponent));
      powers.push_back(static_cast<T>(power));
    }
  }
  Elementwise program;
  const std::string name = program.add_call("pow", 2, dtype_of<T>(), Lanes::of32);
  for (const Build& build : runnable_builds()) {
    std::vector<T> results(powers.size());
    Library(build, program.source())
        .function<Elementwise::Loop>(name)(bases.data(), exponents.data(), nullptr, results.data(),
                                           std::ssize(results));
    CHECK_MESSAGE(results == powers, build.command);
  }
}

}  // namespace
}  // namespace croton::test
