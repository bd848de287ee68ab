#include <doctest/doctest.h>

#include <cmath>
#include <sstream>

#include "croton/croton.hpp"

namespace ct = croton;

TEST_CASE("a function gives a value and its gradient for any length") {
  const ct::Tensor x = ct::tensor("x", {"n"}, ct::float64);
  const ct::Tensor cost = ct::sum(ct::tanh(x) * x);
  const ct::Function f = ct::function({x}, {cost, ct::grad(cost, x)});
  const std::vector<ct::Array> out = f({ct::Array::from(std::vector{1.0, 2.0})});
  CHECK(out[0].values<double>()[0] == doctest::Approx(std::tanh(1) + 2 * std::tanh(2)));
  CHECK(out[1].values<double>()[0] ==
        doctest::Approx(std::tanh(1) + 1 / std::pow(std::cosh(1), 2)));
  CHECK(f({ct::Array::zeros(ct::float64, {0})})[0].values<double>()[0] == 0);
}

TEST_CASE("named outputs go by name or by position, also after saving") {
  const ct::Tensor x = ct::scalar("x");
  std::stringstream file;
  ct::function({x}, {{"square", x * x}, {"next", x + 1}}).save(file);
  const ct::Function f = ct::load(file, {.mode = ct::Mode::interpret});
  CHECK(f.output_names() == std::vector<std::string>{"square", "next"});
  const auto results = f({ct::Array::scalar(3.0)});
  CHECK(results["next"].values<double>()[0] == 4);
  CHECK(results[0].values<double>()[0] == 9);
  CHECK_THROWS_WITH_AS(results["cube"], doctest::Contains("are 'square', 'next'"), ct::Error);

  const ct::Function g = ct::function({x}, {{"fourth", f(ct::Tensors{x * x})["square"]}});
  CHECK(g({ct::Array::scalar(3.0)})["fourth"].values<double>()[0] == 81);
  CHECK(ct::function({x}, {x}).output_names().empty());
  CHECK_THROWS_WITH_AS(ct::function({x}, {{"y", x}, {"y", x}}),
                       doctest::Contains("two outputs are named 'y'"), ct::Error);
}

TEST_CASE("an error names the operation, the shapes and the line") {
  const ct::Tensor a = ct::tensor("a", {2, 3});
  const ct::Tensor b = ct::tensor("b", {4});
  const auto add = [&] { return a + b; };
  const std::string line = std::to_string(__LINE__ - 1);
  const std::string message =
      "function_test.cpp:" + line + ": add: cannot broadcast [2, 3] with [4]";
  CHECK_THROWS_WITH_AS(add(), doctest::Contains(message.c_str()), ct::ShapeError);
}

TEST_CASE("a wrong call changes no shared value") {
  const ct::Shared total = ct::shared(ct::Array::scalar(1.0));
  const ct::Tensor x = ct::tensor("x", {3});
  const ct::Tensor i = ct::scalar("i", ct::int64);
  const ct::Function f = ct::function({x, i}, {}, {.updates = {{total, total + x[i]}}});
  const ct::Array values = ct::Array::from(std::vector{1.0, 2.0, 3.0});
  CHECK_THROWS_AS(f({values}), ct::Error);
  CHECK_THROWS_AS(f({values.reshape({1, 3}), ct::Array::scalar(0)}), ct::ShapeError);
  CHECK_THROWS_AS(f({values, ct::Array::scalar(0.5)}), ct::DTypeError);
  CHECK_THROWS_AS(f({values, ct::Array::scalar(3)}), ct::IndexError);
  CHECK(total.get_value().values<double>()[0] == 1);
  f({values, ct::Array::scalar(-1)});
  CHECK(total.get_value().values<double>()[0] == 4);
}

TEST_CASE("a chain of 100,000 operations needs no deep stack") {
  const ct::Tensor x = ct::scalar("x");
  ct::Tensor y = x;
  double value = 0.5;
  double slope = 1;
  for (int i = 0; i < 50000; ++i) {
    y = y * 1.00001 + 0.001;
    value = value * 1.00001 + 0.001;
    slope *= 1.00001;
  }
  const std::vector<ct::Array> out =
      ct::function({x}, {y, ct::grad(y, x)})({ct::Array::scalar(0.5)});
  CHECK(out[0].values<double>()[0] == doctest::Approx(value));
  CHECK(out[1].values<double>()[0] == doctest::Approx(slope));
}
