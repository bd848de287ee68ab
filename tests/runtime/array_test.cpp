#include "croton/array.hpp"

#include <doctest/doctest.h>

#include <cmath>

#include "croton/error.hpp"

namespace ct = croton;

TEST_CASE("an array refuses to be read as another type") {
  const ct::Array array = ct::Array::from(std::vector{1.0, 2.0});
  CHECK(array.values<double>()[1] == 2.0);
  CHECK_THROWS_AS(array.values<float>(), ct::DTypeError);
  CHECK_THROWS_AS(array.reshape({3}), ct::ShapeError);
}

TEST_CASE("a strided copy follows negative strides") {
  const std::vector<std::int32_t> source{0, 1, 2, 3, 4, 5};
  const std::vector<std::int64_t> shape{3, 2};
  const std::vector<std::int64_t> strides{-4, 12};
  const ct::Array copy = ct::Array::copy_of({ct::int32, shape, &source[2]}, strides);
  CHECK(std::ranges::equal(copy.values<std::int32_t>(), std::vector{2, 5, 1, 4, 0, 3}));
}

TEST_CASE("floats saturate when they become integers") {
  const ct::Array array = ct::Array::from(std::vector<double>{-1e9, NAN, 1e9, -2.7});
  CHECK(std::ranges::equal(array.astype(ct::int8).values<std::int8_t>(),
                           std::vector{-128, 0, 127, -2}));
}

TEST_CASE("float16 rounds to the nearest even value") {
  const ct::Array array = ct::Array::from(std::vector{2049.0, 2051.0, 65520.0, 0x1.8p-24});
  CHECK(std::ranges::equal(array.astype(ct::float16).astype(ct::float64).values<double>(),
                           std::vector<double>{2048, 2052, INFINITY, 0x1p-23}));
}
