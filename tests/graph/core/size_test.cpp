#include <doctest/doctest.h>

#include <cmath>
#include <random>

#include "croton/error.hpp"
#include "ir/sizes.hpp"

namespace {

using croton::Size;
namespace ir = croton::ir;

/// A size, and the value that it should have.
struct Sample {
  Size size;
  std::int64_t value;
};

Sample random_size(std::mt19937& random, const std::vector<Sample>& symbols, int depth) {
  if (depth == 0) {
    const auto number = static_cast<std::int64_t>(random() % 7) - 2;
    return random() % 2 == 0 ? symbols[random() % symbols.size()] : Sample{number, number};
  }
  const Sample a = random_size(random, symbols, depth - 1);
  const Sample b = random_size(random, symbols, static_cast<int>(random() % depth));
  switch (random() % 6) {
    case 0: return {a.size + b.size, a.value + b.value};
    case 1: return {a.size - b.size, a.value - b.value};
    case 2: return {a.size * b.size, a.value * b.value};
    case 3: return {maximum(a.size, b.size), std::max(a.value, b.value)};
    case 4: return {minimum(a.size, b.size), std::min(a.value, b.value)};
    default:
      if (b.value == 0) return {a.size, a.value};
      return {a.size / b.size, static_cast<std::int64_t>(std::floor(static_cast<double>(a.value) /
                                                                    static_cast<double>(b.value)))};
  }
}

}  // namespace

TEST_CASE("the normal form and the proofs agree with plain arithmetic") {
  std::mt19937 random(1);
  for (int trial = 0; trial < 3000; ++trial) {
    const std::vector<Sample> symbols{{"m", static_cast<std::int64_t>(random() % 9)},
                                      {"n", static_cast<std::int64_t>(random() % 3)}};
    ir::SizeMap values;
    for (const Sample& symbol : symbols) values.emplace(*ir::as_symbol(symbol.size), symbol.value);
    const Sample sample = random_size(random, symbols, 3);
    CAPTURE(sample.size.text());
    REQUIRE(ir::value_of(sample.size, values) == sample.value);
    if (ir::provably_nonnegative(sample.size)) REQUIRE(sample.value >= 0);
  }
}

TEST_CASE("sizes that are always equal have one form") {
  const Size n = "n";
  const Size m = "m";
  CHECK(n - minimum(n, 1) == maximum(n - 1, 0));
  CHECK(maximum(maximum(n - 1, 0) - 1, 0) == maximum(n - 2, 0));
  CHECK((n + 2) * m / (n + 2) == m);
  CHECK(n / 2 / 2 == n / 4);
  CHECK(Size(std::nullopt) != Size(std::nullopt));
  CHECK_THROWS_AS(Size(INT64_MAX) + 1, croton::ShapeError);
}
