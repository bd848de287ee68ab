// What only C++ has: its spellings of indices and options, and the lines that its errors name.
// The Python tests check the functions' values against NumPy.

#include <doctest/doctest.h>

#include "croton/creation.hpp"
#include "croton/elementwise.hpp"
#include "croton/function.hpp"
#include "croton/indexing.hpp"
#include "croton/manipulation.hpp"
#include "croton/reductions.hpp"

namespace ct = croton;

namespace {

using Values = std::vector<double>;

Values values_of(const ct::Tensor& x) {
  const ct::Function f = ct::function({}, {x.astype(ct::float64)}, {.mode = ct::Mode::interpret});
  const ct::Array result = f(std::vector<ct::Array>{})[0];
  return {result.values<double>().begin(), result.values<double>().end()};
}

ct::Tensor two_by_three() { return ct::reshape(ct::arange(6.0), {2, -1}); }

}  // namespace

TEST_CASE("indices take every kind of subscript") {
  const ct::Tensor x = two_by_three();
  const ct::Tensor i = ct::arange(2, -1, -2);
  CHECK(values_of(x[0]) == Values{0, 1, 2});
  CHECK(values_of(x[{0, 0}]) == Values{0});
  CHECK(values_of(x[{x.shape(0) - 1, ct::Slice{.step = -2}}]) == Values{5, 3});
  CHECK(values_of(x[{ct::ellipsis, i}]) == Values{2, 0, 5, 3});
  CHECK(values_of(x[x > 3]) == Values{4, 5});
  CHECK(x[{ct::Slice{.stop = 1}, ct::newaxis}].shape() == ct::Shape{1, 1, 3});
  CHECK(values_of(x.at({1, i}).add(10)) == Values{0, 1, 2, 13, 4, 15});
}

TEST_CASE("options take nothing, one value or a list") {
  const ct::Tensor x = two_by_three();
  CHECK(values_of(ct::sum(x)) == Values{15});
  CHECK(values_of(ct::sum(x, {.axis = 0})) == Values{3, 5, 7});
  CHECK(ct::std(x, {.axis = {0, 1}, .keepdims = true}).shape() == ct::Shape{1, 1});
  CHECK(values_of(ct::clip(x[0], std::nullopt, 1)) == Values{0, 1, 1});
  CHECK(values_of(ct::pad(x[0], {{1, 0}}, {.constant_values = 9})) == Values{9, 0, 1, 2});
}

TEST_CASE("overloads tell numbers, sizes and lists apart") {
  CHECK(ct::arange(3).dtype() == ct::int64);
  CHECK(ct::arange(0, 3.0).dtype() == ct::float64);
  CHECK(ct::arange(ct::Size("n")).shape() == ct::Shape{"n"});
  CHECK(ct::split(ct::arange(6), 3).size() == 3);
  CHECK(ct::split(ct::arange(6), {3}).size() == 2);
}

TEST_CASE("errors name the caller's line") {
  const ct::Tensor x = two_by_three();
  const auto at = [](const char* operation, ct::Site site = ct::Site::here()) {
    const std::string start = "functions_test.cpp:" + std::to_string(site.line) + ": " + operation;
    return doctest::Contains(start.c_str());
  };
  CHECK_THROWS_WITH_AS(x[2], at("index"), ct::IndexError);
  CHECK_THROWS_WITH_AS((x[{0, 3}]), at("index"), ct::IndexError);
  CHECK_THROWS_WITH_AS(x.at(0).set(x), at("at.set"), ct::ShapeError);
  CHECK_THROWS_WITH_AS(ct::mean(x, {.axis = 2}), at("mean"), ct::ShapeError);
  CHECK_THROWS_WITH_AS(ct::concatenate({x, x[0]}), at("concat"), ct::ShapeError);
  CHECK_THROWS_WITH_AS(ct::arctan2(x, ct::ones({2})), at("atan2"), ct::ShapeError);
}
